#pragma once

#include "compiler/backend.h"
#include "graph/graph.h"

namespace wengert {

/// How a graph's inputs arrive, and how its outputs must leave.
struct Signature {
  struct Output {
    /// The order of its axes in memory. If none is given, the compiler chooses.
    std::optional<AxisOrder> order;
    /// A dense input of the same spec whose memory the caller may pass as this output's. It takes that one's
    /// layout.
    std::optional<int> replaces;
    /// Instead of either: the strides of the part of a larger tensor that it is written to.
    std::optional<Layout> view;
  };

  std::vector<Layout> inputs;
  std::vector<Output> outputs;
};

/// The device that runs `graph`: the GPU if any value is there.
Device device_of(const OpGraph& graph);

/// Simplifies, chooses layouts, fuses and assigns memory, in time about linear in the graph's size.
Plan make_plan(const OpGraph& graph, const Signature& signature, const Backend& backend);

}  // namespace wengert
