#include "transform/control/batch.h"

#include "tensor/operands.h"
#include "transform/batch_level.h"
#include "transform/control/body.h"
#include "transform/control/rules.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/tensor/reduce.h"

namespace wengert {
namespace {

std::vector<Batched> replay_batched(const OpGraph& body, const Tensors& inputs, const Mask& has_batch,
                                    std::int64_t size) {
  return run_batched([&](const Tensors& element) { return replay(body, element); }, inputs, has_batch, size);
}

Tensor choose(const Tensor& flags, const Tensor& if_true, const Tensor& if_false) {
  return where(along_axis(flags.to(if_true.device()), 0, if_true.rank()), if_true, if_false);
}

// Runs `body` for the `active` elements, of which there must be one. The others borrow that one's inputs, so
// they meet no NaN, bad index or endless loop of their own. All results have the batch axis.
Tensors replay_where(const Tensor& active, const OpGraph& body, Tensors inputs, const Mask& has_batch,
                     std::int64_t size) {
  if (size > 0) {
    const Tensor lender = argmax(cast(active, i64));
    for (const int index : values_in(has_batch)) {
      Tensor& input = inputs[index];
      input = choose(active, input, stop_gradient(take(input, lender.to(input.device()), 0)));
    }
  }
  return spread(replay_batched(body, inputs, has_batch, size), Mask(body.outputs.size(), true), size);
}

// Each branch runs if any element takes it.
Tensors diverging_cond(const prim::Control& op, const Tensors& operands, const Mask& has_batch,
                       std::int64_t size) {
  const auto run_branch = [&](const OpGraph& branch, const Tensor& is_taken) {
    const Tensor is_needed = any(is_taken);
    BodyTrace trace(op, std::span(&is_needed, 1));
    Tensors zeros;
    for (const OpGraph::Id output : branch.outputs) {
      const Spec& spec = branch.spec(output);
      zeros.push_back(repeated(0, {spec.shape.with_inserted(0, size), spec.dtype, spec.device}));
    }
    trace.add_body(zeros);
    trace.add_body(replay_where(is_taken, branch, operands, has_batch, size));
    return trace.apply();
  };
  const Tensor& flags = operands[0];
  const Tensors if_false = run_branch(op.bodies.graphs()[0], logical_not(flags));
  Tensors results = run_branch(op.bodies.graphs()[1], flags);
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = choose(flags, results[index], if_false[index]);
  return results;
}

// The loop goes on while any element does, and those that are done keep their values.
Tensors diverging_loop(const prim::Control& op, const Tensors& operands, const Mask& has_batch,
                       std::int64_t size) {
  BodyTrace trace({Form::while_loop, op.carried + 1}, joined({any(operands[0])}, operands));
  const Tensors inputs = part_of(trace.inputs, 1);
  Tensors next = replay_where(inputs[0], op.bodies.front(), inputs, has_batch, size);
  for (int index = 0; index < op.carried; ++index)
    next[index] = choose(inputs[0], next[index], inputs[index]);
  trace.add_body(joined({any(next[0])}, next));
  return part_of(trace.apply(), 1);
}

}  // namespace

std::vector<Batched> run_batched(FunctionRef<Tensors(const Tensors&)> function,
                                 std::span<const Tensor> inputs, const Mask& has_batch, std::int64_t size) {
  const auto level = std::make_shared<detail::BatchLevel>(size);
  Tensors element;
  for (std::size_t index = 0; index < inputs.size(); ++index)
    element.push_back(level->hide({inputs[index], has_batch[index]}));
  std::vector<Batched> results;
  for (const Tensor& result : function(element)) results.push_back(level->reveal(result));
  return results;
}

Mask with_batch(std::span<const Batched> list) {
  Mask mask;
  for (const Batched& each : list) mask.push_back(each.has_batch);
  return mask;
}

Tensors spread(std::span<const Batched> list, const Mask& needs_batch, std::int64_t size) {
  Tensors values;
  for (std::size_t index = 0; index < list.size(); ++index)
    values.push_back(
        Access::with_weakness(needs_batch[index] ? list[index].spread(size) : list[index].value, false));
  return values;
}

std::vector<Batched> as_batched(const Tensors& values, const Mask& has_batch) {
  std::vector<Batched> list;
  for (std::size_t index = 0; index < values.size(); ++index)
    list.push_back({values[index], has_batch[index]});
  return list;
}

std::vector<Batched> batch(const prim::Control& op, std::span<const Batched> in, std::int64_t size) {
  Reach batched = reach(op, with_batch(in), Flow::values);
  const bool diverges = (op.form == Form::cond || op.form == Form::while_loop) && batched.inputs[0];
  if (diverges) {
    std::fill_n(batched.inputs.begin(), op.carried, true);
    const auto run = op.form == Form::cond ? diverging_cond : diverging_loop;
    return as_batched(run(op, spread(in, batched.inputs, size), batched.inputs, size),
                      Mask(batched.outputs.size(), true));
  }

  Tensors operands = spread(in, batched.inputs, size);
  for (const int index : values_in(batched.inputs)) {
    if (op.is_sliced(index)) operands[index] = transpose(operands[index], 0, 1);
  }
  BodyTrace trace(op, operands);
  for (const OpGraph& body : op.bodies.graphs())
    trace.add_body(spread(replay_batched(body, trace.inputs, batched.inputs, size), batched.outputs, size));
  Tensors results = trace.apply();
  for (const int index : values_in(batched.outputs)) {
    if (op.is_stacked(index)) results[index] = transpose(results[index], 0, 1);
  }
  return as_batched(results, batched.outputs);
}

std::vector<Batched> batch(const prim::Barrier& op, std::span<const Batched> in, std::int64_t /*size*/) {
  return {{apply_all(op, std::span(&in[0].value, 1))[0]}};
}

}  // namespace wengert
