// What a device without kernels for control flow is given, checked by running it on the CPU.

#include "compiler/passes.h"
#include "control/agreement.h"
#include "transform/control/body.h"

namespace wengert::testing {
namespace {

class BackendWithoutKernels final : public Backend {
 public:
  Buffer allocate(std::size_t /*bytes*/) override { return {}; }
  void copy_from_host(std::byte* /*target*/, const std::byte* /*source*/, std::size_t /*bytes*/) override {}
  void copy_to_host(std::byte* /*target*/, const std::byte* /*source*/, std::size_t /*bytes*/) override {}
  bool has_kernel(const Op& /*composite*/) const override { return false; }
  std::unique_ptr<Executable> load(const Plan& /*plan*/, const LoadOptions& /*options*/) override {
    return nullptr;
  }
};

OpGraph traced(const Formula& formula, const Tensor& x) {
  const auto trace = std::make_shared<Trace>("test");
  const TracingScope scope(*trace);
  trace->graph.outputs = {trace->value(formula(trace->input(x.spec(), false)))};
  return trace->graph;
}

Tensor run_lowered(const Formula& formula, const Tensor& x) {
  const OpGraph graph = inline_control(traced(formula, x), BackendWithoutKernels());
  EXPECT_TRUE(std::ranges::none_of(graph.nodes(), is_opaque, &OpGraph::Node::op));
  return replay(graph, std::span(&x, 1))[0];
}

TEST(Lowering, UnrollsScansAndSelectsBranches) {
  const auto program = [](const Tensor& xs) {
    const auto cell = [&](const Tensor& h, const Tensor& x) {
      return std::pair{cond(
                           x > 0, [&] { return h * sqrt(x); }, [&] { return h + xs[0]; }),
                       h};
    };
    return flat(scan(cell, 1, xs, {.reverse = true}));
  };
  const Tensor xs = tensor({4.0, -1.0, 9.0});
  expect_close(run_lowered(program, xs), tensor({14.0, 7.0, 3.0, 1.0}));
  // The result is (sqrt(x2) + x0) sqrt(x0).
  expect_close(run_lowered(grad([&](const Tensor& x) { return program(x)[0]; }), xs),
               tensor({2 + 7.0 / 4, 0.0, 2.0 / 6}));
}

TEST(Lowering, ChecksIndicesOnlyInTheBranchTaken) {
  const auto look_up = [](const Tensor& index) {
    const auto inner = [&] {
      return cond(
          index != 0,
          [&] {
            return take(tensor({10.0, 20.0}), index, 0);
          },
          [] { return 0; });
    };
    return cond(index < 3, inner, [] { return -1; });
  };
  expect_close(run_lowered(look_up, tensor(1)), tensor(20.0));
  expect_close(run_lowered(look_up, tensor(9)), tensor(-1.0));
  WG_EXPECT_ERROR(run_lowered(look_up, tensor(2)), index, "index 2");
}

TEST(Lowering, RefusesWhatItCannotExpress) {
  const auto halve = [](const Tensor& x) {
    return while_loop([](const Tensor& value) { return value > 1; },
                      [](const Tensor& value) { return value / 2; }, x);
  };
  WG_EXPECT_ERROR(run_lowered(halve, tensor(8.0)), device, "while_loop cannot be unrolled");
  const auto factor = [](const Tensor& x) {
    return cond(
        sum(x) > 0, [&] { return cholesky(x); }, [&] { return x; });
  };
  WG_EXPECT_ERROR(run_lowered(factor, ones({1, 1})), device, "cond runs both branches");
  const Operation nothing(
      "nothing", [](const std::vector<Spec>& inputs) { return inputs; }, [](const Buffers& /*buffers*/) {});
  WG_EXPECT_ERROR(run_lowered(nothing, ones({1})), device, "nothing: an operation on raw buffers");
}

TEST(Pruning, DropsWhatNoResultNeeds) {
  using Carry = std::array<Tensor, 3>;
  const auto first_of_three = [](const Tensor& xs) {
    const auto cell = [](const Carry& c, const Tensor& x) {
      return std::pair{Carry{c[0] + c[1], 2 * c[1], c[2] + x}, exp(x)};
    };
    return scan(cell, Carry{xs[0], xs[1], xs[2]}, xs).first[0];
  };
  const Tensor xs = tensor({1.0, 2.0, 3.0});
  const OpGraph graph = prune_control(traced(first_of_three, xs));
  const OpGraph::Node& loop = graph.nodes().back();
  EXPECT_EQ(loop.operands.size(), 2);
  EXPECT_EQ(loop.result_count, 2);
  expect_close(replay(graph, std::span(&xs, 1))[0], tensor(1.0 + 2 + 4 + 8));
}

}  // namespace
}  // namespace wengert::testing
