// Each value that has a tangent is followed by it, which keeps the carried, sliced and fixed ones together.

#include "tensor/operands.h"
#include "transform/control/body.h"
#include "transform/control/rules.h"
#include "transform/forward_level.h"

namespace wengert {
namespace {

Tensors interleaved(const Duals& duals, const Mask& has_tangent) {
  Tensors list;
  for (std::size_t index = 0; index < has_tangent.size(); ++index) {
    const Tensor& value = duals.values[index];
    list.push_back(Access::with_weakness(value, false));
    if (has_tangent[index]) list.push_back(or_zeros(duals.tangents[index], value.spec()));
  }
  return list;
}

Duals separated(const Tensors& list, const Mask& has_tangent) {
  Duals duals;
  auto next = list.begin();
  for (const bool is_followed : has_tangent) {
    duals.values.push_back(*next++);
    duals.tangents.push_back(is_followed ? *next++ : Tensor());
  }
  return duals;
}

Duals replay_forward(const OpGraph& body, Duals in) {
  const auto level = std::make_shared<detail::ForwardLevel>();
  for (std::size_t index = 0; index < in.values.size(); ++index)
    in.values[index] = level->pair(in.values[index], in.tangents[index]);
  Duals out;
  for (const Tensor& result : replay(body, in.values)) {
    out.values.push_back(level->value_of(result));
    out.tangents.push_back(level->tangent_of(result));
  }
  return out;
}

}  // namespace

Duals push_forward(const prim::Control& op, const Duals& in) {
  Mask has_tangent;
  for (const Tensor& tangent : in.tangents) has_tangent.push_back(tangent.defined());
  const Reach varied = reach(op, has_tangent, Flow::derivatives);
  prim::Control paired = op;
  paired.carried += count_marked(varied.inputs, 0, op.carried);
  paired.sliced += count_marked(varied.inputs, op.carried, op.carried + op.sliced);

  BodyTrace trace(paired, interleaved(in, varied.inputs));
  for (const OpGraph& body : op.bodies.graphs())
    trace.add_body(interleaved(replay_forward(body, separated(trace.inputs, varied.inputs)), varied.outputs));
  return separated(trace.apply(), varied.outputs);
}

Duals push_forward(const prim::Barrier& op, const Duals& in) {
  return {apply_all(op, in.values), apply_all(op, in.tangents)};
}

}  // namespace wengert
