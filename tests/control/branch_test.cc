#include "control/agreement.h"

namespace wengert::testing {
namespace {

// Either branch gives NaN for the other's points, and takes it through a product, where zero does not cancel
// it.
Tensor root(const Tensor& x) { return matmul(sqrt(x), x); }
Tensor logarithm(const Tensor& x) { return matmul(x, log(-x)); }

std::vector<Tensor> points_of_both_signs() {
  return {values({1, 2, 3, 4}, {2, 2}), values({-1, -3, -2, -5}, {2, 2}), values({4, 1, 1, 2}, {2, 2})};
}

TEST(Cond, EqualsIfAndLeaksNoNan) {
  expect_agreement([](const Tensor& x) { return cond(sum(x) > 0, root, logarithm, x); },
                   [](const Tensor& x) { return sum(x) > 0 ? root(x) : logarithm(x); },
                   points_of_both_signs());
}

TEST(Cond, LeaksNoNanIntoASharedWeight) {
  const Tensor xs = values({1, 4, -3, -5}, {2, 2});
  const auto loss = [&](const Tensor& weight) {
    return sum(vmap([&](const Tensor& x) {
      return cond(
          x[0] > 0, [&] { return matmul(sqrt(x), weight); }, [&] { return matmul(x, weight); });
    })(xs));
  };
  expect_close(grad(loss)(values({1, 1})), values({-2, -3}));
  expect_close(compiled(grad(loss))(values({1, 1})), values({-2, -3}));
}

TEST(Cond, TakesAFlagThatTheBatchShares) {
  const auto by_flag = compile([](const Tensor& flag, const Tensor& xs) {
    return vmap([&](const Tensor& x) {
      return cond(
          flag, [&] { return x * 2; }, [] { return 7; });
    })(xs);
  });
  expect_close(by_flag(scalar(1), values({1, 2})), values({2, 4}));
  expect_close(by_flag(scalar(0), values({1, 2})), values({7, 7}));
}

TEST(Cond, NestsWithScanBothWays) {
  const auto gate = [](const Tensor& h, const Tensor& x) { return std::pair{h * sqrt(x), h}; };
  const auto pass = [](const Tensor& h, const Tensor& x) { return std::pair{sin(h + x), x}; };
  expect_agreement(
      [&](const Tensor& xs) {
        const auto cell = [&](const Tensor& h, const Tensor& x) { return cond(x > 0, gate, pass, h, x); };
        return cond(
            xs[0] > 0, [&] { return flat(scan(cell, xs[0], xs)); },
            [&] { return flat(scan(pass, xs[1], xs)); });
      },
      [&](const Tensor& xs) {
        const auto cell = [&](const Tensor& h, const Tensor& x) { return x > 0 ? gate(h, x) : pass(h, x); };
        return flat(xs[0] > 0 ? plain_scan(cell, xs[0], xs) : plain_scan(pass, xs[1], xs));
      },
      {values({1, -2, 3}), values({-1, 2, 3}), values({2, 5, -1})});
}

TEST(Cond, TakesComplexNumbers) {
  expect_agreement(
      [](const Tensor& z) {
        return cond(
            real(z[0]) > 0, [&] { return z * conj(z[0]); }, [&] { return exp(z); });
      },
      [](const Tensor& z) { return real(z[0]) > 0 ? z * conj(z[0]) : exp(z); },
      {random_points({2}, c128)[0], -random_points({2}, c128)[0]});
}

TEST(Cond, ChecksIndicesOnlyInTheBranchTaken) {
  const Tensor table = values({10, 20});
  const Formula look_up = [&](const Tensor& index) {
    return cond(
        index < 2, [&] { return take(table, index, 0); }, [] { return -1; });
  };
  const Tensor indices = tensor({1, 9, -3}).to(device());
  expect_close(compiled(look_up)(indices[1]), scalar(-1));
  expect_close(vmap(look_up)(indices[slice(0, 2)]), values({20, -1}));
  expect_close(compiled(vmap(look_up))(indices[slice(1, 2)]), values({-1}));
  WG_EXPECT_ERROR(compiled(vmap(look_up))(indices).to_vector<double>(), index, "index -3");
}

TEST(Cond, CallsOnlyOneBranchOnAKnownFlag) {
  int calls = 0;
  const auto count = [&](const Tensor& x) { return x + ++calls; };
  expect_close(cond(scalar(1) < 0, root, count, scalar(1)), scalar(2));
  expect_close(cond(true, count, root, scalar(1)), scalar(3));
}

TEST(Cond, RejectsBranchesThatDiffer) {
  const auto branching = [](const Formula& other) {
    return compiled([=](const Tensor& x) {
      return cond(
          x[0] > 0, [](const Tensor& same) { return same; }, other, x);
    })(values({1, 2}));
  };
  WG_EXPECT_ERROR(branching([](const Tensor& x) { return sum(x); }), shape,
                  "if the condition holds, but f64[]");
  WG_EXPECT_ERROR(branching([](const Tensor& x) { return cast(x, f32); }), type,
                  "cond: the result is f64[2]");
  const auto ragged = compile([](const Tensor& x) {
    return cond(
        x > 0, [&] { return std::vector{x}; },
        [&] {
          return std::vector{x, x};
        });
  });
  WG_EXPECT_ERROR(ragged(scalar(1)), trace, "differ in structure");
  WG_EXPECT_ERROR(cond(values({1, 2}) > 0, root, root, scalar(1)), shape, "must be one value");
}

// Grows by a captured factor until it passes 10, which takes each point a different number of steps.
Tensor grown(const Tensor& x) {
  using Carry = std::pair<Tensor, Tensor>;
  const auto [value, steps] = while_loop([](const Carry& carry) { return carry.first < 10; },
                                         [&](const Carry& carry) {
                                           return Carry{carry.first * x[1], carry.second + 1};
                                         },
                                         Carry{x[0], 0});
  return value * steps + value;
}

TEST(WhileLoop, EqualsThePlainLoop) {
  const auto plain = [](const Tensor& x) {
    Tensor value = x[0];
    int steps = 0;
    for (; value < 10; ++steps) value = value * x[1];
    return value * steps + value;
  };
  expect_agreement(grown, plain, {values({1, 2}), values({20, 0.5}), values({2, 1.9}), values({9, 3})},
                   Modes::forward_only);
}

TEST(WhileLoop, FinishedElementsMeetNoBadIndex) {
  const Tensor next = tensor({1, 2, 7, 9}).to(device());
  const auto follow = [&](const Tensor& start) {
    return while_loop([](const Tensor& at) { return at < 4; },
                      [&](const Tensor& at) { return take(next, at, 0); }, start);
  };
  EXPECT_EQ(vmap(follow)(tensor({0, 3, 5}).to(device())).to_vector<std::int64_t>(),
            (std::vector<std::int64_t>{7, 9, 5}));
}

TEST(WhileLoop, DoesNotRunInABranchNotTaken) {
  const auto guarded = [](const Tensor& x) {
    return cond(
        x[1] > 1, grown, [](const Tensor& same) { return same[0]; }, x);
  };
  expect_close(vmap(guarded)(values({3, 2, 1, 0.5}, {2, 2})), values({36, 1}));
}

TEST(WhileLoop, RefusesReverseModeOnlyOnThePath) {
  WG_EXPECT_ERROR(grad(grown)(values({3, 2})), trace, "cannot go back through while_loop");
  WG_EXPECT_ERROR(grad(grown)(values({3, 2})), trace, "Use scan");
  expect_close(grad([](const Tensor& x) { return sum(x * grown(stop_gradient(x))); })(values({3, 2})),
               values({36, 36}));

  // Of the scan's two results, only the one that no variable reaches goes through the loop.
  const auto beside = [](const Tensor& x) {
    const auto [total, fixed] = scan(
        [&](const Tensor& h, const Tensor& item) {
          return std::pair{h * x, item};
        },
        x, values({3, 2}));
    return total * grown(fixed);
  };
  expect_close(grad(beside)(scalar(1)), scalar(3 * 36));
}

TEST(WhileLoop, RejectsBadArguments) {
  const auto is_small = [](const Tensor& x) { return x < 10; };
  WG_EXPECT_ERROR(while_loop(is_small, root, values({1, 2})), shape,
                  "while_loop: the condition must be one value");
  WG_EXPECT_ERROR(while_loop(
                      is_small, [](const Tensor& x) { return cast(x, f32); }, scalar(1)),
                  type, "turns the carry");
}

}  // namespace
}  // namespace wengert::testing
