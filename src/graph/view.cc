#include "graph/view.h"

namespace wengert {

bool is_rearrangement(const Op& op) {
  return is_one_of<prim::Reshape, prim::Transpose, prim::Broadcast, prim::Slice, prim::StopGradient>(op);
}

std::optional<Subview> as_view(const Op& op, const Layout& operand) {
  if (const auto* reshape = std::get_if<prim::Reshape>(&op)) {
    if (const auto layout = reshaped(operand, reshape->shape)) return Subview{*layout};
  } else if (const auto* transpose = std::get_if<prim::Transpose>(&op)) {
    return Subview{transposed(operand, transpose->order)};
  } else if (const auto* repeat = std::get_if<prim::Broadcast>(&op)) {
    return Subview{broadcast(operand, repeat->shape)};
  } else if (const auto* slice = std::get_if<prim::Slice>(&op)) {
    Subview view{operand, slice->length == 0 ? 0 : slice->start * operand.strides[slice->axis]};
    view.layout.shape[slice->axis] = slice->length;
    if (slice->length > 1) view.layout.strides[slice->axis] *= slice->step;
    return view;
  } else if (std::holds_alternative<prim::StopGradient>(op)) {
    return Subview{operand};
  }
  return std::nullopt;
}

}  // namespace wengert
