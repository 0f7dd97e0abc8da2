#pragma once

#include "cuda/attention/rewrite.h"

namespace wengert::gpu {

struct AttentionTrial {
  bool agrees = false, is_faster = false;
};

/// Runs cuDNN against the products and loops that it would replace, on random numbers.
AttentionTrial hold_trial(const OpGraph& graph, const FusedAttention& attention, const Target& target);

/// Puts cuDNN in place of each attention of the simplified `graph` for which a trial has found it both right
/// and faster. The outcome of a trial is kept on disk.
void fuse_attention(OpGraph& graph, Precision precision);

}  // namespace wengert::gpu
