// Tensors as a user's program meets them, from outside the library's namespace.

#include <sstream>

#include "support/tensors.h"

namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using wg::ErrorKind;
using wg::Spec;
using wg::Tensor;
using wg::testing::error_of;
using wg::testing::expect_close;

TEST(Interface, MakesTensors) {
  EXPECT_EQ(wg::tensor({1.0, 2.0, 3.0}).spec(), (Spec{{3}, wg::f64}));
  EXPECT_EQ(wg::tensor({1.0F}).dtype(), wg::f32);
  EXPECT_EQ(wg::tensor({1, 2}).dtype(), wg::i64);
  EXPECT_EQ(wg::tensor({std::complex(1.0, 2.0)}).dtype(), wg::c128);
  EXPECT_EQ(wg::tensor({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}}).shape(), (wg::Shape{3, 2}));
  EXPECT_EQ(wg::tensor(std::vector<float>(6, 1), {2, 3}).spec(), (Spec{{2, 3}, wg::f32}));
  EXPECT_EQ(wg::zeros({2, 3}).spec(), (Spec{{2, 3}, wg::f32}));
  EXPECT_THAT(wg::full({2}, 0.1, wg::f64).to_vector<double>(), ElementsAre(0.1, 0.1));

  wg::Rng rng(0);
  EXPECT_EQ(rng.normal({4, 4}).spec(), (Spec{{4, 4}, wg::f32}));
  EXPECT_EQ(rng.uniform({4}, wg::f64).spec(), (Spec{{4}, wg::f64}));
  const Tensor labels = rng.integers({64}, 10);
  EXPECT_EQ(labels.dtype(), wg::i64);
  EXPECT_TRUE(wg::all(labels >= 0 && labels < 10));
}

TEST(Interface, CopiesOrBorrows) {
  std::vector<float> memory{1, 2, 3, 4, 5, 6};
  const Tensor copied = wg::tensor(memory);
  memory[0] = 9;
  Tensor borrowed = wg::view(memory.data(), {3, 2}, {1, 3});
  EXPECT_EQ(copied[0].item<float>(), 1);
  EXPECT_THAT(borrowed.to_vector<float>(), ElementsAre(9, 4, 2, 5, 3, 6));
  wg::compile([](Tensor& x) { x *= 2; })(borrowed);
  borrowed.set({0, 0}, 0);
  EXPECT_THAT(borrowed.to_vector<float>(), ElementsAre(0, 8, 4, 10, 6, 12));
  EXPECT_THAT(memory, ElementsAre(9, 2, 3, 4, 5, 6));
}

TEST(Interface, Computes) {
  const Tensor a = wg::tensor({-1.0, 4.0, 9.0}), b = wg::tensor({{1.0F, 2.0F, 3.0F}, {4.0F, 5.0F, 6.0F}});
  EXPECT_EQ(wg::sum(wg::where(a > 0, wg::sqrt(a), a) * 2).item<double>(), 8);
  expect_close(wg::sum(b, 1), wg::tensor({6, 15}));
  expect_close(wg::mean(b, {0, 1}), wg::tensor(3.5));
  expect_close(wg::amax(b, -1, wg::keep_dims), wg::tensor({3, 6}, {2, 1}));
  expect_close(wg::maximum(a, 0), wg::tensor({0, 4, 9}));
  expect_close(wg::stddev(a), wg::tensor(std::sqrt(50.0 / 3)));
  expect_close(wg::matmul(b, wg::transpose(b)), wg::tensor({{14, 32}, {32, 77}}));
  expect_close(wg::reshape(b, {3, -1}), wg::tensor({{1, 2}, {3, 4}, {5, 6}}));
  expect_close(wg::take(a, wg::tensor({0, 0, 2}), 0), wg::tensor({-1, -1, 9}));
  expect_close(wg::concat({a, a}, 0), wg::tensor({-1, 4, 9, -1, 4, 9}));
  EXPECT_EQ(wg::cast(a, wg::f32).dtype(), wg::f32);

  const Tensor images = wg::ones({1, 1, 3, 3});
  expect_close(wg::conv2d(images, images, {.stride = 2, .padding = 1}), wg::full({1, 1, 2, 2}, 4));
  expect_close(wg::max_pool2d(images, 3, {.stride = 2, .padding = 1}), wg::ones({1, 1, 2, 2}));
}

