#pragma once

// Attention reaches a back end as products and pointwise work, already differentiated. This finds it again.

#include "cuda/vendor/cudnn.h"
#include "graph/graph.h"

namespace wengert::gpu {

/// An attention among the f32 values of a simplified graph. Nothing else uses the values in between these.
struct FoundAttention {
  static constexpr OpGraph::Id absent = -1;

  cudnn::Attention problem;
  OpGraph::Id query = absent, flipped_key = absent, value = absent, result = absent;
  /// Gradients. If that of the result is there, so is at least one of the others.
  OpGraph::Id of_result = absent, of_query = absent, of_flipped_key = absent, of_value = absent;
  /// The two products in between.
  OpGraph::Id scores = absent, of_softmax = absent;
};

/// Those that are unmasked or causal, and may be computed in 16 bits: their operands and result have such a
/// type anyway, or `precision` allows bf16.
std::vector<FoundAttention> find_attentions(const OpGraph& graph, Precision precision);

}  // namespace wengert::gpu
