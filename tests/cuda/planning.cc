#include "cuda/planning.h"

#include <gtest/gtest.h>

#include "compiler/signature.h"
#include "cuda/backend.h"
#include "cuda/control.h"
#include "cuda/generate/kernels.h"
#include "cuda/generate/product.h"
#include "cuda/placement.h"
#include "tensor/trace.h"

namespace wengert::testing {
namespace {

/// Threads would race for such an element.
void expect_no_element_stored_twice(const Loop& loop, const Step& step) {
  for (int index = 0; index < std::ssize(step.outputs); ++index) {
    const Layout& layout = step.outputs[index].layout;
    for (int axis = 0; axis < layout.rank() && !loop.results[index].reduction; ++axis)
      EXPECT_TRUE(layout.shape[axis] == 1 || layout.strides[axis] != 0) << to_string(step);
  }
}

gpu::Sequence first_candidate(const gpu::Product& product, const gpu::Target& target) {
  if (!target.specialised) return {};
  const std::vector<gpu::Sequence> candidates = generate_candidates(product, {}, target);
  return candidates.empty() ? gpu::Sequence{} : candidates[0];
}

void add_kernels(const Plan& plan, const gpu::Target& target, std::vector<gpu::Launch>& kernels) {
  const gpu::Placement placement(plan, {});
  for (const Step& step : plan.steps) {
    const gpu::Operands operands = placement.operands(step);
    const Op* op = std::get_if<Op>(&step.work);
    if (const auto* loop = std::get_if<Loop>(&step.work)) expect_no_element_stored_twice(*loop, step);
    gpu::Sequence sequence;
    if (const auto* control = std::get_if<prim::Control>(op)) {
      for (const Plan& body : gpu::plan_bodies(*control, gpu::backend()))
        add_kernels(gpu::with_commits_in_loops(body), target, kernels);
    } else if (const auto* matmul = std::get_if<prim::Matmul>(op)) {
      sequence = first_candidate(gpu::as_product(*matmul, operands), target);
    } else if (const auto* conv = std::get_if<prim::Conv>(op)) {
      sequence = first_candidate(gpu::as_product(*conv, operands), target);
    } else {
      sequence = gpu::generate_step(step, operands, {}, target);
    }
    for (gpu::Launch& launch : sequence.launches) {
      if (launch.call) continue;
      EXPECT_GT(launch.kernel.blocks, 0) << to_string(step);
      kernels.push_back(std::move(launch));
    }
  }
}

}  // namespace

OpGraph traced_on_gpu(const Computation& compute, std::vector<Spec> arguments) {
  const auto trace = std::make_shared<Trace>("test");
  const TracingScope scope(*trace);
  Tensors inputs;
  for (Spec& spec : arguments) {
    spec.device = cuda;
    inputs.push_back(trace->input(spec, false));
  }
  for (const Tensor& result : compute(inputs)) trace->graph.outputs.push_back(trace->value(result));
  return trace->graph;
}

std::vector<gpu::Launch> kernels_of(const OpGraph& graph, const gpu::Target& target) {
  std::vector<gpu::Launch> kernels;
  add_kernels(make_plan(graph, row_major_signature(graph), gpu::backend()), target, kernels);
  return kernels;
}

}  // namespace wengert::testing
