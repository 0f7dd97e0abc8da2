#pragma once

#include <algorithm>

#include "graph/graph.h"

namespace wengert {

/// Whether `op` is a `Primitive`, or has one in its bodies at any depth.
template <class Primitive>
bool is_or_holds(const Op& op) {
  const auto* control = std::get_if<prim::Control>(&op);
  if (control == nullptr) return is_one_of<Primitive>(op);
  return std::ranges::any_of(control->bodies.graphs(), [](const OpGraph& body) {
    return std::ranges::any_of(body.nodes(), is_or_holds<Primitive>, &OpGraph::Node::op);
  });
}

}  // namespace wengert
