#include "wengert/bridge/bulk.h"

#include <numbers>

#include "support/tensors.h"

namespace wengert::testing {
namespace {

using Complex = std::complex<double>;

/// Of the parameters (a, b) and the row (u, v): a^2 u + max(b v, 0), and exp(b).
Bulk two_outputs() {
  const auto f = [](const auto& x) {
    return std::array{x[0] * x[0] * x[2] + maximum(x[1] * x[3], 0), exp(x[1])};
  };
  return Bulk(scalar::record(f, std::array{1.0, 1.0, 1.0, 1.0}));
}

const Tensor& table() {
  static const Tensor rows = values({1, 2, 3, -4, 5, 7}, {3, 2});
  return rows;
}

TEST(Bulk, ReplaysEachRow) {
  const Bulk bulk = two_outputs();
  const Tensor parameters = values({2, 1});
  constexpr double e = std::numbers::e;
  expect_close(bulk(parameters, table()), values({6, e, 12, e, 27, e}, {3, 2}));
  expect_close(bulk.mean(parameters, table()), values({15, e}));
  expect_close(bulk.mean(parameters, transpose(values({1, 3, 5, 2, -4, 7}, {2, 3}))), values({15, e}));
  expect_close(bulk(values({}), values({2, 1, 1, 2}, {1, 4})), values({6, e}, {1, 2}));
  EXPECT_EQ(bulk(parameters, values({}, {0, 2})).shape(), Shape({0, 2}));
  EXPECT_EQ(bulk(cast(parameters, f32), cast(table(), f32)).dtype(), f32);
}

TEST(Bulk, HasEveryTransform) {
  const Bulk bulk = two_outputs();
  const Tensor parameters = values({2, 1}), slopes = values({12, 3});
  constexpr auto first = [](const Tensor& at, const Bulk& of, const Tensor& rows) {
    return of.mean(at, rows)[0];
  };
  const auto mean = [&](const Tensor& at) { return first(at, bulk, table()); };
  const auto [means, gradient] = bulk.mean_and_gradient(parameters, table());
  expect_close(means, values({15, std::numbers::e}));
  expect_close(gradient, slopes);
  expect_close(bulk.mean_and_gradient(parameters, table(), 1).second, values({0, std::numbers::e}));
  expect_close(grad(mean)(parameters), slopes);
  expect_close(compile(grad(first))(parameters, bulk, table()), slopes);
  expect_close(jvp(mean, parameters, values({1, 1})).second, scalar(15));
  expect_close(vmap(grad(mean))(values({2, 1, 1, -1}, {2, 2})), values({12, 3, 6, -4.0 / 3}, {2, 2}));
  expect_close(hessian(mean)(parameters), values({6, 0, 0, 0}, {2, 2}));
  expect_close(
      jacobian([&](const Tensor& at) { return bulk.mean_and_gradient(at, table()).second; })(parameters),
      values({6, 0, 0, 0}, {2, 2}));
  expect_close(grad([&](const Tensor& rows) { return sum(bulk(parameters, rows)); })(table()),
               values({4, 1, 4, 0, 4, 1}, {3, 2}));
}

// A thousand steps make the blocks small, so that these rows are several and a part of one.
Bulk long_recording() {
  const auto f = [](const auto& x) {
    auto total = x[0] * x[1];
    for (int step = 0; step < 1000; ++step) total += x[1];
    return x[1] < 40'000 ? total : -total;
  };
  return Bulk(scalar::record(f, std::array{1.0, 1.0}));
}

Rows counting(std::int64_t count) {
  return {count, [](const Tensor& numbers) { return unsqueeze(cast(numbers, f64), 1); }};
}

TEST(Bulk, JoinsBlocks) {
  const ThreadCountScope threads(2);
  const Bulk bulk = long_recording();
  const Tensor numbers = unsqueeze(arange(39'001, f64, device()), 1);
  expect_close(bulk(values({2}), counting(39'001)), 1002 * numbers);
  const auto [mean, gradient] = bulk.mean_and_gradient(values({2}), numbers);
  expect_close(mean, values({1002 * 19'500}));
  expect_close(gradient, values({19'500}));
}

TEST(Bulk, GuardsRecordedBranches) {
  const auto f = [](const auto& x) { return x[0] > 0 && !(x[1] < 0) ? x[0] * x[1] : x[0]; };
  const Bulk bulk(scalar::record(f, std::array{1.0, 1.0}));
  const Tensor good = values({1, 2, 3}, {3, 1}), bad = values({1, -2, 3}, {3, 1});
  const auto compiled =
      compile([](const Bulk& of, const Tensor& at, const Tensor& rows) { return of.mean(at, rows); });
  expect_close(compiled(bulk, values({2}), good), values({4}));
  WG_EXPECT_ERROR(compiled(bulk, values({2}), bad).to(cpu), trace, "does not hold at row 1");
  WG_EXPECT_ERROR(bulk(values({2}), bad), trace, "bulk_test.cc");
  WG_EXPECT_ERROR(bulk.mean_and_gradient(values({-2}), good), trace, "does not hold");
  WG_EXPECT_ERROR(vmap([&](const Tensor& at) { return bulk.mean(at, good); })(values({1, -1}, {2, 1})), trace,
                  "does not hold");
  WG_EXPECT_ERROR(long_recording().mean(values({2}), counting(40'001)), trace, "at row 40000");
}

TEST(Bulk, ReplaysComplexAndBooleanSteps) {
  scalar::Recorder<double> recorder;
  const auto z = recorder.input(Complex(1, 1));
  const auto t = recorder.input(1.0);
  recorder.output(abs2(z) * t);
  recorder.output(z * t);
  recorder.output(t > 2);
  const Bulk bulk(recorder.finish());
  const Tensor parameters = tensor({Complex(3, 4)}).to(device()), rows = values({1, 3}, {2, 1});
  const auto [means, gradient] = bulk.mean_and_gradient(parameters, rows);
  expect_close(means, tensor({Complex(50), Complex(6, 8), Complex(0.5)}));
  expect_close(gradient, tensor({Complex(12, 16)}));
  WG_EXPECT_ERROR(bulk(parameters, cast(rows, c128)), type, "input 1 was recorded as real");
}

TEST(Bulk, RandomRowsDependOnTheirNumbersAlone) {
  const auto draw = [](Rng& own) { return own.uniform({2}, f64); };
  Rng rng = seeded(1), same = seeded(1);
  const Rows few(5, rng, draw), many(100, same, draw), next(5, rng, draw);
  const Bulk copy(scalar::record([](const auto& x) { return x; }, std::array{0.0, 0.0}));
  const Tensor none = values({}), first = copy(none, few);
  expect_close(copy(none, many)[slice(0, 5)], first, 0);
  expect_close(few[tensor({3})], first[slice(3, 4)], 0);
  EXPECT_FALSE(any(copy(none, next) == first).item<bool>());
}

// The price, delta and vega of a call, and the delta of a digital, by Black and Scholes at a rate of 0.
TEST(Bulk, PricesOptionsAndSmoothsAJump) {
  const auto payoffs = [](const auto& x) {
    const auto gain = x[0] * exp(x[1] * x[2] - x[1] * x[1] / 2) - 1;
    return std::array{maximum(gain, 0), where(gain > 0, 1.0, 0.0), sigmoid(gain / 0.005)};
  };
  const Bulk bulk(scalar::record(payoffs, std::array{1.0, 0.2, 0.0}));
  Rng rng = seeded(2);
  const Rows paths(1'000'000, rng, [](Rng& own) { return own.normal({1}, f64); });
  const Tensor market = values({1, 0.2});
  const double below = std::erfc(-0.1 / std::numbers::sqrt2) / 2;
  const double density = std::exp(-0.005) / std::sqrt(2 * std::numbers::pi);
  // Each tolerance is about four standard errors.
  const auto [prices, greeks] = bulk.mean_and_gradient(market, paths);
  expect_close(prices, values({2 * below - 1, 1 - below, 1 - below}), 1.5e-3);
  expect_close(greeks, values({below, density}), 2e-3);
  expect_close(bulk.mean_and_gradient(market, paths, 1).second, values({0, 0}), 0);
  expect_close(bulk.mean_and_gradient(market, paths, 2).second[0], scalar(density / 0.2), 1e-2);
}

TEST(Bulk, RejectsBadInput) {
  const Bulk bulk = two_outputs();
  const Tensor parameters = values({2, 1});
  WG_EXPECT_ERROR(bulk(values({1}), table()), shape,
                  "has 4 inputs, but there are 1 parameters and 2 columns");
  WG_EXPECT_ERROR(bulk(values({2, 1}, {1, 2}), table()), shape, "must be a vector");
  WG_EXPECT_ERROR(bulk(parameters, parameters), shape, "[rows, columns]");
  WG_EXPECT_ERROR(bulk(parameters, Rows(5, [](const Tensor& numbers) { return numbers; })), shape,
                  "were made as");
  WG_EXPECT_ERROR(counting(-1), value, "number of rows is -1");
  WG_EXPECT_ERROR(Rows(1, nullptr), value, "is empty");
  WG_EXPECT_ERROR(bulk.mean_and_gradient(parameters, table(), 2), index, "no output 2");
  WG_EXPECT_ERROR(bulk.mean_and_gradient(cast(parameters, i64), table()), type, "floating-point");
}

}  // namespace
}  // namespace wengert::testing
