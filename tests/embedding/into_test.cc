#include <Eigen/Core>
#include <numeric>

#include "support/tensors.h"
#include "wengert/nn/modes.h"
#include "wengert/nn/parameters.h"
#include "wengert/tensor/memory.h"

namespace wengert::testing {
namespace {

using ::testing::ElementsAre;
using Doubles = std::vector<double>;

Tensor borrowed(const Doubles& values) { return view(values.data(), {std::ssize(values)}); }
const std::byte* address_of(const Tensor& tensor) { return detail::memory_of(tensor)->first; }

constexpr auto twice_and_sum = [](const Tensor& x) { return std::pair{2 * x, sum(x)}; };
constexpr auto doubled_transpose = [](const Tensor& x) { return transpose(2 * x); };

TEST(Into, FillsEachKindOfPlace) {
  const auto f = compile(twice_and_sum);
  const Doubles x{1, 2, 3};
  Doubles list(3), more(7, -1);
  std::array<double, 3> array{};
  double plain[3] = {}, total = 0;
  Tensor tensor_total = zeros({}, f64);
  f.into(std::tie(list, total), borrowed(x));
  f.into(std::tie(array, tensor_total), borrowed(x));
  f.into(std::tie(plain, total), borrowed(x));
  f.into(std::tuple{Destination(&more[5], {3}, {-2}), std::span(more).first(1)}, borrowed(x));
  EXPECT_THAT(list, ElementsAre(2, 4, 6));
  EXPECT_THAT(array, ElementsAre(2, 4, 6));
  EXPECT_THAT(plain, ElementsAre(2, 4, 6));
  EXPECT_THAT(more, ElementsAre(6, 6, -1, 4, -1, 2, -1));
  EXPECT_EQ(total, 6);
  EXPECT_EQ(tensor_total.item<double>(), 6);
  EXPECT_EQ(f.compile_count(), 1);
}

TEST(Into, WritesLogicalValuesWhateverTheLayouts) {
  const auto f = compile(doubled_transpose);
  for (const int rows : {0, 1, 2, 150}) {  // The last takes several blocks.
    const Eigen::MatrixXd x = Eigen::VectorXd::LinSpaced(rows * 70L, 1, rows * 70).reshaped(rows, 70),
                          expected = 2 * x.transpose();
    const Tensor input = view(x.data(), {rows, 70}, {1, rows});
    Eigen::MatrixXd by_columns(70, rows), larger = Eigen::MatrixXd::Zero(72, rows + 2);
    Doubles by_rows(x.size() + 1);
    f.into(by_columns, input);
    f.into(larger.block(1, 1, 70, rows), input);
    f.into(std::span(by_rows).subspan(1), input);  // Aligned for no vector.
    EXPECT_TRUE(by_columns == expected);
    EXPECT_TRUE(larger.block(1, 1, 70, rows) == expected);
    EXPECT_EQ(larger.sum(), expected.sum());
    EXPECT_TRUE(Eigen::Map<Eigen::MatrixXd>(by_rows.data() + 1, rows, 70) == 2 * x);
  }
}

TEST(Into, OverwritesATensorOnlyIfNobodyCouldTell) {
  const auto f = compile(twice_and_sum);
  std::pair out = f(tensor({1.0, 2.0}));
  const std::byte* const home = address_of(out.first);
  f.into(out, tensor({3.0, 4.0}));
  EXPECT_EQ(address_of(out.first), home);
  const Tensor copy = out.second, part = out.first[slice(1)];
  f.into(out, tensor({5.0, 6.0}));
  EXPECT_THAT(out.first.to_vector<double>(), ElementsAre(10, 12));
  EXPECT_EQ(out.second.item<double>(), 11);
  EXPECT_EQ(copy.item<double>(), 7);
  EXPECT_EQ(part.item<double>(), 8);
}

TEST(Into, ActsAsOnCopiesWhereResultsOverlapArguments) {
  const auto reverse = compile([](const Tensor& x) { return x[slice({}, {}, -1)] + 1; });
  Doubles x(1000), expected(1000);
  std::iota(x.begin(), x.end(), 0);
  std::iota(expected.rbegin(), expected.rend(), 1);
  Tensor owned = tensor(x);
  reverse.into(x, borrowed(x));
  reverse.into(owned, owned);
  EXPECT_EQ(x, expected);
  EXPECT_EQ(owned.to_vector<double>(), expected);

  Doubles a{1, 2}, b{3, 4};
  compile([](Tensor p, Tensor q) { return std::pair{q, p}; }).into(std::tie(a, b), borrowed(a), borrowed(b));
  EXPECT_THAT(a, ElementsAre(3, 4));
  EXPECT_THAT(b, ElementsAre(1, 2));
}

TEST(Into, WritesArgumentsBackToMemoryOfTheirOwn) {
  const auto step = compile([](Tensor& state) {
    const Tensor before = state;
    state = state * 2;
    const Tensor next = state + 1;
    return std::vector{before, state, next, next};
  });
  Tensor state = tensor({1.0, 2.0});
  std::vector out(4, Doubles(2));
  for (int call = 0; call < 2; ++call) step.into(out, state);
  EXPECT_EQ(out, (std::vector<Doubles>{{2, 4}, {4, 8}, {5, 9}, {5, 9}}));
  out[1] = {0, 0};
  EXPECT_THAT(state.to_vector<double>(), ElementsAre(4, 8));
}

TEST(Into, RejectsAPlaceThatDoesNotFitAndChangesNothing) {
  const auto step = compile([](Tensor& x) { return twice_and_sum(x += 1); });
  Tensor x = tensor({1.0, 2.0}), empty, column = zeros({2, 1}, f64);
  Doubles good(2), longer(3);
  Tensor viewed = borrowed(good);
  double total = 0;
  float narrow = 0;
  WG_EXPECT_ERROR(step.into(good, x), value, "the result has 2 tensors, but there are 1 destinations");
  WG_EXPECT_ERROR(step.into(std::tie(empty, total), x), value, "holds nothing");
  WG_EXPECT_ERROR(step.into(std::tie(longer, total), x), shape,
                  "result 0 is f64[2], but its destination is f64[3]");
  WG_EXPECT_ERROR(step.into(std::tie(column, total), x), shape, "f64[2, 1]");
  WG_EXPECT_ERROR(step.into(std::tie(good, narrow), x), type,
                  "result 1 is f64[], but its destination is f32");
  WG_EXPECT_ERROR(step.into(std::tie(viewed, total), x), value, "borrowed memory, which is only read");
  WG_EXPECT_ERROR(step.into(std::tie(good, good[1]), x), value, "two destinations overlap");
  WG_EXPECT_ERROR(step.into(Destination(&total, {2}, {0}), x), shape, "do not give each element");
  WG_EXPECT_ERROR(step.into(Destination(static_cast<double*>(nullptr), {2}), x), value, "is null");
  const auto inside = [&](Tensor y) { return step.into(std::tie(good, total), y), sum(y); };
  WG_EXPECT_ERROR(grad(inside)(x), trace, "into: inside a transform");
  EXPECT_THAT(x.to_vector<double>(), ElementsAre(1, 2));
  EXPECT_THAT(good, ElementsAre(0, 0));
  EXPECT_EQ(total, 0);
}

TEST(Into, ChangesNothingIfThePlanFailsLate) {
  const auto f = compile([](const Tensor& x) {
    const Tensor product = matmul(x, x);
    return std::pair{product, take(x, cast(product[0], i64), 0)};
  });
  Doubles product(1), taken(1);
  WG_EXPECT_ERROR(f.into(std::tie(product, taken), tensor({{3.0}})), index, "9");
  {
    const FiniteCheck checking;
    WG_EXPECT_ERROR(compile([](Tensor x) { return wg::log(x); }).into(product, tensor({-1.0})), value, "NaN");
  }
  EXPECT_EQ(product[0], 0);
  f.into(std::tie(product, taken), tensor({{0.5}}));
  EXPECT_EQ(product[0], 0.25);
  EXPECT_EQ(taken[0], 0.5);
}

TEST(Prepare, TakesTreesOfSpecsExamplesAndPlainValues) {
  const auto f = compile([](const auto& parts, const auto& named, auto x, auto& state, int power) {
    state += 1;
    return wg::pow(x, power) + parts.first[1] + *parts.second + std::get<0>(named.at("w"))[0];
  });
  const Spec two{{2}, f64};
  const Tensor x = tensor({2.0, 3.0});
  Tensor state = tensor(0.0), changeable = x;
  f.prepare(std::pair{std::vector{two, two}, std::optional(two)},
            std::map{std::pair{std::string("w"), std::tuple{std::array{two}, 5}}}, two, state, 2);
  EXPECT_EQ(state.item<double>(), 0);
  const std::pair parts{std::vector{x, x}, std::optional(x)};
  std::map named{std::pair{std::string("w"), std::tuple{std::array{x}, 5}}};
  const int power = 2;
  EXPECT_THAT(f(parts, named, x, state, power).to_vector<double>(), ElementsAre(10, 18));
  f(parts, named, changeable, state, 2);
  EXPECT_EQ(state.item<double>(), 2);
  EXPECT_EQ(f.compile_count(), 1);
}

TEST(Prepare, NeverLetsAConstArgumentChange) {
  const auto f = compile([](auto& x) {
    if constexpr (!std::is_const_v<std::remove_reference_t<decltype(x)>>) x += 1;
  });
  f.prepare(Spec{{}, f64});
  Tensor x = tensor(1.0);
  f(std::as_const(x));
  EXPECT_EQ(x.item<double>(), 1);
  f(x);
  EXPECT_EQ(x.item<double>(), 2);
}

TEST(Prepare, WithAConstArgumentLetsAnotherChange) {
  const auto f = compile([](auto& x) {
    if constexpr (!std::is_const_v<std::remove_reference_t<decltype(x)>>) x += 1;
  });
  Tensor x = tensor(1.0);
  f.prepare(std::as_const(x));
  f(x);
  EXPECT_EQ(x.item<double>(), 2);
}

TEST(Into, KeepsNoViewAsState) {
  const auto change =
      compile([](Tensor& previous, const Tensor& x) { return x - std::exchange(previous, x); });
  Tensor previous = tensor({0.0});
  for (const double root : {1, 2, 3}) {
    double reading = root * root;
    change.into(reading, previous, view(&reading, {1}));
    EXPECT_EQ(reading, 2 * root - 1);
  }
}

TEST(Into, RefusesATreeThatItWouldLeaveUnlikeTheResult) {
  const auto scaled = compile([](const Tensor& x, int k) {
    return std::pair{NamedTensors{{"cost", x * k}}, k};
  });
  const Tensor x = tensor(1.0);
  auto out = scaled(x, 2);
  WG_EXPECT_ERROR(scaled.into(out, x, 3), value, "differ in a key, a length or a plain value");
  nn::freeze(out);
  scaled.into(out, 2 * x, 2);
  EXPECT_EQ(out.first.at("cost").item<double>(), 4);
  out.first = {{"value", tensor(0.0)}};
  WG_EXPECT_ERROR(scaled.into(out, x, 2), value, "differ in a key");
}

TEST(Into, RefusesOnePlaceForTwoElements) {
  const auto twice = compile([](const Tensor& x) { return std::pair{x + 1, x + 2}; });
  Tensor x = zeros({2, 2}), both = ones({2, 2});
  std::array<float, 16> memory{};
  const Destination strided(memory.data(), {2, 2}, {8, 2}), folded(memory.data(), {2, 2}, {1, 1});
  WG_EXPECT_ERROR(twice.into(std::tie(both, both), x), value, "overlap");
  WG_EXPECT_ERROR(twice.into(std::tie(strided, strided), x), value, "overlap");
  WG_EXPECT_ERROR(twice.into(std::tie(folded, both), x), shape, "each element");
}

TEST(Prepare, ReportsMistakesAndComputesNothing) {
  const auto f = compile([](const Tensor& a, const Tensor& b) { return matmul(cholesky(a), b); });
  WG_EXPECT_ERROR(f.prepare(Spec{{2, 2}}, Spec{{3, 2}}), shape, "cannot multiply");
  WG_EXPECT_ERROR(f.prepare(Spec{{-1, 2}}, Spec{{2, 2}}), shape, "negative");
  f.prepare(zeros({2, 2}), Spec{{2, 2}});  // Which has no Cholesky factor.
  EXPECT_THAT(f(4 * eye(2), eye(2)).to_vector<float>(), ElementsAre(2, 0, 0, 2));
  EXPECT_EQ(f.compile_count(), 1);
}

TEST(Plans, AreBoundedButKeepThosePrepared) {
  const auto shift = compile([](const Tensor& x, int amount) { return x + amount; });
  shift.prepare(Spec{{}, i64}, -1);
  for (int amount = 0; amount < 300; ++amount) ASSERT_EQ(shift(tensor(1), amount).item<int>(), 1 + amount);
  for (const int kept : {-1, 45, 299}) shift(tensor(1), kept);
  EXPECT_EQ(shift.compile_count(), 301);
  shift(tensor(1), 44);
  EXPECT_EQ(shift.compile_count(), 302);
}

TEST(Plans, SayWhyTheyWereMade) {
  const auto f =
      compile([](const Tensor& x, const std::vector<Tensor>& list, int /*plain*/) { return x + list[1]; });
  const ThreadCountScope alone(1);
  const Tensor x = zeros({2, 2});
  const auto reason = [&](const Tensor& first, const Tensor& second, int plain) {
    f(first, std::vector{x, second}, plain);
    return f.why_recompiled();
  };
  EXPECT_EQ(reason(x, x, 0), "");
  EXPECT_EQ(reason(x, x, 1), "argument 2 changed a plain value, its structure or its type");
  EXPECT_EQ(reason(x, zeros({2}), 1), "argument 1 (1) changed from f32[2, 2] to f32[2]");
  EXPECT_EQ(reason(transpose(x), x, 1), "argument 0 changed its strides from [2, 1] to [1, 2]");
  const ThreadCountScope three(3);
  setenv("WENGERT_LOG_COMPILES", "1", 1);
  ::testing::internal::CaptureStderr();
  reason(x, x, 1);
  unsetenv("WENGERT_LOG_COMPILES");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "wengert: a compiled function was traced 5 times: the thread count changed from 1 to 3.\n");
}

TEST(Compiled, ReadsAnObjectThatIsAlsoWrittenAsItWas) {
  const auto f = compile([](Tensor& x, const Tensor& same) { x = x + same[slice({}, {}, -1)]; });
  Tensor x = arange(1000, f64);
  f(x, x);
  EXPECT_EQ(x.to_vector<double>(), Doubles(1000, 999));
}

}  // namespace
}  // namespace wengert::testing
