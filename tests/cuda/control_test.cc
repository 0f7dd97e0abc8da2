// Control flow that the host runs. tests/control has the meaning of each form.

#include "cuda/control.h"

#include "../../examples/implicit_solver.h"
#include "compiler/compiler.h"
#include "cuda/backend.h"
#include "cuda/planning.h"
#include "cuda/trial.h"
#include "support/tensors.h"
#include "wengert/bridge/map.h"

namespace wengert::testing {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;

/// What is left of control flow in the plan for a function of f64[`length`].
std::vector<prim::Control> controls_in(const Unary& function, std::int64_t length = 2) {
  const OpGraph graph =
      traced_on_gpu([&](const Tensors& x) { return Tensors{function(x[0])}; }, {{{length}, f64}});
  std::vector<prim::Control> controls;
  for (const Step& step : make_plan(graph, {{row_major_layout(f64, {length})}, {{}}}, gpu::backend()).steps) {
    if (const auto* control = std::get_if<prim::Control>(std::get_if<Op>(&step.work)))
      controls.push_back(*control);
  }
  return controls;
}

/// The first of the sequence from x[0] and x[1] that has a successor of 100 or more.
Tensor fibonacci(const Tensor& x) {
  using Pair = std::pair<Tensor, Tensor>;
  return while_loop([](const Pair& pair) { return pair.second < 100; },
                    [](const Pair& pair) { return Pair(pair.second, pair.first + pair.second); },
                    Pair(x[0], x[1]))
      .first;
}

Tensor running_sum_from_the_end(const Tensor& x) {
  const auto add = [](const Tensor& total, const Tensor& term) {
    return std::pair{total + term, total + term};
  };
  return scan(add, zeros_like(x[0]), x, {.reverse = true}).second;
}

Tensor root(const Tensor& x) { return reshape(cholesky(reshape(x[0], {1, 1})), {}); }

Unary if_positive(const Unary& branch) {
  return [=](const Tensor& x) {
    return cond(
        x[0] > 0, [&] { return branch(x); }, [&] { return x[1]; });
  };
}

TEST(HostControl, IsOnlyWhatCannotBeInlined) {
  EXPECT_EQ(controls_in(fibonacci).size(), 1);
  EXPECT_EQ(controls_in(running_sum_from_the_end, 20).size(), 0);
  EXPECT_EQ(controls_in(running_sum_from_the_end, 2000).size(), 1);
  EXPECT_EQ(controls_in(if_positive([](const Tensor& x) { return take(x, cast(x[1], i64), 0); })).size(), 0);
  for (const Unary& delicate : {Unary(fibonacci), Unary(root), if_positive(root)})
    EXPECT_EQ(controls_in(if_positive(delicate)).at(0).form, Form::cond);
}

TEST(HostControl, HasBodiesThatWorkInPlace) {
  const Plan body = gpu::plan_bodies(controls_in(fibonacci).at(0), gpu::backend()).at(0);
  ASSERT_EQ(body.inputs.size(), 3);
  std::byte goes_on{1};
  double pair[] = {1, 1};
  auto* const first = reinterpret_cast<std::byte*>(pair);
  const auto on_cpu = cpu_backend().load(body, {});
  for (int step = 0; step < 20 && goes_on != std::byte{0}; ++step)
    on_cpu->run(std::array{&goes_on, first, first + 8, &goes_on, first, first + 8});
  EXPECT_THAT(pair, ::testing::ElementsAre(89, 144));
}

// Its loops carry plain numbers, which start out on the host.
TEST(HostControl, PlansTheSolverExampleForTheGpu) {
  const auto gradient = [](const Tensor& x) {
    return grad([&](const Tensor& input) { return sum(square(example::equilibrium(outer(x, x), input))); })(
        x);
  };
  const std::vector<prim::Control> loops = controls_in(gradient);
  ASSERT_EQ(loops.size(), 2);
  for (const prim::Control& loop : loops) {
    const Plan body = gpu::plan_bodies(loop, gpu::backend()).at(0);
    EXPECT_THAT(body.inputs, ::testing::Each(::testing::Field(&Plan::Port::device, cuda)));
    EXPECT_THAT(body.outputs, ::testing::Each(::testing::Field(&Plan::Port::device, cuda)));
  }
}

TEST(HostControl, KeepsTheGatherInABodyOfHostValues) {
  const auto add_rows = [](const Tensor& total) {
    return total + sum(take(outer(total, total), cast(total > 2, i64), 0), 0);
  };
  const auto function = [&](const Tensor& x) {
    const auto is_small = [](const Tensor& total) { return sum(total) < 100; };
    return x + to(sum(while_loop(is_small, add_rows, ones({8}, f64))), cuda);
  };
  const Plan body = gpu::plan_bodies(controls_in(function).at(0), gpu::backend()).at(0);
  EXPECT_EQ(std::ranges::count_if(body.steps, [](const Step& step) { return step.is<prim::Gather>(); }), 1);
}

Tensor checked_root(const Tensor& x) {
  const auto checked = [](auto u) {
    if (u < 0) throw std::domain_error("a negative number");
    return sqrt(u);
  };
  return map(checked, x);
}

TEST(Guards, AreOneKernelUnderVmapAndInABranch) {
  const Unary in_branch = if_positive([](const Tensor& x) { return sum(checked_root(x)); });
  for (const Unary& function : {Unary(checked_root), Unary(vmap(checked_root)), in_branch}) {
    const OpGraph graph =
        traced_on_gpu([&](const Tensors& x) { return Tensors{function(x[0])}; }, {{{50}, f64}});
    std::vector<gpu::Launch> kernels = kernels_of(graph, {});
    std::erase_if(kernels, [](const gpu::Launch& launch) { return launch.kernel.name != "guard_kernel"; });
    EXPECT_EQ(kernels.size(), 1);
    expect_compiles({{kernels}});
    EXPECT_EQ(controls_in(function, 50).size(), 0);
  }
}

TEST(Guards, ThrowWhatTheCpuDoes) {
  WG_NEEDS_GPU();
  for (const Unary& function :
       {Unary(checked_root), Unary(compile(checked_root)), Unary(vmap(checked_root))}) {
    expect_close(function(tensor({4.0, 9.0}).to(cuda)), tensor({2.0, 3.0}));
    EXPECT_THROW(function(tensor({4.0, -9.0}).to(cuda)).to(cpu), std::domain_error);
  }
}

TEST(HostControl, RunsEachForm) {
  WG_NEEDS_GPU();
  const auto expect_gives = [](const Unary& function, const Tensor& x, const Tensor& expected) {
    expect_close(function(x.to(cuda)), expected);
    expect_close(compile(constant(function))(x.to(cuda)), expected);
  };
  expect_gives(fibonacci, tensor({1.0, 1.0}), tensor(89.0));
  expect_gives(fibonacci, tensor({7.0, 100.0}), tensor(7.0));
  expect_gives(running_sum_from_the_end, ones({2000}, f64), 2000 - cast(arange(2000), f64));
  expect_gives(if_positive(root), tensor({9.0, 5.0}), tensor(3.0));
  expect_gives(if_positive(root), tensor({-9.0, 5.0}), tensor(5.0));
  expect_gives(if_positive(fibonacci), tensor({0.0, 0.0}), tensor(0.0));
}

}  // namespace
}  // namespace wengert::testing
