#include <unordered_map>

#include "compiler/passes.h"
#include "graph/cut.h"

namespace wengert {
namespace {

using Ids = Cut::Ids;

struct Pruned {
  prim::Control op;
  Mask operands, results;  ///< Those that are left.
};

// A carried input is needed exactly when its output is, which may need others.
Mask needed_in_any_step(const OpGraph& body, int carried, const Mask& results) {
  Ids pending = checks_in(body), output_for(body.value_count(), -1);
  for (const int index : values_in(results))
    pending.push_back(index < carried ? body.inputs()[index] : body.outputs[index]);
  for (int index = 0; index < carried; ++index) output_for[body.inputs()[index]] = body.outputs[index];
  Mask needed(body.value_count());
  while (!pending.empty()) {
    const OpGraph::Node* node = body.producer(pending.back());
    const OpGraph::Id value = node != nullptr ? node->first_result : pending.back();
    pending.pop_back();
    if (needed[value]) continue;
    needed[value] = true;
    if (node != nullptr) pending.insert(pending.end(), node->operands.begin(), node->operands.end());
    if (output_for[value] >= 0) pending.push_back(output_for[value]);
  }
  return needed;
}

Pruned prune(const prim::Control& op, Mask results) {
  const bool has_flag = op.form != Form::scan;
  if (op.form == Form::while_loop || values_in(results).empty()) results[0] = true;

  Mask operands(op.bodies.front().inputs().size());
  if (has_flag) operands[0] = true;
  for (const OpGraph& body : op.bodies.graphs()) {
    const Mask needed = needed_in_any_step(body, op.carried, results);
    for (int index = 0; index < std::ssize(operands); ++index) {
      if (!needed[body.inputs()[index]]) continue;
      operands[index] = true;
      if (index < op.carried) results[index] = true;
    }
  }

  std::vector<OpGraph> bodies;
  for (const OpGraph& body : op.bodies.graphs())
    bodies.push_back(
        extract(body, {pick(body.inputs(), operands), pick(body.outputs, results), checks_in(body)}));
  prim::Control narrower = op;
  narrower.carried = count_marked(operands, 0, op.carried);
  narrower.sliced = count_marked(operands, op.carried, op.carried + op.sliced);
  narrower.bodies = Bodies(std::move(bodies));
  return {narrower, operands, results};
}

}  // namespace

OpGraph prune_control(const OpGraph& graph) {
  Mask used = mask_of(graph, graph.outputs);
  std::unordered_map<const OpGraph::Node*, std::optional<Pruned>> live;
  for (auto index = std::ssize(graph.nodes()) - 1; index >= 0; --index) {
    const OpGraph::Node* node = &graph.nodes()[index];
    const auto first = used.begin() + node->first_result;
    const Mask results(first, first + node->result_count);
    if (values_in(results).empty() && !can_fail(node->op)) continue;
    std::optional<Pruned>& pruned = live[node];
    if (const auto* control = std::get_if<prim::Control>(&node->op)) pruned = prune(*control, results);
    for (const OpGraph::Id operand : pruned ? pick(node->operands, pruned->operands) : node->operands)
      used[operand] = true;
  }

  return extract(graph, whole(graph), [&](OpGraph& out, const OpGraph::Node& node, Ids operands) {
    Ids results(node.result_count, -1);
    const auto entry = live.find(&node);
    if (entry == live.end()) return results;
    const std::optional<Pruned>& pruned = entry->second;
    if (!pruned) return add_node(out, node.op, std::move(operands), node.site);
    OpGraph::Id next = out.add(pruned->op, pick(operands, pruned->operands), node.site);
    for (const int index : values_in(pruned->results)) results[index] = next++;
    return results;
  });
}

}  // namespace wengert
