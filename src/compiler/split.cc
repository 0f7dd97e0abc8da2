#include "compiler/split.h"

#include <algorithm>

#include "base/element.h"

namespace wengert {
namespace {

Split along_first_axis(const Step& step) {
  return {step.outputs[0].layout.shape[0], std::vector<int>(step.inputs.size() + step.outputs.size(), 0)};
}

std::vector<Split> splits(const Loop& loop, const Step& step) {
  if (loop.has(Instruction::Kind::index)) return {};
  Split split = along_first_axis(step);
  for (std::size_t index = 0; index < step.outputs.size(); ++index) {
    const Layout& layout = step.outputs[index].layout;
    if (layout.strides[0] != 0) continue;
    if (loop.results[index].reduction != Reduction::sum || layout.dtype != compute_type(layout.dtype))
      return {};
    split.axes[step.inputs.size() + index] = Split::whole;
  }
  return {split};
}

std::vector<Split> splits(const prim::Matmul& /*op*/, const Step& step) {
  const Shape& left = step.inputs[0].layout.shape;
  if (left.size() > 2) return {along_first_axis(step)};
  return {{left[0], {0, Split::whole, 0}},
          {left[1], {1, 0, Split::whole}},
          {step.outputs[0].layout.shape[1], {Split::whole, 1, 1}}};
}

std::vector<Split> splits(const prim::Conv& conv, const Step& step) {
  if (conv.result == prim::Conv::Role::weight)
    return {{step.inputs[0].layout.shape[0], {0, 0, Split::whole}}};
  Split split = along_first_axis(step);
  split.axes[conv.result == prim::Conv::Role::input ? 0 : 1] = Split::whole;
  return {split};
}

std::vector<Split> splits(const prim::Gather& gather, const Step& step) {
  Split split = along_first_axis(step);
  if (gather.axis == 0) split.axes[0] = Split::whole;
  return {split};
}

std::vector<Split> splits(const prim::ScatterAdd& scatter, const Step& step) {
  return {{step.inputs[0].layout.shape[0], {0, 0, scatter.axis == 0 ? Split::whole : 0}}};
}

std::vector<Split> splits(const prim::MaxPool& /*op*/, const Step& step) { return {along_first_axis(step)}; }
std::vector<Split> splits(const prim::WindowGather& /*op*/, const Step& step) {
  return {along_first_axis(step)};
}
std::vector<Split> splits(const prim::WindowScatter& /*op*/, const Step& step) {
  return {along_first_axis(step)};
}
std::vector<Split> splits(const prim::SoftmaxCrossEntropy& /*op*/, const Step& step) {
  return {along_first_axis(step)};
}

std::vector<Split> splits(const auto& /*work*/, const Step& /*step*/) { return {}; }

std::vector<Split> splits(const Op& op, const Step& step) {
  return std::visit([&](const auto& primitive) { return splits(primitive, step); }, op);
}

}  // namespace

std::vector<Split> splits_of(const Step& step) {
  return std::visit([&](const auto& work) { return splits(work, step); }, step.work);
}

std::int64_t bytes_per_row(const Operand& operand, int axis, std::int64_t rows) {
  const Layout& layout = operand.layout;
  return axis == Split::whole ? 0 : layout.shape[axis] / rows * layout.strides[axis] * size_of(layout.dtype);
}

void shorten(Step& step, const Split& split, std::int64_t length) {
  auto axis = split.axes.begin();
  step.for_each_operand([&](Operand& operand) {
    // All of a loop's operands have its shape, even those that it sums into.
    const int own = std::holds_alternative<Loop>(step.work) ? 0 : *axis++;
    if (own != Split::whole) operand.layout.shape[own] = length;
  });
}

bool is_banded(const Operand& operand, int axis, std::int64_t buffer_bytes) {
  const Layout& layout = operand.layout;
  const std::int64_t element = size_of(layout.dtype), band = layout.strides[axis] * element;
  std::int64_t first = operand.offset, last = operand.offset;
  for (int other = 0; other < layout.rank(); ++other) {
    const std::int64_t reach = (layout.shape[other] - 1) * layout.strides[other] * element;
    if (other != axis) (reach < 0 ? first : last) += reach;
  }
  return band * layout.shape[axis] == buffer_bytes && first >= 0 && last < band;
}

}  // namespace wengert
