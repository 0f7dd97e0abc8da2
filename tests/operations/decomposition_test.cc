// What a GPU runs in place of the CPU's special kernels, run here beside those kernels.

#include "compiler/passes.h"
#include "operations/known.h"
#include "tensor/level.h"
#include "tensor/program.h"

namespace wengert::testing {
namespace {

class WithoutKernels final : public Backend {
 public:
  bool has_kernel(const Op& /*composite*/) const override { return false; }

  // Simplifying needs none of the rest.
  Buffer allocate(std::size_t /*bytes*/) override { return {}; }
  void copy_from_host(std::byte* /*target*/, const std::byte* /*source*/, std::size_t /*bytes*/) override {}
  void copy_to_host(std::byte* /*target*/, const std::byte* /*source*/, std::size_t /*bytes*/) override {}
  std::unique_ptr<Executable> load(const Plan& /*plan*/, const LoadOptions& /*options*/) override {
    return {};
  }
};

void expect_same_decomposed(const Op& op, const Tensors& operands) {
  SCOPED_TRACE(to_string(op) + " of " + to_string(operands[0].spec()));
  OpGraph graph;
  Signature signature{.outputs = {{}}};
  for (const Tensor& operand : operands) {
    graph.add_input(operand.spec());
    signature.inputs.push_back(as_concrete(operand)->array.layout);
  }
  graph.outputs = {graph.add(op, graph.inputs(), {})};
  const OpGraph simple = simplify(graph, WithoutKernels());
  for (const OpGraph::Node& node : simple.nodes()) ASSERT_NE(node.op.index(), op.index());
  Tensor result;
  Program(simple, signature, true).run(operands, std::span(&result, 1));
  expect_close(result, apply_one(op, operands));
}

TEST(Decompositions, OfRunningValuesMatchTheKernels) {
  Rng rng(7);
  for (const std::int64_t length : {1, 2, 13}) {
    const Tensor a = rng.normal({2, length, 3}, c128), b = rng.normal({2, length, 3}, c128);
    expect_same_decomposed(prim::Cumulative{Reduction::sum, 1}, {a});
    expect_same_decomposed(prim::Cumulative{Reduction::prod, 1}, {a});
    expect_same_decomposed(prim::Recurrence{1}, {a, b});
  }
}

TEST(Decompositions, OfSortingMatchTheKernel) {
  Rng rng(8);
  const Tensor awkward = tensor({nan, -inf, inf, 0.0, -0.0, 1.0}),
               extreme = tensor({INT64_MIN, INT64_MAX, std::int64_t{0}});
  for (const std::int64_t length : {1, 2, 16, 37}) {
    for (const Tensor& choices : {awkward, extreme}) {
      const Tensor x = take(choices, rng.integers({2, 3, length}, choices.size()), 0);
      expect_same_decomposed(prim::Argsort{false, length}, {x});
      expect_same_decomposed(prim::Argsort{true, (length + 1) / 2}, {x});
    }
  }
}

TEST(Decompositions, OfFactorizationsAreRefused) {
  WG_EXPECT_ERROR(expect_same_decomposed(prim::Cholesky{}, {eye(2)}), device, "no cholesky kernel");
}

}  // namespace
}  // namespace wengert::testing
