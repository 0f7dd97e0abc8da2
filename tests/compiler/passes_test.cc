// What each pass promises, read from the plans that it leads to.

#include <limits>

#include "compiler/compiler.h"
#include "support/identities.h"
#include "support/tensors.h"
#include "tensor/eager.h"
#include "tensor/program.h"
#include "tensor/trace.h"

namespace wengert::testing {
namespace {

using Formula = std::function<Tensors(const Tensors&)>;

/// The CPU, as if it had no kernel for any composite.
struct Decomposing final : Backend {
  Buffer allocate(std::size_t /*bytes*/) override { return {}; }
  void copy_from_host(std::byte* /*target*/, const std::byte* /*source*/, std::size_t /*bytes*/) override {}
  void copy_to_host(std::byte* /*target*/, const std::byte* /*source*/, std::size_t /*bytes*/) override {}
  bool has_kernel(const Op& /*composite*/) const override { return false; }
  std::unique_ptr<Executable> load(const Plan& /*plan*/, const LoadOptions& /*options*/) override {
    return {};
  }
};

/// The first `replaced` results may overwrite the first arguments.
Plan plan_of(const Formula& formula, Tensors arguments, int replaced = 0,
             const Backend& backend = cpu_backend()) {
  const auto trace = std::make_shared<Trace>("test");
  Signature signature;
  {
    const TracingScope scope(*trace);
    for (Tensor& x : arguments) {
      signature.inputs.push_back(as_concrete(x)->array.layout);
      x = trace->input(x.spec(), false);
    }
    for (const Tensor& result : formula(arguments)) trace->graph.outputs.push_back(trace->value(result));
  }
  signature.outputs.resize(trace->graph.outputs.size());
  for (int index = 0; index < replaced; ++index) signature.outputs[index].replaces = index;
  return make_plan(trace->graph, signature, backend);
}

int count_of(std::string_view kernel, const Plan& plan) {
  return std::ranges::count_if(plan.steps, [&](const Step& step) { return kernel_name(step) == kernel; });
}

int count_of(Opcode opcode, const Plan& plan) {
  int count = 0;
  for (const Step& step : plan.steps) {
    if (const auto* loop = std::get_if<Loop>(&step.work)) {
      count += std::ranges::count_if(loop->body, [&](const Instruction& instruction) {
        return instruction.kind == Instruction::Kind::compute && instruction.opcode == opcode;
      });
    }
  }
  return count;
}

TEST(Simplify, SharesWhatRepeatsAndDropsWhatIsUnused) {
  const auto formula = [](const Tensors& in) {
    sin(matmul(in[0], in[0]));
    return Tensors{exp(in[0]) + transpose(transpose(exp(1 * in[0])))};
  };
  const Plan plan = plan_of(formula, {zeros({4, 4})});
  EXPECT_EQ(plan.steps.size(), 1) << to_string(plan);
  EXPECT_EQ(count_of(Opcode::exp, plan), 1);
  EXPECT_EQ(count_of(Opcode::multiply, plan), 0);
}

TEST(Simplify, AMaskOnTheGradientOfPoolingMayAddAnAxis) {
  const auto masked = [](const Tensor& images, const Tensor& mask) {
    return where(mask, grad([](const Tensor& x) { return sum(max_pool2d(x, 2)); })(images), 0);
  };
  expect_close(compile(masked)(values({1, 4, 3, 2}, {1, 1, 2, 2}), ones({1, 1, 1, 1, 1}, bool_, device())),
               values({0, 1, 0, 0}, {1, 1, 1, 2, 2}));
}

TEST(Simplify, ComputesBeforeItBroadcasts) {
  const Plan plan = plan_of(
      [](const Tensors& in) {
        return Tensors{exp(broadcast_to(in[0], {100, 8}))};
      },
      {zeros({8})});
  ASSERT_EQ(plan.steps.size(), 2) << to_string(plan);
  EXPECT_EQ(plan.steps[0].outputs[0].layout.count(), 8);
}

TEST(Fuse, AnAdamUpdateIsOneLoopInPlace) {
  const auto update = [](const Tensors& in) {
    const Tensor first = 0.9 * in[1] + 0.1 * in[3], second = 0.999 * in[2] + 0.001 * square(in[3]);
    return Tensors{in[0] - in[4] * first / (sqrt(second) + 1e-8), first, second};
  };
  const Tensor weight = channels_last(zeros({8, 4, 3, 3}));
  const Plan plan = plan_of(update, {weight, weight, weight, weight, zeros({})}, 3);
  ASSERT_EQ(plan.steps.size(), 1) << to_string(plan);
  EXPECT_EQ(plan.arena_bytes, 0);
  for (const Loop::Result& result : std::get<Loop>(plan.steps[0].work).results)
    EXPECT_TRUE(result.overwrites);
}

TEST(Fuse, AReductionJoinsTheLoopThatFeedsIt) {
  const auto formula = [](const Tensors& in) {
    const Tensor y = tanh(in[0] + in[1]);
    return Tensors{sum(y, 0), amax(square(y), 1)};
  };
  const Plan plan = plan_of(formula, {zeros({50, 70}), zeros({70})});
  EXPECT_EQ(plan.steps.size(), 1) << to_string(plan);
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST(Fuse, WritesThatOverlapKeepTheirOrder) {
  const auto overwritten = compile([](const Tensor& x) {
    const Tensor first = x + 1, second = 2 * first;
    Tensor reversed = second, shifted = concat({x, x});
    reversed.set({slice({}, {}, -1)}, first);
    shifted.set({slice(1, 4)}, first * 3);
    shifted.set({slice(0, 3)}, first * 3 + 1);
    return concat({reversed, shifted});
  });
  expect_close(overwritten(values({0, 1, 2})), values({3, 2, 1, 4, 7, 10, 9, 1, 2}));
}

TEST(Fuse, SumsOfOneIntermediateShareALoop) {
  const auto formula = [](const Tensors& in) {
    const Tensor y = matmul(in[0], in[1]);
    return Tensors{sum(y, 0), sum(y * in[0], 0)};
  };
  EXPECT_EQ(count_of("loop", plan_of(formula, {zeros({50, 70}), zeros({70, 70})})), 1);
}

TEST(Fuse, ALoopLooksUpTheRowsThatItAloneReads) {
  const Tensors arguments = {zeros({50, 8}), zeros({6, 4}, i64)};
  const auto bags = [](const Tensors& in) { return Tensors{sum(embedding(in[1], in[0]), 1)}; };
  EXPECT_EQ(count_of("gather", plan_of(bags, arguments)), 0);
  const auto also_returned = [](const Tensors& in) {
    const Tensor rows = embedding(in[1], in[0]);
    return Tensors{sum(rows, 1), rows};
  };
  EXPECT_EQ(count_of("gather", plan_of(also_returned, arguments)), 1);
}

TEST(Fuse, ALookupSeesTheTableAsItWas) {
  const auto sum_then_clear = compile([](const Tensor& x, const Tensor& rows) {
    Tensor table = x + 1;
    const Tensor taken = take(table, rows, 0);
    table.set({slice(0, 2)}, 0);
    return std::pair{sum(taken, 0), table};
  });
  const auto [total, table] = sum_then_clear(values({1, 2, 3, 4, 5, 6}, {3, 2}), values({2, 0, 0}, {3}, i64));
  expect_close(total, values({10, 13}));
  expect_close(table, values({0, 0, 0, 0, 6, 7}, {3, 2}));

  const auto replace_by_lookup = compile([](Tensor& x, const Tensor& rows) { x = take(x, rows, 0) + x[0]; });
  Tensor x = values({1, 2, 3, 4, 5, 6}, {3, 2});
  replace_by_lookup(x, values({2, 0, 1}, {3}, i64));
  expect_close(x, values({6, 8, 2, 4, 4, 6}, {3, 2}));
}

TEST(Recompute, ADifferenceOfBroadcastsNeverReachesMemory) {
  const auto formula = [](const Tensors& in) {
    const Tensor difference = in[0] - in[1];
    return Tensors{sum(difference * sum(square(difference), 2, keep_dims), 0)};
  };
  const Plan plan = plan_of(formula, {zeros({30, 1, 20}), zeros({10, 20})});
  EXPECT_LT(plan.arena_bytes, 30 * 10 * 20) << to_string(plan);
}

// The product has a second use in one loop and none in the other, which must not change how the sum rounds.
TEST(Recompute, AValueEqualsItselfInEveryLoop) {
  Rng rng(0);
  const Tensors in = {rng.normal({64, 100}), rng.normal({100}), rng.normal({100})};
  const auto places = [](const Tensors& in) {
    const Tensor product = in[0] * in[1];
    return Tensors{sum(product, 1), argmax(product + in[2], 1)};
  };
  expect_close(compile(places)(in)[1], places(in)[1], 0);

  const auto loss = [](const Tensors& in) {
    const Tensor product = in[0] * in[1];
    return sum(amax(product + in[2], 1)) + sum(square(product));
  };
  expect_close(compile(grad(loss))(in)[0], grad(loss)(in)[0], 1e-5);

  // A scan's backward loop also computes cheap values again.
  const auto scanned = [](const Tensors& in) {
    const auto step = [&](const Tensor& total, const Tensor& x) {
      const Tensor product = x * in[1];
      return std::pair{total + amax(product + in[2]), product};
    };
    return sum(scan(step, zeros({}), in[0]).first);
  };
  const auto plain = [](const Tensors& in) { return sum(amax(in[0] * in[1] + in[2], 1)); };
  expect_close(grad(scanned)(in)[0], grad(plain)(in)[0], 1e-5);
}

TEST(Recompute, AnOperandThatHasBeenOverwrittenIsNotReadAgain) {
  const auto step = compile([](const Tensor& x) {
    Tensor running = cumsum(x, 0);
    const Tensor doubled = 2 * running, total = sum(doubled);
    running.set({slice(0, 1)}, total);
    return doubled * sum(running);
  });
  expect_close(step(values({1, 2, 3})), values({2 * 29, 6 * 29, 12 * 29}));
}

TEST(Recompute, AKernelsOperandIsNotKeptBesideWhatItComesFrom) {
  const auto gradient = [](const Tensors& in) {
    const auto loss = [&](const Tensor& weight) {
      Tensor x = in[1];
      for (int layer = 0; layer < 16; ++layer) {
        x = matmul(x, weight);
        const Tensor centred = x - mean(x, 0);
        x = relu(centred * rsqrt(mean(square(centred), 0)));
      }
      return sum(x);
    };
    return Tensors{grad(loss)(in[0])};
  };
  constexpr std::int64_t activation_bytes = 4 << 20;
  const Plan plan = plan_of(gradient, {zeros({64, 64}), zeros({activation_bytes / 4 / 64, 64})});
  EXPECT_LT(plan.arena_bytes, 24 * activation_bytes);
}

TEST(Deinterleave, NoLoopStridesOverAComplexIntermediate) {
  const auto formula = [](const Tensors& in) {
    const Tensor z = exp(in[0]);
    return Tensors{z / sum(z)};
  };
  Plan plan = plan_of(formula, {zeros({100}, c64)});
  int intermediates = 0;
  for (Step& step : plan.steps) {
    step.for_each_operand([&](const Operand& operand) {
      if (operand.place != Operand::Place::arena || operand.layout.strides.back() == 0) return;
      ++intermediates;
      EXPECT_EQ(operand.layout.strides.back(), 1);
    });
  }
  EXPECT_GE(intermediates, 4);
}

TEST(Simplify, ASumOfABroadcastIsTakenAtItsSource) {
  const auto formula = [](const Tensors& in) {
    return Tensors{sum(broadcast_to(in[0], {1000, 7, 3}), {0, 2})};
  };
  for (const Step& step : plan_of(formula, {zeros({7, 3})}).steps)
    EXPECT_LE(step.outputs[0].layout.count(), 21);
  expect_close(compile(formula)(Tensors{ones({7, 3}, f64)})[0], full({7}, 3000, f64));
}

TEST(ChooseLayouts, ATransposedOperandOfAProductIsNotCopied) {
  const auto formula = [](const Tensors& in) {
    return Tensors{matmul(transpose(in[0]), in[0][{slice(), slice(2)}])};
  };
  const Plan plan = plan_of(formula, {zeros({6, 9})});
  EXPECT_EQ(plan.steps.size(), 1) << to_string(plan);
}

TEST(ChooseLayouts, ImagesStayChannelsLastThroughANetworkAndItsGradient) {
  const auto gradients = [](const Tensors& in) {
    return grad([&](const Tensors& weights) {
      const Tensor hidden = max_pool2d(relu(conv2d(in[0], weights[0], {.padding = 1}) + weights[1]), 2);
      return sum(square(conv2d(relu(conv2d(hidden, weights[2], {.padding = 1})), weights[2])));
    })(Tensors(in.begin() + 1, in.end()));
  };
  const Plan plan =
      plan_of(gradients, {channels_last(zeros({2, 3, 12, 12})), channels_last(zeros({8, 3, 3, 3})),
                          zeros({8, 1, 1}), channels_last(zeros({8, 8, 3, 3}))});
  EXPECT_EQ(count_of("conv", plan), 8);
  // A loop that changes the layout, even while it computes, has an operand that is neither in order nor
  // broadcast.
  for (Step step : plan.steps) {
    if (kernel_name(step) != "loop") continue;
    EXPECT_THAT(to_string(step), ::testing::Not(::testing::HasSubstr("copy")));
    step.for_each_operand(
        [&](const Operand& operand) { EXPECT_LE(operand.layout.strides.back(), 1) << to_string(plan); });
  }
}

TEST(AssignMemory, ReusesThatOfDeadValues) {
  const auto chain_of_products = [](const Tensors& in) {
    Tensor x = in[0];
    for (int layer = 0; layer < 20; ++layer) x = tanh(matmul(x, in[1]));
    return Tensors{x};
  };
  const Plan plan = plan_of(chain_of_products, {zeros({64, 32}), zeros({32, 32})});
  EXPECT_LE(plan.arena_bytes, 2 * 64 * 32 * size_of(f32));
}

TEST(AssignMemory, WritesALoopOverAnInputThatDies) {
  const auto dies = [](const Tensors& in) { return Tensors{matmul(tanh(matmul(in[0], in[1])), in[1])}; };
  const auto lives = [](const Tensors& in) {
    const Tensor product = matmul(in[0], in[1]);
    return Tensors{matmul(tanh(product), product)};
  };
  const Tensors arguments{zeros({32, 32}), zeros({32, 32})};
  EXPECT_EQ(plan_of(dies, arguments).arena_bytes, 32 * 32 * size_of(f32));
  EXPECT_EQ(plan_of(lives, arguments).arena_bytes, 2 * 32 * 32 * size_of(f32));
}

TEST(CommitState, WritesOnlyAfterTheLastCheck) {
  const auto formula = [](const Tensors& in) { return Tensors{in[0] + 1, take(in[0] + 1, in[1], 0)}; };
  const Plan plan = plan_of(formula, {zeros({5}), zeros({2}, i64)}, 1);
  ASSERT_EQ(count_of("check_index", plan), 1);
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Operand& output = plan.steps[index].outputs[0];
    const bool commits = output.place == Operand::Place::output && output.index == 0;
    EXPECT_TRUE(index < plan.first_commit ? !commits : kernel_name(plan.steps[index]) != "check_index");
  }
}

TEST(Decompose, CrossEntropyEqualsItsKernel) {
  const Formula with_gradient = [](const Tensors& in) {
    const auto losses = [&](const Tensor& x) {
      return cross_entropy(x, in[1], {.reduction = LossReduction::none});
    };
    const auto [loss, pullback] = vjp(losses, in[0]);
    return Tensors{loss, pullback(ones_like(loss))};
  };
  for (const DType dtype : {f32, f64}) {
    Rng rng(3);
    Tensor logits = 30 * rng.normal({9, 37}, dtype);
    logits.set({2}, -std::numeric_limits<double>::infinity());
    logits.set({3, slice(1)}, -std::numeric_limits<double>::infinity());
    const Tensors arguments{logits, rng.integers({9}, 37)};

    const Plan decomposed = plan_of(with_gradient, arguments, 0, Decomposing());
    ASSERT_EQ(count_of("softmax_cross_entropy", decomposed), 0);
    ASSERT_EQ(count_of("softmax_cross_entropy", plan_of(with_gradient, arguments)), 1);
    Tensors results(2);
    Program(decomposed, false).run(arguments, results);
    require_close(results, with_gradient(arguments), tolerance_for(dtype), "decomposed");
  }
}

}  // namespace
}  // namespace wengert::testing
