#include "transform/batching_rules.h"

#include <algorithm>

#include "tensor/solving.h"
#include "transform/control/rules.h"
#include "transform/kinds.h"
#include "wengert/tensor/products.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

using Batches = std::span<const Batched>;

Tensors spread_all(Batches operands, std::int64_t size) {
  Tensors tensors;
  tensors.reserve(operands.size());
  for (const Batched& operand : operands) tensors.push_back(operand.spread(size));
  return tensors;
}

// Broadcasting aligns the last axes, so new ones go after the batch.
Tensor with_element_rank(const Tensor& x, int rank) {
  Shape shape = x.shape();
  while (shape.size() < rank + 1) shape = shape.with_inserted(1, 1);
  return reshape(x, shape);
}

// Splits `axis` into the batch and `length`.
Tensor unfold(const Tensor& x, int axis, std::int64_t size, std::int64_t length) {
  return reshape(x, x.shape().with(axis, length).with_inserted(axis, size));
}

// Most primitives only need their attributes moved past the new first axis.

auto shifted(
    const OneOf<prim::Iota, prim::Cast, prim::Transfer, prim::StopGradient, prim::CheckIndex, prim::Argsort,
                prim::Cholesky, prim::Determinant, prim::Cofactors, prim::Eigh, prim::Svd> auto& op,
    std::int64_t /*size*/) {
  return op;
}

auto shifted(OneOf<prim::Slice, prim::Unslice, prim::Concat, prim::Gather, prim::ScatterAdd, prim::Scatter,
                   prim::Cumulative, prim::Recurrence> auto op,
             std::int64_t /*size*/) {
  ++op.axis;
  return op;
}

prim::Update shifted(prim::Update op, std::int64_t size) {
  for (prim::Slice& slice : op.slices) slice = shifted(slice, size);
  return op;
}

prim::Reduce shifted(const prim::Reduce& op, std::int64_t /*size*/) { return {op.reduction, op.axes << 1}; }

prim::Reshape shifted(const prim::Reshape& op, std::int64_t size) {
  return {op.shape.with_inserted(0, size)};
}

prim::Transpose shifted(const prim::Transpose& op, std::int64_t /*size*/) {
  prim::Transpose result{op.order.with_inserted(0, -1)};
  for (std::int64_t& axis : result.order) ++axis;
  return result;
}

// These give results that all have the batch axis.

template <class Primitive>
auto mapped(const Primitive& op, Batches in, std::int64_t size) -> decltype(shifted(op, size), Tensors()) {
  return apply_all(shifted(op, size), spread_all(in, size));
}

// The items along the first axis are independent, so the batch joins that.
Tensors mapped(
    const OneOf<prim::MaxPool, prim::WindowGather, prim::WindowScatter, prim::SoftmaxCrossEntropy> auto& op,
    Batches in, std::int64_t size) {
  Tensors operands = spread_all(in, size);
  const std::int64_t items = operands[0].size(1);
  for (Tensor& operand : operands) operand = flatten(operand, 0, 1);
  Tensors results = apply_all(op, operands);
  for (Tensor& result : results) result = unfold(result, 0, size, items);
  return results;
}

Tensors mapped(const prim::Pointwise& op, Batches in, std::int64_t /*size*/) {
  int rank = 0;
  for (const Batched& operand : in)
    rank = std::max(rank, operand.value.rank() - static_cast<int>(operand.has_batch));
  Tensors operands;
  for (const Batched& operand : in)
    operands.push_back(operand.has_batch ? with_element_rank(operand.value, rank) : operand.value);
  return apply_all(op, operands);
}

Tensors mapped(const prim::Broadcast& op, Batches in, std::int64_t size) {
  return {broadcast_to(with_element_rank(in[0].value, op.shape.size()), op.shape.with_inserted(0, size))};
}

// `matmul` makes one tall product when its right operand is a single matrix, so a shared left one goes there
// too.
Tensors mapped(const prim::Matmul& /*op*/, Batches in, std::int64_t /*size*/) {
  const Tensor &a = in[0].value, &b = in[1].value;
  if (a.rank() == 2) return {transpose(matmul(transpose(b, -1, -2), transpose(a)), -1, -2)};
  return {matmul(a, b)};
}

Tensors mapped(const prim::Solve& op, Batches in, std::int64_t /*size*/) {
  return {solve_matrices(op, in[0].value, in[1].value)};
}

Tensors mapped(const prim::Conv& op, Batches in, std::int64_t size) {
  using Role = prim::Conv::Role;
  const auto is_weight = [&](int position) {
    return op.result != Role::weight && position == (op.result == Role::input ? 0 : 1);
  };
  Tensors operands{in[0].value, in[1].value};
  if (const int images = is_weight(0) ? 1 : 0; op.result != Role::weight && !in[1 - images].has_batch) {
    operands[images] = flatten(operands[images], 0, 1);
    return {unfold(apply_one(op, operands), 0, size, in[images].value.size(1))};
  }
  // Otherwise each element of the batch gets groups of its own. An empty batch has none, so it borrows one.
  const std::int64_t count = std::max<std::int64_t>(size, 1);
  for (int position = 0; position < 2; ++position) {
    Tensor operand = in[position].spread(size);
    if (size == 0) operand = apply_one(prim::Unslice{0, 0, 1, 1}, {operand});
    operands[position] =
        is_weight(position) ? flatten(operand, 0, 1) : flatten(transpose(operand, 0, 1), 1, 2);
  }
  const Tensor result = apply_one(prim::Conv{op.result, op.window, op.groups * count}, operands);
  const int axis = op.result == Role::weight ? 0 : 1;
  return {transpose(unfold(result, axis, count, result.size(axis) / count), 0, axis)[slice(0, size)]};
}

template <class Primitive>
std::vector<Batched> batch(const Primitive& op, Batches in, std::int64_t size) {
  std::vector<Batched> results;
  for (Tensor& result : mapped(op, in, size)) results.push_back({std::move(result)});
  return results;
}

}  // namespace

Tensor Batched::spread(std::int64_t size) const {
  return has_batch ? value : broadcast_to(value, value.shape().with_inserted(0, size));
}

std::vector<Batched> batching_rule(const Op& op, std::span<const Batched> operands, std::int64_t size) {
  return std::visit([&](const auto& primitive) { return batch(primitive, operands, size); }, op);
}

}  // namespace wengert
