#pragma once

#include <algorithm>

#include "compiler/plan.h"
#include "graph/graph.h"

namespace wengert {

/// Whether `op` can fail, or takes memory as it runs, of which there may be none.
inline bool may_throw(const Op& op) {
  const auto* control = std::get_if<prim::Control>(&op);
  if (control == nullptr) return can_fail(op) || is_one_of<prim::Determinant, prim::Cofactors>(op);
  return std::ranges::any_of(control->bodies.graphs(), [](const OpGraph& body) {
    return std::ranges::any_of(body.nodes(), may_throw, &OpGraph::Node::op);
  });
}

inline bool step_may_throw(const Step& step) {
  const Op* op = std::get_if<Op>(&step.work);
  return op != nullptr && may_throw(*op);
}

}  // namespace wengert
