// A collective is linear in the operands of all ranks together, and its transpose is a sum over them.

#include "tensor/operands.h"
#include "transform/control/rules.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {

Duals push_forward(const prim::Collective& op, const Duals& in) {
  return {apply_all(op, in.values), apply_all(op, in.tangents)};
}

Tensors cotangents_of(const prim::Collective& op, const Backward& back) {
  const Spec& spec = *back.wanted[0];
  const Tensor term = convert(back.cotangents[0], promote(spec.dtype, f32), spec.device);
  Tensor total = apply_one(prim::Collective{Pattern::all_reduce, op.ranks, 0, op.contents}, {term});
  const int rank = joined_transport()->rank;
  if (op.pattern == Pattern::all_gather) total = total[rank];
  // Not a structural zero, or this rank would skip the collectives further back.
  if (op.pattern == Pattern::broadcast && rank != op.root) return {repeated(0, spec)};
  return {convert(total, spec.dtype, spec.device)};
}

std::vector<Batched> batch(const prim::Collective& op, std::span<const Batched> in, std::int64_t /*size*/) {
  const Tensor result = apply_one(op, {in[0].value});
  return {{op.pattern == Pattern::all_gather ? transpose(result, 0, 1) : result}};
}

}  // namespace wengert
