#include <cmath>

#include "base/fail.h"
#include "tensor/operands.h"
#include "transform/control/recorded.h"
#include "transform/control/rules.h"
#include "transform/control/saved_scan.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

// Below this, segments would save less than three quarters of a scan's memory, for one more forward pass.
constexpr std::int64_t shortest_segmented_scan = 64;

Mask wanted_in(const Backward& back) {
  Mask wanted;
  for (const Spec* spec : back.wanted) wanted.push_back(spec != nullptr);
  return wanted;
}

Tensors scan_of_length(prim::Control op, std::int64_t length, std::span<const Tensor> operands) {
  op.length = length;
  return apply_all(op, operands);
}

// `count` checkpointed scans of `length` steps each.
Tensors scan_of_segments(prim::Control op, std::int64_t count, std::int64_t length, Tensors operands) {
  for (int index = op.carried; op.is_sliced(index); ++index)
    operands[index] =
        reshape(operands[index], operands[index].shape().with(0, length).with_inserted(0, count));
  op.length = count;
  BodyTrace outer(op, operands);
  BodyTrace segment({Form::checkpoint}, outer.inputs);
  segment.add_body(scan_of_length(op, length, segment.inputs));
  outer.add_body(segment.apply());
  Tensors results = outer.apply();
  for (int index = op.carried; index < std::ssize(results); ++index)
    results[index] = flatten(results[index], 0, 1);
  return results;
}

// Recomputing a scan of n steps in one go would need all the memory that was saved. As about sqrt(n)
// segments, each a checkpoint itself, it needs the carried values between them and the residuals of one.
Tensors apply_in_segments(const Op& op, std::span<const Tensor> operands) {
  const auto* scan = std::get_if<prim::Control>(&op);
  if (scan == nullptr || scan->length < shortest_segmented_scan) return apply_all(op, operands);
  const auto length = static_cast<std::int64_t>(std::sqrt(static_cast<double>(scan->length)));
  const std::int64_t count = scan->length / length, rest = scan->length % length;
  const auto entries = [&](std::int64_t start, std::int64_t steps) {
    Tensors part = part_of(operands, 0);
    if (scan->reversed) start = scan->length - start - steps;
    for (int index = scan->carried; scan->is_sliced(index); ++index)
      part[index] = part[index][slice(start, start + steps)];
    return part;
  };
  Tensors early = scan_of_segments(*scan, count, length, entries(0, count * length));
  if (rest == 0) return early;

  Tensors remaining = entries(count * length, rest);
  std::copy_n(early.begin(), scan->carried, remaining.begin());
  Tensors late = scan_of_length(*scan, rest, remaining);
  for (int index = scan->carried; index < std::ssize(late); ++index)
    late[index] = concat({(scan->reversed ? late : early)[index], (scan->reversed ? early : late)[index]});
  return late;
}

Tensors through_checkpoint(const OpGraph& body, const Backward& back) {
  Tensors fresh;
  for (const Tensor& operand : back.operands)
    fresh.push_back(apply_all(prim::Barrier{}, std::span(&operand, 1))[0]);
  const auto recompute = [&](const Tensors& inputs) {
    return replay(body, whole(body), inputs, apply_in_segments);
  };
  return Recorded(recompute, fresh, wanted_in(back)).pull_back(back.cotangents);
}

// The branch that was taken runs again, which spares each branch from filling in the other's residuals.
Tensors through_cond(const prim::Control& op, const Backward& back) {
  const Mask wanted = wanted_in(back);
  BodyTrace trace(op, back.operands);
  for (const OpGraph& branch : op.bodies.graphs()) {
    Tensors gradients =
        Recorded([&](const Tensors& inputs) { return replay(branch, inputs); }, trace.inputs, wanted)
            .pull_back(back.cotangents);
    for (const int index : values_in(wanted))
      gradients[index] = or_zeros(gradients[index], *back.wanted[index]);
    trace.add_body(pick(gradients, wanted));
  }
  return placed(trace.apply(), wanted);
}

}  // namespace

Linearized linearize(const prim::Control& op, const Tensors& operands, const Mask& is_variable) {
  Reach variables = reach(op, is_variable, Flow::derivatives);
  Linearized linearized{.is_variable = variables.outputs};
  if (op.form == Form::scan && !values_in(variables.outputs).empty()) {
    linearized.saved =
        std::make_shared<const SavedScan>(op, operands, std::move(variables), linearized.results);
  } else {
    linearized.results = apply_all(op, operands);
  }
  return linearized;
}

Tensors cotangents_of(const prim::Control& op, const Backward& back) {
  if (op.form == Form::scan) return back.saved->pull_back(back.cotangents);
  if (op.form == Form::cond) return through_cond(op, back);
  if (op.form == Form::checkpoint) return through_checkpoint(op.bodies.front(), back);
  fail(ErrorKind::trace,
       "reverse mode cannot go back through while_loop, whose number of steps is not known ahead.\n"
       "  Use scan with a fixed number of steps, "
       "differentiate with jvp, or give the loop a rule with custom_vjp.");
}

Tensors cotangents_of(const prim::Barrier& /*op*/, const Backward& back) { return {back.cotangents[0]}; }

}  // namespace wengert
