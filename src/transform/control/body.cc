#include "transform/control/body.h"

#include "tensor/eager.h"
#include "tensor/operands.h"
#include "wengert/transform/compile.h"

namespace wengert {
namespace {

// The values that are the same at every step, and worth computing ahead.
Mask invariants_of(const OpGraph& body, const Cut::Ids& changing_inputs) {
  Mask changing = mask_of(body, changing_inputs);
  for (const OpGraph::Node& node : body.nodes()) {
    // A hook sees the gradient of each step, as it would in a plain loop, and not their sum.
    if (std::holds_alternative<prim::Attach>(node.op))
      std::fill_n(changing.begin() + node.first_result, node.result_count, true);
  }
  Mask invariant = dependents(body, std::move(changing), Flow::values);
  invariant.flip();
  for (const OpGraph::Id value : values_in(invariant)) {
    // These cost nothing where they are, and the compiler folds them into their users.
    if (body.constant(value) != nullptr || body.made_by<prim::Broadcast>(value) != nullptr)
      invariant[value] = false;
  }
  return invariant;
}

std::size_t position_of(OpGraph::Id value, const Cut::Ids& list, int first) {
  return std::find(list.begin() + first, list.end(), value) - list.begin();
}

// A carried value that no step changes becomes a fixed operand, so that work on it is done ahead.
Tensors scan_without_carrying(prim::Control op, const OpGraph& body, const Tensors& operands,
                              const Mask& is_idle) {
  Mask stays = is_idle;
  stays.flip();
  Mask moves = is_idle, returned = stays;
  moves.resize(operands.size(), false);
  stays.resize(operands.size(), true);
  returned.resize(body.outputs.size(), true);
  op.carried -= count_marked(is_idle, 0, op.carried);
  const Cut cut{joined(pick(body.inputs(), stays), pick(body.inputs(), moves)), pick(body.outputs, returned),
                checks_in(body)};
  Tensors results = placed(
      apply_scan(op, extract(body, cut), joined(pick(operands, stays), pick(operands, moves))), returned);
  for (const int index : values_in(is_idle)) results[index] = operands[index];
  return results;
}

}  // namespace

Tensors apply_control(prim::Control op, std::vector<OpGraph> bodies, const Tensors& operands) {
  const std::size_t count = bodies.front().outputs.size();
  for (OpGraph& body : bodies) {
    // It may still have checks to run, and a node needs a result.
    if (count == 0) body.outputs = {body.add_constant(Number::of(0).to_array(bool_), cpu)};
  }
  op.bodies = Bodies(std::move(bodies));
  return part_of(apply_all(op, operands), 0, count);
}

Tensors apply_scan(const prim::Control& op, const OpGraph& body, const Tensors& operands) {
  Tensors results = part_of(operands, 0, op.carried);
  if (op.length == 0) {
    for (const OpGraph::Id output : part_of(body.outputs, op.carried)) {
      const Spec& entry = body.spec(output);
      results.push_back(repeated(0, {entry.shape.with_inserted(0, 0), entry.dtype, entry.device}));
    }
    return results;
  }

  Mask is_idle;
  for (int index = 0; index < op.carried; ++index)
    is_idle.push_back(body.outputs[index] == body.inputs()[index]);
  if (!values_in(is_idle).empty()) return scan_without_carrying(op, body, operands, is_idle);

  // Nothing is stacked twice, or stacked again after being sliced.
  const int changing_count = op.carried + op.sliced;
  const Cut::Ids changing = part_of(body.inputs(), 0, changing_count);
  Cut loop{changing, part_of(body.outputs, 0, op.carried)};
  const auto is_slice = [&](OpGraph::Id value) {
    return position_of(value, changing, op.carried) < changing.size();
  };
  for (const OpGraph::Id output : part_of(body.outputs, op.carried)) {
    if (!is_slice(output) && position_of(output, loop.outputs, op.carried) == loop.outputs.size())
      loop.outputs.push_back(output);
  }

  const Mask invariant = invariants_of(body, changing);
  Cut ahead{part_of(body.inputs(), changing_count)};
  for (const OpGraph::Id check : checks_in(body)) (invariant[check] ? ahead : loop).checks.push_back(check);
  const Mask needed = needed_by(body, {values_in(invariant), loop.outputs, loop.checks});
  for (const OpGraph::Id value : values_in(invariant)) {
    if (needed[value]) ahead.outputs.push_back(value);
  }
  loop.inputs = joined(changing, ahead.outputs);

  const Tensors fixed = replay(body, ahead, part_of(operands, changing_count));
  const Tensors computed =
      apply_control(op, {extract(body, loop)}, joined(part_of(operands, 0, changing_count), fixed));
  results = part_of(computed, 0, op.carried);
  for (const OpGraph::Id output : part_of(body.outputs, op.carried)) {
    results.push_back(is_slice(output) ? operands[position_of(output, changing, op.carried)]
                                       : computed[position_of(output, loop.outputs, op.carried)]);
  }
  return results;
}

Tensor Closure::bind(const Tensor& operand, bool is_sliced) {
  Spec spec = operand.spec();
  if (is_sliced) spec.shape = spec.shape.without(0);
  Tensor tracer = input(spec, operand.is_weak());
  inputs.push_back(value(tracer));
  operands.push_back(Access::with_weakness(operand, false));
  return tracer;
}

OpGraph::Id Closure::import(const Tensor& tensor) {
  if (known_number(tensor)) return Trace::import(tensor);
  if (const Level* level = level_of(tensor)) level->check_active();
  return value(bind(tracing.baking > 0 ? constant(tensor) : tensor, false));
}

Cut::Ids Closure::values(std::span<const Tensor> tensors) {
  Cut::Ids ids;
  for (const Tensor& tensor : tensors) ids.push_back(value(tensor));
  return ids;
}

Tensor Closure::value_of(const Tensor& tracer) const {
  if (form_ != Form::checkpoint) return Trace::value_of(tracer);
  const OpGraph::Id wanted = own_value(tracer);
  while (std::ssize(computed_) <= wanted) {
    const auto next = static_cast<OpGraph::Id>(computed_.size());
    if (const OpGraph::Node* node = graph.producer(next)) {
      Tensors known;
      for (const OpGraph::Id operand : node->operands) known.push_back(computed_[operand]);
      computed_ = joined(std::move(computed_), run_all_now(node->op, known));
    } else {
      const Array* array = graph.constant(next);
      computed_.push_back(array != nullptr ? make_concrete(*array)
                                           : peel(operands[position_of(next, inputs, 0)]));
    }
  }
  return computed_[wanted];
}

BodyTrace::BodyTrace(const prim::Control& op, std::span<const Tensor> operands)
    : closure(std::make_shared<Closure>(op.form)), op_(op) {
  for (int index = 0; index < std::ssize(operands); ++index)
    inputs.push_back(closure->bind(operands[index], op.is_sliced(index)));
  scope_.emplace(*closure, TracingScope::Outside::as_before);
}

void BodyTrace::add_body(Tensors results) {
  outputs.push_back(std::move(results));
  checks_.push_back(checks_in(closure->graph, std::exchange(next_node_, closure->graph.nodes().size())));
}

Tensors BodyTrace::apply() {
  std::vector<Cut::Ids> values;
  for (const Tensors& results : outputs) values.push_back(closure->values(results));  // This may capture.
  end();
  std::vector<OpGraph> bodies;
  for (std::size_t body = 0; body < values.size(); ++body)
    bodies.push_back(extract(closure->graph, {closure->inputs, values[body], checks_[body]}));
  if (op_.form == Form::scan) return apply_scan(op_, bodies.front(), closure->operands);
  return apply_control(op_, std::move(bodies), closure->operands);
}

Tensors placed(const Tensors& picked, const Mask& mask) {
  Tensors all(mask.size());
  auto next = picked.begin();
  for (const int index : values_in(mask)) all[index] = *next++;
  return all;
}

}  // namespace wengert
