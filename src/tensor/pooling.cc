#include "wengert/tensor/pooling.h"

#include "tensor/reduction.h"
#include "tensor/shortcuts.h"
#include "tensor/windows.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/products.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

Window pooling_window(const Tensor& images, Size2d size, const PoolOptions& options) {
  const Window window =
      fit_window(images, {size, options.stride == 0 ? size : options.stride, options.padding});
  if (2 * window.padding.height > size.height || 2 * window.padding.width > size.width) {
    fail(ErrorKind::value, "the padding, {}x{}, is more than half of the {}x{} window.",
         window.padding.height, window.padding.width, size.height, size.width);
  }
  return window;
}

PoolOptions planar(std::int64_t window, const Pool1dOptions& options) {
  return {{1, options.stride == 0 ? window : options.stride}, {0, options.padding}};
}

// Row i averages the entries of an axis of `images` from floor(i n / count) up to ceil((i + 1) n / count).
Tensor averaging_matrix(const Tensor& images, int axis, std::int64_t count) {
  const std::int64_t length = images.size(axis);
  const Tensor starts = unsqueeze(arange(count, i64, images.device()), 1) * length;
  const Tensor entries = arange(length, i64, images.device()) * count;
  const Tensor covers = cast(entries + count > starts && entries < starts + length, images.dtype());
  return covers / sum(covers, 1, keep_dims);
}

Dims spatial_axes(const Tensor& x) {
  if (x.rank() < 3)
    fail(ErrorKind::shape, "the input must be [batch, channels, sides...], not {}.", x.spec());
  Dims axes;
  for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace

Tensor max_pool2d(const Tensor& images, Size2d window, const PoolOptions& options, Caller caller) {
  CallScope scope("max_pool2d", caller);
  const prim::MaxPool pool{pooling_window(images, window, options)};
  const Tensor wide = widened(images);
  return cast(apply_all(pool, std::span(&wide, 1)).front(), images.dtype());
}

Tensor avg_pool2d(const Tensor& images, Size2d window, const PoolOptions& options, Caller caller) {
  CallScope scope("avg_pool2d", caller);
  const prim::WindowGather sums{pooling_window(images, window, options)};
  return cast(apply_one(sums, {widened(images)}) / (window.height * window.width), images.dtype());
}

Tensor max_pool1d(const Tensor& signals, std::int64_t window, const Pool1dOptions& options, Caller caller) {
  CallScope scope("max_pool1d", caller);
  return squeeze(max_pool2d(as_images(signals), {1, window}, planar(window, options)), 2);
}

Tensor avg_pool1d(const Tensor& signals, std::int64_t window, const Pool1dOptions& options, Caller caller) {
  CallScope scope("avg_pool1d", caller);
  return squeeze(avg_pool2d(as_images(signals), {1, window}, planar(window, options)), 2);
}

Tensor adaptive_avg_pool2d(const Tensor& images, Size2d size, Caller caller) {
  CallScope scope("adaptive_avg_pool2d", caller);
  check_window_setting(size, 1, "output size");
  const Size2d image = checked_window(images, {.size = 1}).image;
  if (size == 1) return mean(images, {2, 3}, keep_dims);
  if (allows_shortcut({image.height, image.width}) && image.height % size.height == 0 &&
      image.width % size.width == 0)
    return avg_pool2d(images, {image.height / size.height, image.width / size.width});
  const auto formula = [&](const Tensor& x) {
    return matmul(averaging_matrix(x, 2, size.height),
                  matmul(x, transpose(averaging_matrix(x, 3, size.width))));
  };
  return detail::fused({static_cast<double>(size.height), static_cast<double>(size.width)}, formula, images);
}

Tensor global_avg_pool(const Tensor& x, Caller caller) {
  CallScope scope("global_avg_pool", caller);
  return mean(x, spatial_axes(x));
}

Tensor global_max_pool(const Tensor& x, Caller caller) {
  CallScope scope("global_max_pool", caller);
  const Tensor signals = flatten(x, static_cast<int>(spatial_axes(x)[0]));
  return squeeze(max_pool1d(signals, signals.size(2)), 2);
}

}  // namespace wengert
