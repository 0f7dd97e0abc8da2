#include <sstream>
#include <thread>

#include "support.h"

namespace wengert::scalar {
namespace {

constexpr auto rosenbrock = [](const auto& x) { return 100 * square(x[1] - x[0] * x[0]) + pow(1 - x[0], 2); };

TEST(Derivatives, TakeVectorsArraysAndSpans) {
  const Numbers x{-1.2, 1};
  const auto [y, slopes] = value_and_gradient(rosenbrock, x);
  EXPECT_DOUBLE_EQ(y, 24.2);
  EXPECT_THAT(slopes, near({-215.6, -88}));
  const std::array<double, 2> fixed = gradient(rosenbrock, std::array{-1.2, 1.0});
  EXPECT_THAT(fixed, near(slopes));
  EXPECT_THAT(gradient(rosenbrock, std::span(x)), near(slopes));
  EXPECT_THAT(gradient([](std::span<const Var<double>> v) { return v[0] * v[1]; }, x), near({1, -1.2}));
  EXPECT_THAT(flat(hessian(rosenbrock, x)), near({1330, 480, 480, 200}));
  EXPECT_TRUE(gradient([](const auto& /*x*/) { return 1.0; }, Numbers{}).empty());
}

TEST(Derivatives, OfACurve) {
  const auto [point, velocity] = value_and_derivative([](auto t) { return std::array{t * t, 3 * t}; }, 2.0);
  EXPECT_THAT(point, ElementsAre(4, 6));
  EXPECT_THAT(velocity, ElementsAre(4, 3));
}

TEST(Derivatives, JacobiansOfEveryShape) {
  for (const int rows : {0, 1, 9, 19}) {
    for (const int cols : {1, 8, 11}) {
      const auto f = [&]<class T>(const std::vector<T>& x) {
        std::vector<T> y(rows);
        for (int i = 1; i < rows; ++i) y[i] = sin(y[i - 1]) + x[i % cols] * x[(3 * i + 1) % cols];
        return y;
      };
      Numbers x;
      for (int i = 0; i < cols; ++i) x.push_back(0.3 * i - 1);
      const auto [y, matrix] = value_and_jacobian(f, x);
      EXPECT_EQ(y, f(x));
      ASSERT_EQ(std::pair(matrix.rows(), matrix.cols()), std::pair(y.size(), x.size()));
      for (int i = 0; i < rows; ++i)
        EXPECT_THAT(matrix[i], near(differences([&](const Numbers& v) { return f(v)[i]; }, x), 1e-9));
      EXPECT_THAT(flat(record(f, Numbers(cols)).jacobian(x)), near(flat(matrix)));
    }
  }
}

TEST(Operators, AreSafeWithAutoAndTheConditional) {
  const auto f = [](auto t) {
    const auto kept = [&] { return (t + 1) * (t + 2); }();
    auto y = t > 0 ? kept * t : -t;
    y *= y;
    y -= t < 0 ? t : 0;
    return y;
  };
  EXPECT_EQ(derivative(f, 1.0), 2 * 6 * 11);
  EXPECT_THAT(gradient([&](const auto& x) { return f(x[0]) + f(x[1]); }, Numbers{1, -3}),
              ElementsAre(132, -7));
  EXPECT_EQ((std::ostringstream() << Var<Dual<double>>(2.5)).str(), "2.5");
}

TEST(Tape, PullsBackManyTimes) {
  Tape<double> tape;
  const Var<double> x = tape.variable(3), y = tape.variable(4), length = hypot(x, y), late = tape.variable(2);
  EXPECT_THAT(tape.gradient(length), near({0.6, 0.8, 0}));
  EXPECT_THAT(tape.pull_back(std::array{length * late, x}, std::array{10.0, 1.0}), near({13, 16, 50}));
  WG_EXPECT_ERROR(tape.pull_back(std::array{x}, Numbers{1, 2}), shape,
                  "pull_back: expected 1 cotangents, but got 2");
}

TEST(Tape, TakesDeepAndSharedComputations) {
  const auto deep = [](const auto& x) {
    auto y = x[0];
    for (int i = 0; i < 200'000; ++i) y += x[1];
    for (int i = 0; i < 60; ++i) y = y + y;
    return y;
  };
  EXPECT_THAT(gradient(deep, Numbers{1, 1}), ElementsAre(0x1p60, 200'000 * 0x1p60));
  EXPECT_THAT(record(deep, Numbers{1, 1}).gradient(Numbers{2, 3}), ElementsAre(0x1p60, 200'000 * 0x1p60));
}

TEST(Tape, TakesOutsideOperations) {
  const auto f = [](const std::vector<Var<double>>& x) {
    const std::array inputs{2 * x[0], x[0] + x[1]};
    const double a = inputs[0].primal, b = inputs[1].primal;
    const auto y = Tape<double>::attach(inputs, std::array{a * b, a - b}, [=](auto outputs, auto cotangents) {
      cotangents[0] = outputs[0] * b + outputs[1];
      cotangents[1] = outputs[0] * a - outputs[1];
    });
    return std::array{y[0] + x[1], 3 * y[1]};
  };
  EXPECT_THAT(flat(jacobian(f, Numbers{2, 5})), ElementsAre(18, 5, 3, -3));
}

TEST(Tape, IsEachThreadsOwn) {
  std::vector<std::jthread> threads;
  for (const double scale : {1, 2, 3, 4}) {
    threads.emplace_back([=] {
      for (int i = 0; i < 500; ++i)
        ASSERT_THAT(gradient([&](const auto& x) { return scale * x[0] * x[1]; }, Numbers{1.0 * i, 1}),
                    ElementsAre(scale, scale * i));
    });
  }
}

TEST(BadInput, AVarAwayFromItsTape) {
  Var<double> leaked;
  gradient([&](const auto& x) { return leaked = x[0] * x[1]; }, Numbers{2, 3});
  EXPECT_EQ(value(leaked), 6);
  WG_EXPECT_ERROR(leaked * 2, trace, "after its tape ended");
  WG_EXPECT_ERROR(leaked + leaked, trace, "after its tape ended");
  WG_EXPECT_ERROR(gradient([&](const auto& x) { return x[0] * leaked; }, Numbers{1, 1}), trace,
                  "on another tape");
  WG_EXPECT_ERROR(gradient([&](const auto& /*x*/) { return leaked; }, Numbers{1, 1}), trace,
                  "on another tape");
  WG_EXPECT_ERROR(jacobian([&](const auto& /*x*/) { return leaked; }, Numbers{1, 1}), trace,
                  "on another tape");

  Tape<double> tape;
  const Var<double> x = tape.variable(3);
  std::jthread([&] {
    WG_EXPECT_ERROR(sin(x), trace, "on another thread");
    WG_EXPECT_ERROR(tape.gradient(x), trace, "belongs to another thread");
  }).join();
  EXPECT_THAT(tape.gradient(x * x), ElementsAre(6));
}

TEST(BadInput, TapesThatEndOutOfOrder) {
  auto older = std::make_unique<Tape<double>>(), newer = std::make_unique<Tape<double>>();
  WG_EXPECT_ERROR(older->variable(1), trace, "a newer one has not ended");
  const Var<double> x = newer->variable(3);
  older.reset();
  EXPECT_THAT(newer->gradient(x * x), ElementsAre(6));
  newer.reset();
  WG_EXPECT_ERROR(x * x, trace, "after its tape ended");
}

TEST(BadInput, ATapePastItsLimit) {
  Tape<double> tape(10'000);
  const Var<double> x = tape.variable(1), y = tape.variable(1);
  Var<double> sum = y;
  double terms = 0;
  const auto run_away = [&] {
    for (;; ++terms) sum += x;
  };
  WG_EXPECT_ERROR(run_away(), memory, "memory limit");
  EXPECT_THAT(tape.bytes(), ::testing::AllOf(::testing::Gt(9'900), ::testing::Le(10'000)));
  EXPECT_THAT(tape.gradient(sum), ElementsAre(terms, 1));
}

TEST(BadInput, ADirectionOutOfRange) {
  WG_EXPECT_ERROR((Dual<double, 2>::variable(1, 2)), index, "direction");
}

TEST(Matrix, IsFoundAtABracedListAndPrintsRowByRow) {
  std::ostringstream text;
  text << hessian([](const auto& x) { return x[0] * x[0] * x[1]; }, {2, 3});
  EXPECT_EQ(text.str(), "6 4\n4 0");
}

}  // namespace
}  // namespace wengert::scalar

// Outside Wengert's namespace, as a user's code is.
TEST(Operators, MeanUnqualifiedWhatTheyDoOnADouble) {
  const auto f = [](const auto& x) {
    using std::abs, std::fma, std::fmax, std::fmod, std::max, std::min, std::pow, std::remainder, std::round,
        std::sin;
    return sin(x[0]) * pow(x[1], 2) + abs(x[0]) * round(x[1] * 0 + 2.5) + max(x[0], x[1]) + min(x[0], 0.0) +
           fmod(x[0], x[1]) + 3 * remainder(x[0], x[1]) + fmax(x[0], std::nan("")) + fma(x[0], x[1], 1.0);
  };
  const std::vector x{-4.6, 1.3};
  const auto [y, slopes] = wengert::scalar::value_and_gradient(f, x);
  EXPECT_NEAR(y, f(x), 1e-13);
  EXPECT_THAT(slopes, wengert::scalar::near(wengert::scalar::differences(f, x), 1e-9));
}
