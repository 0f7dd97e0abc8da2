#include <boost/multiprecision/cpp_bin_float.hpp>
#include <boost/multiprecision/cpp_int.hpp>
#include <boost/rational.hpp>

#include "support.h"
#include "symbolic.h"

namespace wengert::scalar {
namespace {

template <class T>
class Rationals : public ::testing::Test {};
using RationalTypes = ::testing::Types<boost::multiprecision::cpp_rational, boost::rational<long>>;
TYPED_TEST_SUITE(Rationals, RationalTypes);

TYPED_TEST(Rationals, HaveExactDerivatives) {
  using T = TypeParam;
  const auto ratio = [](int a, int b) { return T(T(a) / T(b)); };
  const auto f = [](const auto& x) { return pow(x[0], 3) / x[1] + 2 * pow(x[1], -2) + maximum(x[0], x[0]); };
  const std::vector x{ratio(1, 3), ratio(2, 7)};
  const auto slopes = ElementsAre(ratio(13, 6), ratio(-49, 108) - ratio(343, 2));
  const auto [y, first, second] = value_gradient_and_hessian(f, x);
  EXPECT_EQ(y, f(x));
  EXPECT_EQ(y, ratio(7, 54) + ratio(49, 2) + ratio(1, 3));
  EXPECT_THAT(first, slopes);
  EXPECT_EQ(second(0, 0), T(7));
  EXPECT_EQ(second(0, 1), ratio(-49, 12));
  EXPECT_THAT(record(f, std::vector{T(1), T(1)}).gradient(x), slopes);
  EXPECT_EQ(derivative([](auto t) { return t > 0 ? 1 / (1 + t * t) : abs(t); }, x[0]), ratio(-27, 50));
}

TEST(Multiprecision, KeepsAllItsDigits) {
  // With expression templates, so that no operation returns a plain T.
  using T =
      boost::multiprecision::number<boost::multiprecision::cpp_bin_float<50>, boost::multiprecision::et_on>;
  const auto f = [](const auto& x) { return log2(x[0]) + erf(x[0]) + sqrt(x[0]) + log10(x[0]); };
  const T pi("3.14159265358979323846264338327950288419716939937510582"),
      ln2("0.693147180559945309417232121458176568075500134360255254"),
      ln10("2.30258509299404568401799145468436420760110148862877298"),
      e("2.71828182845904523536028747135266249775724709369995957");
  const T expected = 1 / ln2 + 2 / (e * boost::multiprecision::sqrt(pi)) + T(1) / 2 + 1 / ln10;
  EXPECT_LT(abs(gradient(f, std::array{T(1)})[0] - expected), 1e-48);
  EXPECT_LT(abs(derivative([&](auto t) { return f(std::array{t}); }, T(1)) - expected), 1e-48);
}

TEST(BuiltInTypes, KeepTheirPrecision) {
  const long double slope = derivative([](auto t) { return exp2(t) + normal_cdf(t); }, 0.0L);
  EXPECT_LT(abs(slope - 1.09208946096137798735717818139255844L),
            4 * std::numeric_limits<long double>::epsilon());
  const auto f = [](const auto& x) { return 0.1 * sqrt(x[0]); };
  EXPECT_THAT(gradient(f, std::vector{4.0F}), ElementsAre(0.025F));
  EXPECT_THAT(record(f, std::vector{1.0F}).gradient(std::vector{4.0F}), ElementsAre(0.025F));
  static_assert(std::is_same_v<decltype(Dual<float>() * 0.1), Dual<float>>);
}

TEST(Integers, AreExactAndNeverDropAFraction) {
  constexpr std::int64_t large = (1 << 30) + 1;  // Its square has more digits than a double.
  const auto f = [](const auto& x) { return pow(x[0], 2) * x[1] - abs(x[1]); };
  const std::vector<std::int64_t> x{large, -1};
  EXPECT_THAT(gradient(f, x), ElementsAre(-2 * large, large * large + 1));
  EXPECT_THAT(record(f, std::vector<std::int64_t>{1, 1}).gradient(x),
              ElementsAre(-2 * large, large * large + 1));
  EXPECT_EQ(derivative([](auto t) { return t * t * t; }, 5), 75);
  EXPECT_EQ(derivative([](auto t) { return t / 2 + 0.25 * t; }, 5), 0.75);
  WG_EXPECT_ERROR(derivative([](auto t) { return pow(t, -1); }, 2), value, "a negative power is a fraction");
  WG_EXPECT_ERROR(derivative([](auto t) { return maximum(t, 2); }, 2), value, "at a tie is a fraction");
}

TEST(AUsersOwnType, GivesFormulas) {
  using example::Formula;
  static_assert(Number<Formula> && !Number<std::string>);
  const Formula x = Formula::symbol("x"), y = Formula::symbol("y");
  EXPECT_EQ(derivative([](auto t) { return t * sin(t); }, x).text(), "sin(x) + x * cos(x)");
  const auto slopes = gradient([](const auto& v) { return v[0] * exp(v[1]); }, std::array{x, y});
  EXPECT_EQ(slopes[0].text(), "exp(y)");
  EXPECT_EQ(slopes[1].text(), "x * exp(y)");
}

}  // namespace
}  // namespace wengert::scalar
