#include "transform/forward_rules.h"

#include "tensor/formula.h"
#include "tensor/operands.h"
#include "transform/control/rules.h"
#include "transform/kinds.h"
#include "transform/partials.h"
#include "transform/special/rules.h"
#include "wengert/tensor/reduce.h"

namespace wengert {
namespace {

// Each gives the tangents of the first results, at least one of which is floating-point or complex.

Tensors tangents_of(const Linear auto& op, const Duals& in, const Tensors& /*results*/) {
  return {apply_with_first(op, in.tangents[0], in.values)};
}

Tensors tangents_of(const Bilinear auto& op, const Duals& in, const Tensors& /*results*/) {
  Tensor total;
  if (in.tangents[0].defined()) accumulate(total, apply_one(op, {in.tangents[0], in.values[1]}));
  if (in.tangents[1].defined()) accumulate(total, apply_one(op, {in.values[0], in.tangents[1]}));
  return {total};
}

Tensors tangents_of(const Underivable auto& /*op*/, const Duals& /*in*/, const Tensors& /*results*/) {
  return {};
}

Tensor tangent_of(Function function, std::span<const Tensor> values, std::span<const Tensor> tangents,
                  const Tensor& result) {
  Tensor total;
  for (int position = 0; position < std::ssize(values); ++position) {
    if (tangents[position].defined())
      accumulate(total,
                 through_partial(function, position, values, result, tangents[position], Direction::forward));
  }
  return total;
}

Tensors tangents_of(const prim::Pointwise& op, const Duals& in, const Tensors& results) {
  Tensors all = in.values;
  all.insert(all.end(), in.tangents.begin(), in.tangents.end());
  all.push_back(results[0]);
  const auto formula = [&, count = in.values.size()](std::span<const Tensor> given) {
    return Tensors{tangent_of(op.function, given.first(count), given.subspan(count, count), given.back())};
  };
  const auto identify = [&](Key& key) { key.add(&forward_rule), key.add(op.function); };
  const Tensor total =
      (has_constant_partials(op.function) ? formula(all) : apply_formula(identify, all, formula))[0];
  return {total.defined() ? repeated(total, results[0].spec()) : total};
}

Tensors tangents_of(const prim::Reduce& op, const Duals& in, const Tensors& results) {
  const Tensor& tangent = in.tangents[0];
  const Tensor terms = op.reduction == Reduction::sum
                           ? tangent
                           : chain(reduction_partials(op, in.values[0], results[0]), tangent);
  return {apply_one(prim::Reduce{Reduction::sum, op.axes}, {terms})};
}

Tensors tangents_of(const prim::Concat& op, const Duals& in, const Tensors& /*results*/) {
  Tensors parts = in.tangents;
  for (std::size_t index = 0; index < parts.size(); ++index)
    parts[index] = or_zeros(parts[index], in.values[index].spec());
  return {apply_one(op, parts)};
}

Tensors tangents_of(const prim::MaxPool& op, const Duals& in, const Tensors& results) {
  return {apply_one(prim::WindowGather{op.window}, {in.tangents[0], results[1]})};
}

Tensors tangents_of(const prim::SoftmaxCrossEntropy& /*op*/, const Duals& in, const Tensors& results) {
  return {sum(chain(cross_entropy_partials(in.values[1], results[1]), in.tangents[0]), 1),
          through_softmax(results[1], in.tangents[0])};
}

template <class Primitive>
Duals push_forward(const Primitive& op, const Duals& in) {
  Duals out{apply_all(op, in.values)};
  if (is_inexact(out.values[0].dtype())) out.tangents = tangents_of(op, in, out.values);
  out.tangents.resize(out.values.size());
  return out;
}

}  // namespace

Duals forward_rule(const Op& op, const Duals& operands) {
  return std::visit([&](const auto& primitive) { return push_forward(primitive, operands); }, op);
}

}  // namespace wengert
