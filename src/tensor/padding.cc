#include "wengert/tensor/padding.h"

#include "tensor/operands.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

// The `width` entries that follow the end of `axis`.
Tensor margin(Tensor x, int axis, std::int64_t width, const PadOptions& options) {
  const Shape shape = x.shape().with(axis, width);
  if (width < 0)
    fail(ErrorKind::value, "a width cannot be negative ({}).\n  To shorten an axis, slice it.", width);
  check_size(shape);
  if (options.mode == PadMode::constant || width == 0)
    return repeated(options.value, {shape, x.dtype(), x.device()});

  if (x.size(axis) == 0)
    fail(ErrorKind::shape, "axis {} of {} is empty, so it has nothing to repeat.", axis, x.spec());
  const auto backwards = [&](std::int64_t skipped, std::int64_t count) {
    return apply_one(prim::Slice{axis, x.size(axis) - 1 - skipped, -1, count}, {x});
  };
  if (options.mode == PadMode::edge || x.size(axis) == 1) return broadcast_to(backwards(0, 1), shape);
  // A wide reflection runs past the start, into the reflection on that side.
  while (x.size(axis) <= width) x = concat({backwards(0, x.size(axis) - 1), x}, axis);
  return backwards(1, width);
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, const PadOptions& options, Caller caller) {
  CallScope scope("pad", caller);
  if (std::ssize(widths) > x.rank())
    fail(ErrorKind::shape, "{} pairs of widths are too many for {}.", widths.size(), x.spec());
  Tensor result = as_result(x);
  int axis = x.rank() - static_cast<int>(widths.size());
  for (const PadWidth& width : widths) {
    if (width.before != 0 || width.after != 0) {
      const Tensor before = flip(margin(flip(result, axis), axis, width.before, options), axis);
      result = concat({before, result, margin(result, axis, width.after, options)}, axis);
    }
    ++axis;
  }
  return result;
}

}  // namespace wengert
