#include "support/tensors.h"
#include "wengert/wengert.h"

namespace wengert::testing {
namespace {

using distributed::all_gather, distributed::all_reduce, distributed::average, distributed::broadcast;
using distributed::rank, distributed::size;

/// What rank `r` holds, which any rank can work out.
Tensor held_by(int r, const Shape& shape, DType dtype = f64) {
  return cast(Rng(r + 1).integers(shape, 2) * (r + 1), dtype);
}

Tensor held_by_all(const Shape& shape, DType dtype = f64) {
  std::vector<Tensor> parts(size());
  for (int r = 0; r < size(); ++r) parts[r] = held_by(r, shape, dtype);
  return stack(parts);
}

void expect_equal(const Tensor& actual, const Tensor& expected, Caller caller = {}) {
  EXPECT_EQ(actual.dtype(), expected.dtype());
  expect_close(actual, expected, 0, caller);
}

TEST(Collectives, TakeTreesOfEveryTypeAndSize) {
  NamedTensors own, all;
  for (const DType dtype : {bool_, u8, i32, i64, f16, bf16, f32, f64, c64, c128}) {
    for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{3, 2}, Shape{dtype == f64 ? 140'000 : 9}}) {
      const std::string name = to_string(Spec{shape, dtype});
      own[name] = held_by(rank(), shape, dtype);
      all[name] = held_by_all(shape, dtype);
    }
  }
  own["strided"] = transpose(held_by(rank(), {4, 5}));
  all["strided"] = transpose(held_by_all({4, 5}), 1, 2);

  const auto exchange = [](const NamedTensors& tree) {
    return std::tuple{all_reduce(tree), broadcast(tree, size() - 1), all_gather(tree)};
  };
  for (const auto& [sums, of_last, gathered] : {exchange(own), compile(exchange)(own)}) {
    for (const auto& [name, each] : all) {
      SCOPED_TRACE(name);
      expect_equal(sums.at(name), sum(each, 0));
      expect_equal(of_last.at(name), each[-1]);
      expect_equal(gathered.at(name), each);
    }
  }
}

TEST(Collectives, GiveEveryRankTheSameBits) {
  for (const std::int64_t count : {7, 300'000}) {
    const Tensor sums = all_gather(all_reduce(exp(5 * Rng(rank()).normal({count}))));
    EXPECT_TRUE(all(sums == sums[0]).item<bool>());
  }
}

TEST(Collectives, AverageByWeightAndIgnoreRanksWithNone) {
  const double n = size();
  expect_close(average(tensor(static_cast<double>(rank()))), tensor((n - 1) / 2));
  // The weights are 1, 2, ... n.
  expect_close(average(tensor(rank() + 1.0), rank() + 1), tensor((2 * n + 1) / 3));
  expect_close(average(tensor(rank() == 0 ? 4.0 : NAN), rank() == 0 ? 9 : 0), tensor(4.0));
}

TEST(Collectives, ReduceMetrics) {
  report::RunningMean loss;
  loss.add(rank() == 0 ? 3.0 : NAN, rank() == 0 ? 5 : 0);
  loss.add(1.0, 5);
  EXPECT_DOUBLE_EQ(all_reduce(loss).take(), (3.0 + size()) / (1 + size()));
}

/// Rank r's result, from every rank's argument: `pick(r)` is that rank's own.
Tensor objective(int r, const Tensor& x, const Tensor& total, const Tensor& of_first,
                 const Tensor& gathered) {
  return sum(sin(x * total) * (r + 1) + square(of_first) * x) + sum(cos(gathered * x + r));
}

Tensor across_ranks(const Tensor& x) {
  return objective(rank(), x, all_reduce(x), broadcast(x), all_gather(x));
}

Tensor in_one_process(const Tensor& xs) {
  std::vector<Tensor> results(xs.size(0));
  for (int r = 0; r < xs.size(0); ++r) results[r] = objective(r, xs[r], sum(xs, 0), xs[0], xs);
  return stack(results);
}

TEST(Collectives, HaveTheDerivativesOfTheSumOverRanks) {
  const auto whole = [](const Tensor& xs) { return sum(in_one_process(xs)); };
  for (const std::int64_t count : {3, 9000}) {
    const Tensor xs = Rng(1).normal({size(), count}, f64), vs = Rng(2).normal({size(), count}, f64);
    const Tensor x = xs[rank()], v = vs[rank()], gradient = grad(whole)(xs)[rank()];
    expect_close(grad(across_ranks)(x), gradient, 1e-10);
    expect_close(compile(grad(across_ranks))(x), gradient, 1e-10);
    expect_close(grad(checkpoint(across_ranks))(x), gradient, 1e-10);
    expect_close(jvp(across_ranks, x, v).second, jvp(in_one_process, xs, vs).second[rank()], 1e-10);
    expect_close(hvp(across_ranks, x, v), hvp(whole, xs, vs)[rank()], 1e-10);
  }
}

TEST(Collectives, WorkUnderVmapAndScan) {
  const Tensor xs = Rng(3).normal({4, size(), 3}, f64), own = xs[{slice(), rank()}];
  const Tensor expected = vmap(in_one_process)(xs)[{slice(), rank()}];
  expect_close(vmap(across_ranks)(own), expected);

  const auto through_scan = [](const Tensor& x) {
    const auto body = [](const Tensor& total, const Tensor& row) {
      return std::pair{total + across_ranks(row), row};
    };
    return scan(body, zeros({}, f64), x).first;
  };
  expect_close(through_scan(own), sum(expected));
  const auto whole = [](const Tensor& x) { return sum(vmap(in_one_process)(x)); };
  expect_close(compile(grad(through_scan))(own), grad(whole)(xs)[{slice(), rank()}]);
}

TEST(Collectives, RunOnEveryRankEvenWhereUnusedOrRepeated) {
  const auto lopsided = compile([](const Tensor& x) {
    const Tensor first = all_reduce(x), second = all_reduce(rank() == 0 ? x : 2 * x);
    return rank() == 0 ? first + second : x;
  });
  expect_close(lopsided(tensor(1.0)), tensor(rank() == 0 ? 3.0 * size() - 1 : 1.0));
}

TEST(Collectives, PassBackCotangentsThatOnlyOtherRanksHave) {
  const auto lopsided = [](const Tensor& x) {
    const Tensor first = all_reduce(x), second = all_reduce(10 * x);
    return rank() == 0 ? first : second;
  };
  expect_close(grad(lopsided)(tensor(1.0)), tensor(1 + 10.0 * (size() - 1)));
}

TEST(Collectives, StayInStepWhileOneRankLooksForANaN) {
  const auto add_up = [](const Tensor& x, const Tensor& mask) { return std::pair{all_reduce(x), x + mask}; };
  const auto in_control = [&](const Tensor& x, const Tensor& mask) { return checkpoint(add_up)(x, mask); };
  const auto compiled = compile(add_up);
  const Tensor mask = tensor(rank() == 0 ? -INFINITY : 0.0F);
  const FiniteCheck check;
  for (const float step : {1.0F, 2.0F, 3.0F}) {
    expect_close(compiled(tensor(step), mask).first, tensor(step) * size());
    expect_close(in_control(tensor(-step), mask).first, tensor(-step) * size());
  }
}

TEST(Collectives, LeaveAloneWhatIsStillBeingSent) {
  const auto send_then_change = compile([](const Tensor& x) {
    Tensor y = matmul(x, x);
    const Tensor part = y[slice(0, 100)];
    y.set({slice(0, 2)}, matmul(x[slice(0, 2)], 3 * x));
    return std::pair{y, all_reduce(part)};
  });
  expect_close(send_then_change(eye(256, f64)).second, eye(100, 256, f64) * size());
}

TEST(Collectives, StayWithinARankThatIsAlone) {
  const auto total = compile([](const Tensor& x) { return all_reduce(x); });
  expect_close(total(tensor(1.0)), tensor(1.0) * size());
  if (rank() != 0) return;
  const distributed::Alone alone;
  EXPECT_EQ(size(), 1);
  expect_close(total(tensor(1.0)), tensor(1.0));
}

TEST(Collectives, RefuseBadArgumentsAndGoOn) {
  WG_EXPECT_ERROR(broadcast(ones({2}), size()), value, "there is no rank");
  WG_EXPECT_ERROR(average(ones({2}), -1), value, "cannot be negative");
  WG_EXPECT_ERROR(average(ones({2}), ones({2})), shape, "must be a real scalar");
  if (size() > 1) {
    const auto reduce = [](const Tensor& x) { return all_reduce(x); };
    WG_EXPECT_ERROR(shapes(reduce, Spec{{1LL << 31}}), shape, "the most for one message");
    WG_EXPECT_ERROR(wg::Graph::trace(reduce, {{"x", {2}}}), trace, "cannot exchange values between ranks");
  }
  distributed::barrier();
}

}  // namespace
}  // namespace wengert::testing
