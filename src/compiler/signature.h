#pragma once

#include "compiler/compiler.h"

namespace wengert {

/// Every input and output dense and row-major, as those of a loop's or a branch's body are.
inline Signature row_major_signature(const OpGraph& graph) {
  Signature signature;
  for (const OpGraph::Id input : graph.inputs())
    signature.inputs.push_back(row_major_layout(graph.spec(input).dtype, graph.spec(input).shape));
  for (const OpGraph::Id output : graph.outputs)
    signature.outputs.push_back({row_major_order(graph.spec(output).shape.size())});
  return signature;
}

}  // namespace wengert
