#pragma once

#include "graph/cut.h"
#include "tensor/level.h"

namespace wengert {

using Apply = Tensors (*)(const Op&, std::span<const Tensor>);

/// Applies the operations of `cut` to tensors, so that whatever transforms are in progress see them.
Tensors replay(const OpGraph& graph, const Cut& cut, std::span<const Tensor> inputs, Apply apply = apply_all);
inline Tensors replay(const OpGraph& graph, std::span<const Tensor> inputs) {
  return replay(graph, whole(graph), inputs);
}

/// What `control` gives for concrete operands, by replaying its body at each step.
Tensors replay_steps(const prim::Control& control, std::span<const Tensor> operands);

}  // namespace wengert
