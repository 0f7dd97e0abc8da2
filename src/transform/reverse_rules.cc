#include "transform/reverse_rules.h"

#include "tensor/formula.h"
#include "tensor/operands.h"
#include "transform/control/rules.h"
#include "transform/kinds.h"
#include "transform/partials.h"
#include "transform/special/rules.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/tensor/reduce.h"

namespace wengert {
namespace {

// Broadcasting and promotion are undone here, and nowhere else.
Tensor back_to(const Spec& spec, const Tensor& cotangent) {
  return cotangent.defined() ? cast(sum_to(cotangent, spec.shape), spec.dtype) : cotangent;
}

// A linear primitive states only its transpose. `operands` gives it its indices.

using Operands = std::span<const Tensor>;

Tensor transposed(const prim::Cast& /*op*/, const Tensor& g, const Spec& x, Operands /*operands*/) {
  return back_to(x, g);
}
Tensor transposed(const prim::Broadcast& /*op*/, const Tensor& g, const Spec& x, Operands /*operands*/) {
  return back_to(x, g);
}
Tensor transposed(const prim::Transfer& /*op*/, const Tensor& g, const Spec& x, Operands /*operands*/) {
  return g.to(x.device);
}
Tensor transposed(const prim::Reshape& /*op*/, const Tensor& g, const Spec& x, Operands /*operands*/) {
  return reshape(g, x.shape);
}

Tensor transposed(const prim::Transpose& op, const Tensor& g, const Spec& /*x*/, Operands /*operands*/) {
  return transpose(g, inverse(op.order));
}

Tensor transposed(const prim::Slice& op, const Tensor& g, const Spec& x, Operands /*operands*/) {
  if (op.length == x.shape[op.axis]) return apply_one(op, {g});  // A reversal undoes itself.
  return apply_one(prim::Unslice{op.axis, op.start, op.step, x.shape[op.axis]}, {g});
}

Tensor transposed(const prim::Unslice& op, const Tensor& g, const Spec& x, Operands /*operands*/) {
  return apply_one(prim::Slice{op.axis, op.start, op.step, x.shape[op.axis]}, {g});
}

Tensor transposed(const prim::Gather& op, const Tensor& g, const Spec& x, Operands operands) {
  return scatter_into_zeros(g, operands[1], op.axis, x.shape[op.axis]);
}

Tensor transposed(const prim::ScatterAdd& op, const Tensor& g, const Spec& /*x*/, Operands operands) {
  return apply_one(prim::Gather{op.axis}, {g, operands[1]});
}

Tensor transposed(const prim::WindowGather& op, const Tensor& g, const Spec& /*x*/, Operands operands) {
  return apply_with_first(prim::WindowScatter{op.window}, g, operands);
}

Tensor transposed(const prim::WindowScatter& op, const Tensor& g, const Spec& /*x*/, Operands operands) {
  return apply_with_first(prim::WindowGather{op.window}, g, operands);
}

// A bilinear primitive states its transpose in each operand, given the other.

Tensor transposed(const prim::Matmul& op, int position, const Tensor& g, const Tensor& other) {
  const Tensor flipped = transpose(other, -1, -2);
  return position == 0 ? apply_one(op, {g, flipped}) : apply_one(op, {flipped, g});
}

Tensor transposed(const prim::Conv& op, int position, const Tensor& g, const Tensor& other) {
  // The operands are the two roles that are not the result, in order.
  const int result = static_cast<int>(op.result);
  const auto role_at = [&](int operand) { return operand < result ? operand : operand + 1; };
  const prim::Conv face{static_cast<prim::Conv::Role>(role_at(position)), op.window, op.groups};
  return result < role_at(1 - position) ? apply_one(face, {g, other}) : apply_one(face, {other, g});
}

// The rules. Most give the cotangent of one operand at a time.

Tensor cotangent_of(int /*position*/, const Linear auto& op, const Backward& back) {
  return transposed(op, back.cotangents[0], *back.wanted[0], back.operands);
}

Tensor cotangent_of(int position, const Bilinear auto& op, const Backward& back) {
  return transposed(op, position, back.cotangents[0], back.operands[1 - position]);
}

Tensor cotangent_of(int /*position*/, const Underivable auto& /*op*/, const Backward& /*back*/) { return {}; }

Tensor cotangent_of(int position, const prim::Pointwise& op, const Backward& back) {
  return back_to(*back.wanted[position],
                 through_partial(op.function, position, back.operands, back.results[0], back.cotangents[0],
                                 Direction::reverse));
}

Tensor cotangent_of(int /*position*/, const prim::Reduce& op, const Backward& back) {
  if (op.reduction == Reduction::sum) return broadcast_to(back.cotangents[0], back.wanted[0]->shape);
  return chain(conj(reduction_partials(op, back.operands[0], back.results[0])), back.cotangents[0]);
}

Tensor cotangent_of(int /*position*/, const prim::MaxPool& op, const Backward& back) {
  return apply_one(prim::WindowScatter{op.window}, {back.cotangents[0], back.results[1]});
}

Tensor cotangent_of(int /*position*/, const prim::SoftmaxCrossEntropy& /*op*/, const Backward& back) {
  const Tensor &softmax = back.results[1], &of_loss = back.cotangents[0], &of_softmax = back.cotangents[1];
  Tensor total;
  if (of_loss.defined())
    total = chain(cross_entropy_partials(back.operands[1], softmax), unsqueeze(of_loss, 1));
  if (of_softmax.defined()) accumulate(total, through_softmax(softmax, of_softmax));
  return total;
}

template <class Primitive>
Tensors cotangents_of(const Primitive& op, const Backward& back) {
  Tensors cotangents(back.wanted.size());
  for (int position = 0; position < std::ssize(cotangents); ++position) {
    if (back.wanted[position] != nullptr) cotangents[position] = cotangent_of(position, op, back);
  }
  return cotangents;
}

Tensors cotangents_of(const prim::Concat& op, const Backward& back) {
  Tensors cotangents(back.wanted.size());
  std::int64_t start = 0;
  for (int position = 0; position < std::ssize(cotangents); ++position) {
    const std::int64_t length = back.operands[position].shape()[op.axis];
    if (back.wanted[position] != nullptr)
      cotangents[position] = apply_one(prim::Slice{op.axis, start, 1, length}, {back.cotangents[0]});
    start += length;
  }
  return cotangents;
}

/// Whether the rule is several passes over memory that can become one, and has no effect but its results.
bool gains_by_fusing(const Op& op) {
  if (const auto* control = std::get_if<prim::Control>(&op)) {
    // An index that the forward pass accepted cannot fail on the way back.
    const auto has_effect = [](const Op& inner) {
      return is_opaque(inner) || (can_fail(inner) && !is_one_of<prim::CheckIndex>(inner));
    };
    return control->form == Form::checkpoint &&
           std::ranges::none_of(control->bodies.front().nodes(), has_effect, &OpGraph::Node::op);
  }
  return is_one_of<prim::Pointwise, prim::Reduce, prim::SoftmaxCrossEntropy>(op) && needs_values(op);
}

Tensors plain_rule(const Op& op, const Backward& back) {
  return std::visit([&](const auto& primitive) { return cotangents_of(primitive, back); }, op);
}

}  // namespace

Tensors reverse_rule(const Op& op, const Backward& backward) {
  if (tracing.level != nullptr || !gains_by_fusing(op)) return plain_rule(op, backward);
  Tensors all;
  all.reserve(backward.operands.size() + backward.results.size() + backward.cotangents.size());
  for (const auto& list : {backward.operands, backward.results, backward.cotangents})
    all.insert(all.end(), list.begin(), list.end());
  const auto identify = [&](Key& key) {
    key.add(&reverse_rule);
    key.add(op);
    for (const Spec* spec : backward.wanted) key.add(spec != nullptr);
  };
  return apply_formula(identify, all, [&](std::span<const Tensor> in) {
    const std::size_t count = backward.operands.size();
    return plain_rule(op, {in.first(count), in.subspan(count, backward.results.size()),
                           in.last(backward.cotangents.size()), backward.wanted});
  });
}

bool needs_values(const Op& op) {
  if (const auto* pointwise = std::get_if<prim::Pointwise>(&op))
    return !has_constant_partials(pointwise->function);
  if (const auto* reduce = std::get_if<prim::Reduce>(&op)) return reduce->reduction != Reduction::sum;
  if (const auto* running = std::get_if<prim::Cumulative>(&op)) return running->reduction != Reduction::sum;
  return std::visit(
      []<class Primitive>(const Primitive& /*op*/) {
        return !Linear<Primitive> &&
               !OneOf<Primitive, prim::MaxPool, prim::Update, prim::Scatter, prim::Barrier, prim::Collective>;
      },
      op);
}

}  // namespace wengert