TEST(Interface, IndexesAndWrites) {
  Tensor b = wg::tensor({{1.0F, 2.0F, 3.0F}, {4.0F, 5.0F, 6.0F}}).to(wg::testing::device());
  const Tensor copy = b, row = b[0];
  expect_close(b[{wg::slice(), wg::slice(0, 2)}], wg::tensor({{1, 2}, {4, 5}}));
  expect_close(b[{-1, wg::slice(99, -99, -2)}], wg::tensor({6, 4}));
  b.set({0, wg::slice()}, 1.0);
  b *= b;
  expect_close(b, wg::tensor({{1, 1, 1}, {16, 25, 36}}));
  expect_close(copy[0], wg::tensor({1, 2, 3}));
  expect_close(row, wg::tensor({1, 2, 3}));
  static_assert(!std::is_assignable_v<decltype(b[0]), double>);

  std::ostringstream text;
  text << row;
  EXPECT_THAT(text.str(), HasSubstr("[1. 2. 3.]"));
}

template <class T>
T written_for_any_number(const T& x) {
  using std::exp, std::fabs, std::pow;
  return exp(x) * pow(fabs(x), 1.5) + atan2(2.0, x);
}

TEST(Interface, TakesFormulasThatCallCmathUnqualified) {
  const std::vector points{-0.5, 2.0};
  const Tensor x = wg::tensor(points, {points.size(), 1}).to(wg::testing::device());
  const Tensor y = written_for_any_number(x);
  for (const int i : {0, 1}) EXPECT_NEAR(y[i].item(), written_for_any_number(points[i]), 1e-13);
}

std::string place(int line, const char* operation) {
  return "interface_test.cc:" + std::to_string(line) + ": " + operation + ": ";
}

/// Expects an Error whose message has this line and `operation`, and then `text`.
#define EXPECT_MESSAGE(expression, kind, operation, text)             \
  EXPECT_THAT(error_of(ErrorKind::kind, [&] { (void)(expression); }), \
              HasSubstr(place(__LINE__, operation) + (text)))

TEST(Messages, NameTheComparisonThatACompiledFunctionBranchesOn) {
  const int line = __LINE__ + 1;
  const auto magnitude = wg::compile([](const Tensor& x) { return x > 0 ? x : -x; });
  EXPECT_THAT(error_of(ErrorKind::trace, [&] { magnitude(wg::ones({})); }),
              HasSubstr("It comes from interface_test.cc:" + std::to_string(line) + ": greater."));
}

TEST(Messages, NameTheLineTheOperationTheShapesAndTheFix) {
  const Tensor a = wg::zeros({64, 784}), b = wg::zeros({128, 784});
  const char* text =
      "cannot multiply f32[64, 784] by f32[128, 784].\n"
      "  The left operand has 784 columns, but the right has 128 rows.\n"
      "  The right operand fits if transposed: matmul(a, transpose(b)).";
  EXPECT_MESSAGE(wg::matmul(a, b), shape, "matmul", text);
  EXPECT_THAT(error_of(ErrorKind::shape,
                       [&] {
                         wg::matmul(a, wg::zeros({3, 3}));
                       }),
              ::testing::Not(HasSubstr("transposed")));
}

