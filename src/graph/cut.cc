#include "graph/cut.h"

#include <numeric>

namespace wengert {
namespace {

Mask results_reached(const OpGraph::Node& node, const Mask& reached, Flow flow) {
  Mask operands;
  for (const OpGraph::Id operand : node.operands) operands.push_back(reached[operand]);
  bool passes = std::ranges::find(operands, true) != operands.end();
  if (passes && flow == Flow::derivatives) {
    if (const auto* control = std::get_if<prim::Control>(&node.op))
      return reach(*control, operands, flow).outputs;
    passes = !std::holds_alternative<prim::StopGradient>(node.op);
  }
  Mask results(node.result_count, passes);
  return results;
}

}  // namespace

Cut::Ids checks_in(const OpGraph& graph, std::size_t first) {
  Cut::Ids checks;
  for (const OpGraph::Node& node : std::span(graph.nodes()).subspan(first)) {
    if (can_fail(node.op)) checks.push_back(node.first_result);
  }
  return checks;
}

Mask mask_of(const OpGraph& graph, std::span<const OpGraph::Id> values) {
  Mask mask(graph.value_count());
  for (const OpGraph::Id value : values) mask[value] = true;
  return mask;
}

Cut::Ids values_in(const Mask& mask) {
  Cut::Ids values;
  for (OpGraph::Id value = 0; value < std::ssize(mask); ++value) {
    if (mask[value]) values.push_back(value);
  }
  return values;
}

Mask needed_by(const OpGraph& graph, const Cut& cut) {
  const Mask given = mask_of(graph, cut.inputs);
  Mask needed = mask_of(graph, cut.outputs);
  for (const OpGraph::Id check : cut.checks) needed[check] = true;
  for (OpGraph::Id value = graph.value_count() - 1; value >= 0; --value) {
    const OpGraph::Node* node = graph.producer(value);
    if (!needed[value] || given[value] || node == nullptr) continue;
    for (const OpGraph::Id operand : node->operands) needed[operand] = true;
  }
  return needed;
}

Mask dependents(const OpGraph& graph, Mask seeds, Flow flow) {
  for (const OpGraph::Node& node : graph.nodes()) {
    const Mask results = results_reached(node, seeds, flow);
    for (int index = 0; index < node.result_count; ++index) {
      const OpGraph::Id result = node.first_result + index;
      if (results[index] && (flow == Flow::values || is_inexact(graph.spec(result).dtype)))
        seeds[result] = true;
    }
  }
  return seeds;
}

Reach reach(const prim::Control& op, Mask operands, Flow flow) {
  Reach reached{std::move(operands), Mask(op.bodies.front().outputs.size())};
  for (Mask before; before != reached.inputs;) {
    before = reached.inputs;
    for (const OpGraph& body : op.bodies.graphs()) {
      const Mask values = dependents(body, mask_of(body, pick(body.inputs(), before)), flow);
      for (int index = 0; index < std::ssize(body.outputs); ++index) {
        const bool is_carried = index < op.carried;
        if (!values[body.outputs[index]] && !(is_carried && before[index])) continue;
        reached.outputs[index] = true;
        if (is_carried) reached.inputs[index] = true;
      }
    }
  }
  return reached;
}

Cut::Ids add_node(OpGraph& graph, const Op& op, Cut::Ids operands, const Site& site) {
  const OpGraph::Id first = graph.add(op, std::move(operands), site);
  Cut::Ids results(graph.value_count() - first);
  std::iota(results.begin(), results.end(), first);
  return results;
}

OpGraph extract(const OpGraph& graph, const Cut& cut) {
  return extract(graph, cut, [](OpGraph& part, const OpGraph::Node& node, Cut::Ids operands) {
    return add_node(part, node.op, std::move(operands), node.site);
  });
}

}  // namespace wengert
