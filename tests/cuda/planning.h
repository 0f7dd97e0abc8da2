#pragma once

// From a function of tensors to the GPU's kernels, without a GPU.

#include "cuda/launch.h"
#include "graph/graph.h"
#include "support/identities.h"

namespace wengert::testing {

using Computation = std::function<Tensors(const Tensors&)>;

/// With every argument on the GPU.
OpGraph traced_on_gpu(const Computation& compute, std::vector<Spec> arguments);

/// The generated kernels of its plan, and of the plans in that. A product has those of one candidate.
std::vector<gpu::Launch> kernels_of(const OpGraph& graph, const gpu::Target& target);

}  // namespace wengert::testing
