#pragma once

// Graphs in which cuDNN does the attention. Making them needs no GPU.

#include "cuda/attention/pattern.h"

namespace wengert::gpu {

/// The code of a Callback that the GPU's planning has put in a graph, to stand for a call into a library.
struct LibraryCall {
  cudnn::Engine engine;

  [[noreturn]] void operator()(std::byte* const* addresses) const;
};

struct AttentionEngines {
  cudnn::Engine forward, backward;
};

struct FusedAttention {
  FoundAttention found;
  AttentionEngines engines;
};

/// `graph` with one call for each attention, and one for its gradients.
OpGraph with_fused(const OpGraph& graph, std::span<const FusedAttention> attentions);

/// One attention as a graph of its own: (query, key, value, the result's gradient) -> (result, gradients), of
/// which it has those that `graph` has. With fewer `matrices` than there are heads in the batch, it computes
/// just the first ones.
OpGraph attention_alone(const OpGraph& graph, const FoundAttention& found, std::int64_t matrices);

}  // namespace wengert::gpu
