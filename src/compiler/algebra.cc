// The rewrites that only save work.

#include <algorithm>
#include <cmath>

#include "compiler/carries.h"
#include "compiler/options.h"
#include "compiler/rewriter.h"
#include "wengert/scalar/table.h"

namespace wengert {

using Id = Rewriter::Id;

// Only identities that hold for every value, NaN and infinity included.
std::optional<Id> Rewriter::rewrite_algebra(Function function, const Ids& operands) {
  if (const auto folded = fold_numbers(function, operands)) return folded;
  if (const auto moved = move_before_unpooling(function, operands)) return moved;
  if (operands.size() != 2 || is_complex(spec(operands[0]).dtype)) return std::nullopt;
  if (function == Function::add && spec(operands[0]) == spec(operands[1])) {
    // The term with fewer slices moves, so that a long sum takes linear time.
    for (const int most_slices : {1, 16}) {
      for (const int side : {1, 0}) {
        if (const auto sum = add_in_place(operands[1 - side], operands[side], most_slices)) return sum;
      }
    }
  }
  const bool is_product = function == Function::multiply || function == Function::chain;
  for (const int side : {1, 0}) {
    const std::optional<Number> number = number_in(operands[side]);
    if (!number || (side == 0 && !is_product)) continue;
    const double value = number->inexact.real();
    const Id other = operands[1 - side];
    if (value == 1 && (is_product || function == Function::divide || function == Function::pow)) return other;
    if (function == Function::chain && std::isfinite(value) && value != 0)
      return emit(Function::multiply, operands);
    if (function == Function::pow && value == 2) return emit(Function::square, {other});
    if (function == Function::pow && value == 3 && size_of(spec(other).dtype) >= 4) {
      return emit(Function::multiply, {emit(Function::square, {other}), other});
    }
  }
  return std::nullopt;
}

// The gradient of `take` or `dynamic_slice` is zero but in a few slices, so a sum need touch only those.
std::optional<Id> Rewriter::add_in_place(Id total, Id term, int depth) {
  const auto* into_zeros = graph.made_by<prim::ScatterAdd>(term);
  const auto* into_other = graph.made_by<prim::Scatter>(term);
  if (depth == 0 || (into_zeros == nullptr && (into_other == nullptr || !into_other->adds)))
    return std::nullopt;
  const prim::Scatter scatter{into_zeros != nullptr ? into_zeros->axis : into_other->axis, true};
  const Ids operands = graph.producer(term)->operands;
  const Id patch = operands[operands.size() - 2], indices = operands.back();
  const bool is_of_slices =
      element_count(spec(without_broadcast(indices)).shape) <= spec(patch).shape[scatter.axis];
  // Slices may all fall on one place, where each would be rounded against the total. So they must be few.
  constexpr std::int64_t most_roundings = 16;
  if (!is_of_slices || spec(patch).shape[scatter.axis] > most_roundings ||
      !is_small_part(element_count(spec(patch).shape), spec(term)))
    return std::nullopt;
  const std::optional<Id> earlier =
      into_zeros != nullptr ? total : add_in_place(total, operands[0], depth - 1);
  if (!earlier) return std::nullopt;
  return emit(scatter, {*earlier, patch, indices});
}

// One operation done in f64 and then rounded gives just what f32 would.
std::optional<Id> Rewriter::fold_numbers(Function function, const Ids& operands) {
  const std::optional<Number> first = number_in(operands.front()), last = number_in(operands.back());
  if (!first || !last || (spec(operands[0]).dtype != f32 && spec(operands[0]).dtype != f64))
    return std::nullopt;
  const double a = first->inexact.real(), b = last->inexact.real();
  switch (function) {
    case Function::negative: return number_like(operands[0], -a);
    case Function::reciprocal: return number_like(operands[0], 1 / a);
    case Function::subtract: return number_like(operands[0], a - b);
    case Function::multiply: return number_like(operands[0], a * b);
    case Function::chain: return number_like(operands[0], chain(a, b));
    default: return std::nullopt;
  }
}

// The gradient of max pooling is zero but at the maxima. So the derivative of an activation before it is
// needed only there, where it follows from the pooled values, and the backward pass need not keep the whole
// images.
std::optional<Id> Rewriter::move_before_unpooling(Function function, const Ids& operands) {
  const std::optional<Number> otherwise = number_in(operands.back());
  const bool masks = function == Function::where && otherwise && otherwise->inexact == 0.0;
  if (!masks && function != Function::chain) return std::nullopt;
  const auto* found = graph.made_by<prim::WindowScatter>(operands[1]);
  if (found == nullptr || graph.producer(operands[1])->operands.size() != 2) return std::nullopt;
  const auto adds_axes = [&](Id operand) {
    return spec(operand).shape.size() > spec(operands[1]).shape.size();
  };
  if (std::ranges::any_of(operands, adds_axes)) return std::nullopt;
  const prim::WindowScatter scatter = *found;
  const Window& window = scatter.window;
  if (window.stride.height < window.size.height || window.stride.width < window.size.width ||
      window.dilation != 1)
    return std::nullopt;

  const Ids scattered = graph.producer(operands[1])->operands;
  constexpr int deepest_formula = 4;
  const std::optional<Id> partial = at_maxima(operands[0], scattered[1], deepest_formula);
  if (!partial) return std::nullopt;
  Ids pooled = operands;
  pooled[0] = *partial;
  pooled[1] = scattered[0];
  return emit(scatter, {emit(function, pooled), scattered[1]});
}

// `value` at `taps`, if it is a pointwise formula in the images whose maxima those are.
std::optional<Id> Rewriter::at_maxima(Id value, Id taps, int depth) {
  if (graph.made_by<prim::MaxPool>(taps) == nullptr) return std::nullopt;
  if (value == graph.producer(taps)->operands[0]) return graph.producer(taps)->first_result;
  if (element_count(spec(value).shape) == 1) return value;
  if (depth == 0 || graph.made_by<prim::Pointwise>(value) == nullptr) return std::nullopt;
  OpGraph::Node node = *graph.producer(value);
  for (Id& operand : node.operands) {
    const std::optional<Id> moved = at_maxima(operand, taps, depth - 1);
    if (!moved) return std::nullopt;
    operand = *moved;
  }
  return emit(node.op, node.operands);
}

// A reduction is done at the size of what is broadcast, and a sum then counts the repeats.
std::optional<Id> Rewriter::reduce_before_broadcast(const prim::Reduce& reduce, Id operand,
                                                    const Spec& result) {
  const Id source = without_broadcast(operand);
  if (source == operand) return std::nullopt;
  const Shape whole = spec(operand).shape;
  Shape shape = spec(source).shape;
  while (shape.size() < whole.size()) shape = shape.with_inserted(0, 1);
  std::int64_t repeats = 1;
  for (int axis = 0; axis < whole.size(); ++axis)
    repeats *= reduce.reduces(axis) ? whole[axis] / shape[axis] : 1;
  const bool can_count = reduce.reduction == Reduction::sum && (result.dtype == f32 || result.dtype == f64);
  if (repeats > 1 && !can_count) return std::nullopt;
  Id value = emit(reduce, {emit(prim::Reshape{shape}, {source})});
  if (repeats > 1)
    value = emit(Function::multiply, {value, number_like(value, static_cast<double>(repeats))});
  return emit(prim::Broadcast{result.shape}, {value});
}

std::optional<Id> Rewriter::rewrite(const prim::Reduce& reduce, const Ids& operands, const Spec& result) {
  if (!compiler_options().simplify) return std::nullopt;
  if (const auto smaller = reduce_before_broadcast(reduce, operands[0], result)) return smaller;
  // Putting values back at their taps leaves the sum over each image as it was.
  const bool sums_images = reduce.reduction == Reduction::sum && reduce.reduces(2) && reduce.reduces(3);
  if (!sums_images || graph.made_by<prim::WindowScatter>(operands[0]) == nullptr) return std::nullopt;
  const Ids scattered = graph.producer(operands[0])->operands;
  if (scattered.size() != 2) return std::nullopt;
  return emit(reduce, {scattered[0]});
}

}  // namespace wengert