TEST(Messages, OfOperatorsAndIndicesHaveTheirLineToo) {
  Tensor a = wg::zeros({2, 3});
  const Tensor b = wg::zeros({4}), undefined;
  EXPECT_MESSAGE(a + b, shape, "add", "cannot broadcast [2, 3] with [4].");
  EXPECT_MESSAGE(a < b, shape, "less", "cannot broadcast [2, 3] with [4].");
  EXPECT_MESSAGE(a *= b, shape, "multiply", "cannot broadcast [2, 3] with [4].");
  EXPECT_MESSAGE(a > 0 && b > 0, shape, "logical_and", "cannot broadcast [2, 3] with [4].");
  EXPECT_MESSAGE(a > 0 || b > 0, shape, "logical_or", "cannot broadcast [2, 3] with [4].");
  EXPECT_MESSAGE(-(a > 0), type, "negative", "it is not defined for booleans.");
  EXPECT_MESSAGE(a[2], index, "index", "");
  EXPECT_MESSAGE((a[{0, 0, 0}]), shape, "index", "3 indices are too many for f32[2, 3].");
  EXPECT_MESSAGE(a.set({0}, b), shape, "set", "cannot broadcast f32[4] to [3].");
  EXPECT_MESSAGE(a.item<float>(), shape, "item", "f32[2, 3] is not a single number.");
  EXPECT_MESSAGE(wg::exp(undefined), value, "exp", "this tensor holds nothing");
  EXPECT_MESSAGE(wg::transpose(undefined), value, "transpose", "this tensor holds nothing");
  EXPECT_MESSAGE(wg::zeros_like(undefined), value, "full_like", "this tensor holds nothing");
}

TEST(Messages, OfACompositeNameItAndNotItsParts) {
  const Tensor a = wg::zeros({2, 3}), z = wg::zeros({2}, wg::c64), labels = wg::tensor({0, 3});
  EXPECT_MESSAGE(wg::softmax(a, 2), shape, "softmax", "there is no axis 2 for f32[2, 3].");
  EXPECT_MESSAGE(wg::var(a, {0, -2}), shape, "var", "[0, -2] names an axis of f32[2, 3] twice.");
  EXPECT_MESSAGE(wg::argmax(z), type, "argmax", "complex numbers have no order (c64[2]).");
  EXPECT_MESSAGE(wg::reshape(a, {4, -1}), shape, "reshape", "cannot reshape f32[2, 3] to [4, -1].");
  EXPECT_MESSAGE(wg::stack({a, z}), shape, "stack", "cannot stack f32[2, 3] with c64[2]");
  EXPECT_MESSAGE(wg::where(a, a, a), type, "where", "the condition must be boolean, not f32[2, 3].");
  EXPECT_MESSAGE(wg::take(a, a, 0), type, "take", "indices must be integers, not f32[2, 3].");
  EXPECT_MESSAGE(wg::cross_entropy(a, labels), index, "cross_entropy", "");
  EXPECT_MESSAGE(wg::conv2d(a, a), shape, "conv2d", "the weight must be [out, in / groups, height, width]");
}

TEST(Messages, KeepTheLineInsideTransformsAndCompiledCode) {
  const Tensor a = wg::zeros({2, 3}), bad = wg::tensor({7});
  const auto misfit = [](const Tensor& x) { return wg::sum(wg::reshape(x, {5})); };
  const std::string where = place(__LINE__ - 1, "reshape");
  EXPECT_THAT(error_of(ErrorKind::shape, [&] { wg::compile(wg::grad(misfit))(a); }), HasSubstr(where));
  EXPECT_THAT(error_of(ErrorKind::shape, [&] { wg::vmap(misfit)(a); }),
              HasSubstr(where + "cannot reshape f32[3] to [5]."));

  const auto lookup = wg::compile([](const Tensor& x, const Tensor& at) { return wg::take(x, at, 1); });
  const std::string at_run_time = place(__LINE__ - 1, "take");
  for (int call = 0; call < 2; ++call)
    EXPECT_THAT(error_of(ErrorKind::index, [&] { lookup(a, bad); }), HasSubstr(at_run_time));
}

}  // namespace
