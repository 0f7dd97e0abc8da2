#pragma once

// Parts of a graph: what they need, what depends on them, and running them.

#include <algorithm>

#include "graph/graph.h"

namespace wengert {

/// A yes or no for each value of a graph, or for each entry of a list.
using Mask = std::vector<bool>;

/// The entries of `list` that `mask` marks.
template <class List>
std::vector<typename List::value_type> pick(const List& list, const Mask& mask) {
  std::vector<typename List::value_type> picked;
  for (std::size_t index = 0; index < list.size(); ++index) {
    if (mask[index]) picked.push_back(list[index]);
  }
  return picked;
}

/// How many entries from `first` up to `last` are marked.
inline int count_marked(const Mask& mask, int first, int last) {
  return static_cast<int>(std::count(mask.begin() + first, mask.begin() + last, true));
}

/// The part of a graph that computes `outputs` from `inputs`, which may be any of its values.
struct Cut {
  using Ids = std::vector<OpGraph::Id>;

  Ids inputs, outputs;
  Ids checks;  ///< Results of nodes that can fail, and so run even if no output needs them.
};

/// A result of each node that can fail, from the node at `first` on.
Cut::Ids checks_in(const OpGraph& graph, std::size_t first = 0);
inline Cut whole(const OpGraph& graph) { return {graph.inputs(), graph.outputs, checks_in(graph)}; }

Mask mask_of(const OpGraph& graph, std::span<const OpGraph::Id> values);
Cut::Ids values_in(const Mask& mask);

/// The values that the outputs and checks of `cut` need, its inputs among them.
Mask needed_by(const OpGraph& graph, const Cut& cut);

/// What passes from a node's operands to its results.
enum class Flow { values, derivatives };

/// The values marked in `seeds`, and all that they flow to.
Mask dependents(const OpGraph& graph, Mask seeds, Flow flow);

struct Reach {
  Mask inputs, outputs;
};

/// Where the marked operands flow to in any body of `op`. A carried input is marked exactly when its output
/// is.
Reach reach(const prim::Control& op, Mask operands, Flow flow);

/// Runs `cut` on values of any type, made by `constant(array, device)` and `apply(node, operands)`.
template <class Value, class Constant, class Apply>
std::vector<Value> interpret(const OpGraph& graph, const Cut& cut, std::span<const Value> inputs,
                             Constant constant, Apply apply) {
  Mask to_do = needed_by(graph, cut);
  std::vector<Value> values(graph.value_count());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    values[cut.inputs[index]] = inputs[index];
    to_do[cut.inputs[index]] = false;
  }
  for (const OpGraph::Id value : values_in(to_do)) {
    if (const Array* array = graph.constant(value))
      values[value] = constant(*array, graph.spec(value).device);
  }
  const auto gather = [&](const Cut::Ids& ids) {
    std::vector<Value> gathered;
    gathered.reserve(ids.size());
    for (const OpGraph::Id id : ids) gathered.push_back(values[id]);
    return gathered;
  };
  for (const OpGraph::Node& node : graph.nodes()) {
    const OpGraph::Id first = node.first_result;
    if (count_marked(to_do, first, first + node.result_count) == 0) continue;
    const std::vector<Value> results = apply(node, gather(node.operands));
    for (int index = 0; index < node.result_count; ++index) {
      if (to_do[first + index]) values[first + index] = results[index];
    }
  }
  return gather(cut.outputs);
}

/// Adds a node, and returns all of its results.
Cut::Ids add_node(OpGraph& graph, const Op& op, Cut::Ids operands, const Site& site);

/// `cut` as a graph of its own, in which `add(graph, node, operands)` stands for each node.
template <class Add>
OpGraph extract(const OpGraph& graph, const Cut& cut, Add add) {
  OpGraph part;
  for (const OpGraph::Id input : cut.inputs) part.add_input(graph.spec(input));
  part.outputs = interpret<OpGraph::Id>(
      graph, cut, Cut::Ids(part.inputs()),
      [&](const Array& array, Device device) { return part.add_constant(array, device); },
      [&](const OpGraph::Node& node, Cut::Ids operands) { return add(part, node, std::move(operands)); });
  return part;
}

OpGraph extract(const OpGraph& graph, const Cut& cut);

}  // namespace wengert
