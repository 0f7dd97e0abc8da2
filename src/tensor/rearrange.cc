#include "wengert/tensor/rearrange.h"

#include <algorithm>

#include "tensor/eager.h"
#include "tensor/reduction.h"

namespace wengert {

Tensor reshape(const Tensor& x, const Shape& shape, Caller caller) {
  CallScope scope("reshape", caller);
  Shape resolved = shape;
  if (const auto unknown = std::ranges::find(resolved, -1); unknown != resolved.end()) {
    *unknown = 1;
    if (std::ranges::count(resolved, -1) > 0)
      fail(ErrorKind::shape, "only one length in {} may be -1.", shape);
    check_size(resolved);
    const std::int64_t known = element_count(resolved);
    if (known == 0 || x.size() % known != 0) {
      fail(ErrorKind::shape, "cannot reshape {} to {}.\n  No one length in place of -1 gives {} elements.",
           x.spec(), shape, x.size());
    }
    *unknown = x.size() / known;
  }
  return resolved == x.shape() ? as_result(x) : apply_one(prim::Reshape{resolved}, std::span(&x, 1));
}

Tensor flatten(const Tensor& x, int first, int last, Caller caller) {
  CallScope scope("flatten", caller);
  if (x.rank() == 0) return reshape(x, {1});
  const int begin = checked_axis(first, x), end = checked_axis(last, x) + 1;
  if (begin >= end) fail(ErrorKind::shape, "axis {} of {} comes after axis {}.", first, x.spec(), last);
  Shape shape = x.shape().range(0, begin);
  shape.push_back(element_count(x.shape().range(begin, end)));
  for (const std::int64_t length : x.shape().range(end, x.rank())) shape.push_back(length);
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, int axis, Caller caller) {
  CallScope scope("squeeze", caller);
  if (x.size(axis) != 1) fail(ErrorKind::shape, "axis {} of {} does not have length 1.", axis, x.spec());
  return reshape(x, x.shape().without(checked_axis(axis, x)));
}

Tensor unsqueeze(const Tensor& x, int axis, Caller caller) {
  CallScope scope("unsqueeze", caller);
  return reshape(x, x.shape().with_inserted(checked_axis(axis, x.rank() + 1, x), 1));
}

Tensor transpose(const Tensor& x, Caller caller) {
  CallScope scope("transpose", caller);
  AxisOrder order = row_major_order(x.rank());
  std::ranges::reverse(order);
  return transpose(x, order);
}

Tensor transpose(const Tensor& x, int first, int second, Caller caller) {
  CallScope scope("transpose", caller);
  AxisOrder order = row_major_order(x.rank());
  std::swap(order[checked_axis(first, x)], order[checked_axis(second, x)]);
  return transpose(x, order);
}

Tensor transpose(const Tensor& x, const Dims& order, Caller caller) {
  CallScope scope("transpose", caller);
  AxisOrder resolved = order;
  for (std::int64_t& axis : resolved) axis = checked_axis(axis, x);
  return resolved == row_major_order(x.rank()) ? as_result(x)
                                               : apply_one(prim::Transpose{resolved}, std::span(&x, 1));
}

Tensor broadcast_to(const Tensor& x, const Shape& shape, Caller caller) {
  CallScope scope("broadcast_to", caller);
  return shape == x.shape() ? as_result(x) : apply_one(prim::Broadcast{shape}, std::span(&x, 1));
}

Tensor concat(const std::vector<Tensor>& parts, int axis, Caller caller) {
  CallScope scope("concat", caller);
  if (parts.empty()) fail(ErrorKind::value, "there are no tensors to join.");
  return apply_one(prim::Concat{checked_axis(axis, parts[0])}, promoted(parts));
}

Tensor stack(const std::vector<Tensor>& parts, int axis, Caller caller) {
  CallScope scope("stack", caller);
  if (parts.empty()) fail(ErrorKind::value, "there are no tensors to stack.");
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape())
      fail(ErrorKind::shape, "cannot stack {} with {}: their shapes differ.", parts[0].spec(), part.spec());
  }
  Tensors raised = promoted(parts);
  for (Tensor& part : raised) part = unsqueeze(part, axis);
  return concat(raised, axis);
}

std::vector<Tensor> split(const Tensor& x, std::int64_t count, int axis, Caller caller) {
  CallScope scope("split", caller);
  if (count < 1 || x.size(axis) % count != 0) {
    fail(ErrorKind::shape,
         "axis {} of {} does not divide into {} equal parts.\n  Give the positions to cut at, in braces.",
         axis, x.spec(), count);
  }
  std::vector<std::int64_t> positions;
  for (std::int64_t part = 1; part < count; ++part) positions.push_back(x.size(axis) / count * part);
  return split(x, positions, axis);
}

std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& positions, int axis,
                          Caller caller) {
  CallScope scope("split", caller);
  std::vector<Index> indices(checked_axis(axis, x) + 1, slice());
  Tensors parts;
  std::int64_t start = 0;
  for (const std::int64_t stop : positions) {
    indices.back() = slice(std::exchange(start, stop), stop);
    parts.push_back(x.at(indices));
  }
  indices.back() = slice(start);
  parts.push_back(x.at(indices));
  return parts;
}

Tensor tile(const Tensor& x, const Dims& repeats, Caller caller) {
  CallScope scope("tile", caller);
  check_size(repeats);
  Tensor result = as_result(x);
  while (result.rank() < repeats.size()) result = unsqueeze(result, 0);
  for (int index = repeats.size() - 1, axis = result.rank() - 1; index >= 0; --index, --axis) {
    if (repeats[index] == 1) continue;
    const Shape copies = result.shape().with_inserted(axis, repeats[index]);
    result = flatten(broadcast_to(unsqueeze(result, axis), copies), axis, axis + 1);
  }
  return result;
}

Tensor flip(const Tensor& x, const Axes& axes, Caller caller) {
  CallScope scope("flip", caller);
  const ReducedAxes chosen(x, axes, {});
  Tensor result = as_result(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t length = x.shape()[axis];
    if (chosen.contains(axis) && length > 1)
      result = apply_one(prim::Slice{axis, length - 1, -1, length}, {result});
  }
  return result;
}

Tensor roll(const Tensor& x, std::int64_t shift, std::optional<int> axis, Caller caller) {
  CallScope scope("roll", caller);
  if (!axis) return reshape(roll(flatten(x), shift, 0), x.shape());
  const std::int64_t length = x.size(*axis);
  if (length == 0 || shift % length == 0) return as_result(x);
  const Tensors parts = split(x, {-(shift % length)}, *axis);
  return concat({parts[1], parts[0]}, *axis);
}

Tensor channels_last(const Tensor& x, Caller caller) {
  CallScope scope("channels_last", caller);
  if (x.rank() != 4) fail(ErrorKind::shape, "expected [batch, channels, height, width], not {}.", x.spec());
  return Access::unfrozen(as_concrete(x) == nullptr || tracing.level != nullptr
                              ? x
                              : make_dense(x, x.dtype(), channels_last_order()));
}

}  // namespace wengert
