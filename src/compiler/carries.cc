#include "compiler/carries.h"

#include "compiler/lower.h"

namespace wengert {

Mask patched_carries(const OpGraph& body, int carried) {
  if (carried == 0) return {};
  std::vector<const OpGraph::Node*> last_reader(body.value_count());
  for (const OpGraph::Node& node : body.nodes()) {
    for (const OpGraph::Id operand : node.operands) last_reader[operand] = &node;
  }
  for (const OpGraph::Id output : body.outputs) last_reader[output] = nullptr;
  Mask is_patched(carried);
  for (int index = 0; index < carried; ++index) {
    OpGraph::Id value = body.outputs[index];
    std::int64_t written = 0;
    while (const OpGraph::Node* node = body.producer(value)) {
      if (!is_one_of<prim::Update, prim::Scatter>(node->op) || last_reader[node->operands[0]] != node) break;
      written += element_count(body.spec(node->operands[1]).shape);
      value = node->operands[0];
    }
    const Spec& whole = body.spec(value);
    is_patched[index] =
        value == body.inputs()[index] && element_count(whole.shape) > 1 && is_small_part(written, whole);
  }
  return is_patched;
}

Mask keep_carries_in_place(Schedule& schedule, int carried) {
  Mask is_kept(carried);
  for (Step& step : std::exchange(schedule.plan.steps, {})) {
    const Op* op = std::get_if<Op>(&step.work);
    if (op == nullptr || !is_one_of<prim::Barrier>(*op)) {
      schedule.plan.steps.push_back(std::move(step));
    } else if (const int index = step.inputs[0].index;
               step.outputs[0].same_buffer({Operand::Place::output, index})) {
      is_kept[index] = true;
    } else {
      schedule.plan.steps.push_back(copy_step(step.inputs[0], step.outputs[0]));
    }
  }
  return is_kept;
}

}  // namespace wengert
