// An update is linear in the tensor and the patch together.

#include "tensor/operands.h"
#include "tensor/update.h"
#include "transform/special/rules.h"

namespace wengert {
namespace {

Tensors updated_tangents(const Op& op, const Duals& in) {
  Tensors operands = in.values;
  for (const int position : {0, 1})
    operands[position] = or_zeros(in.tangents[position], in.values[position].spec());
  return apply_all(op, operands);
}

}  // namespace

Tensors tangents_of(const prim::Update& op, const Duals& in, const Tensors& /*results*/) {
  return updated_tangents(op, in);
}

Tensors cotangents_of(const prim::Update& op, const Backward& back) {
  const Tensor& g = back.cotangents[0];
  const Tensor of_patch = copied_out(sliced(g, op.slices));
  return {back.wanted[0] != nullptr ? overwrite(op, g, repeated(0, of_patch.spec())) : Tensor(), of_patch};
}

Tensors tangents_of(const prim::Scatter& op, const Duals& in, const Tensors& /*results*/) {
  return updated_tangents(op, in);
}

Tensors cotangents_of(const prim::Scatter& op, const Backward& back) {
  const Tensor &g = back.cotangents[0], &indices = back.operands[2];
  const Tensor of_patch = apply_one(prim::Gather{op.axis}, {g, indices});
  if (op.adds) return {g, of_patch, {}};
  if (back.wanted[0] == nullptr) return {{}, of_patch, {}};
  return {apply_one(op, {g, repeated(0, of_patch.spec()), indices}), of_patch, {}};
}

}  // namespace wengert
