#include "wengert/data/images.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "wengert/distributed/training.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/formula.h"
#include "wengert/tensor/padding.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"

namespace wengert::data {
namespace {

constexpr int row_axis = 2, column_axis = 3;

void check_images(const Tensor& images) {
  if (images.rank() != 4)
    fail(ErrorKind::shape, "the images must be [batch, channels, height, width], not {}.", images.spec());
}

void check_size(Size2d size) {
  if (std::min(size.height, size.width) < 1)
    fail(ErrorKind::value, "the size is {}x{}, but must be at least 1x1.", size.height, size.width);
}

void check_crop(const Tensor& images, Size2d size) {
  check_size(size);
  if (size.height > images.size(row_axis) || size.width > images.size(column_axis))
    fail(ErrorKind::shape, "cannot cut {}x{} out of {}.", size.height, size.width, images.spec());
}

Tensor as_inexact(const Tensor& images) { return is_inexact(images.dtype()) ? images : cast(images, f32); }

/// Numbers from the host, in the type and on the device of `x`.
Tensor like(const Tensor& x, const std::vector<double>& numbers, const Shape& shape) {
  return cast(tensor(numbers, shape), x.dtype()).to(x.device());
}

Tensor per_channel(std::string_view name, const std::vector<double>& numbers, const Tensor& images) {
  if (numbers.size() != 1 && std::ssize(numbers) != images.size(1)) {
    fail(ErrorKind::shape, "the {} has {} numbers, but {} has {} channels.", name, numbers.size(),
         images.spec(), images.size(1));
  }
  return like(images, numbers, {std::ssize(numbers), 1, 1});
}

Tensor random_slice(const Tensor& images, int axis, std::int64_t length, Rng& rng) {
  const Tensor starts = distributed::detail::draw_apart(rng, [&](Rng& own) {
    return own.integers({images.size(0), 1, 1, 1}, images.size(axis) - length + 1);
  });
  const Tensor offsets = reshape(arange(length, i64, images.device()), Shape{1, 1, 1, 1}.with(axis, length));
  return take_along_axis(images, starts.to(images.device()) + offsets, axis);
}

Tensor resize_nearest(const Tensor& images, int axis, std::int64_t length) {
  std::vector<std::int64_t> sources(length);
  for (std::int64_t i = 0; i < length; ++i) sources[i] = i * images.size(axis) / length;
  return take(images, tensor(sources).to(images.device()), axis);
}

/// Each new pixel is a mean of old ones, weighted by a triangle around its centre.
Tensor resize_linear(const Tensor& images, int axis, std::int64_t length, bool antialias) {
  const std::int64_t old_length = images.size(axis);
  if (length == old_length) return cast(images, images.dtype());  // Not frozen, like any result.
  const double scale = static_cast<double>(old_length) / static_cast<double>(length);
  const double radius = antialias ? std::max(scale, 1.0) : 1.0;
  const auto taps = static_cast<std::int64_t>(std::ceil(2 * radius));

  std::vector<std::int64_t> sources;
  std::vector<double> weights;
  for (std::int64_t i = 0; i < length; ++i) {
    const double centre = scale * (static_cast<double>(i) + 0.5) - 0.5;
    const auto first = static_cast<std::int64_t>(std::floor(centre - radius)) + 1;
    for (std::int64_t source = first; source < first + taps; ++source) {
      sources.push_back(std::clamp<std::int64_t>(source, 0, old_length - 1));
      const double distance = std::abs(static_cast<double>(source) - centre);
      weights.push_back(source == sources.back() ? std::max(1 - distance / radius, 0.0) : 0);
    }
    const std::span latest = std::span(weights).last(taps);
    const double total = std::accumulate(latest.begin(), latest.end(), 0.0);
    for (double& weight : latest) weight /= total;
  }
  const auto blend = [axis](const Tensor& x, const Tensor& positions, const Tensor& factors) {
    return sum(take(x, positions, axis) * factors, axis + 1);
  };
  const Shape weight_shape = axis == row_axis ? Shape{length, taps, 1} : Shape{length, taps};
  return wengert::detail::fused({static_cast<double>(axis)}, blend, images,
                                tensor(sources, {length, taps}).to(images.device()),
                                like(images, weights, weight_shape));
}

}  // namespace

Tensor normalize(const Tensor& images, const std::vector<double>& mean, const std::vector<double>& deviation,
                 Caller caller) {
  CallScope scope("normalize", caller);
  check_images(images);
  for (const double number : deviation) {
    if (!(number > 0)) fail(ErrorKind::value, "a deviation is {}, but must be above 0.", number);
  }
  const Tensor x = as_inexact(images);
  const auto formula = [](const Tensor& pixels, const Tensor& centre, const Tensor& scale) {
    return (pixels - centre) / scale;
  };
  return wengert::detail::fused({}, formula, x, per_channel("mean", mean, x),
                                per_channel("deviation", deviation, x));
}

Tensor center_crop(const Tensor& images, Size2d size, Caller caller) {
  CallScope scope("center_crop", caller);
  check_images(images);
  check_crop(images, size);
  const auto middle = [&](int axis, std::int64_t length) {
    // An odd margin rounds to the even start, as Python's round does.
    const std::int64_t start = std::llrint(static_cast<double>(images.size(axis) - length) / 2);
    return slice(start, start + length);
  };
  return images[{slice(), slice(), middle(row_axis, size.height), middle(column_axis, size.width)}];
}

Tensor random_crop(const Tensor& images, Size2d size, Rng& rng, const CropOptions& options, Caller caller) {
  CallScope scope("random_crop", caller);
  check_images(images);
  const PadWidth margin(options.padding, options.padding);
  const Tensor padded = options.padding == 0 ? images : pad(images, {margin, margin});
  check_crop(padded, size);
  return random_slice(random_slice(padded, row_axis, size.height, rng), column_axis, size.width, rng);
}

Tensor random_flip(const Tensor& images, Rng& rng, const FlipOptions& options, Caller caller) {
  CallScope scope("random_flip", caller);
  check_images(images);
  if (!(options.probability >= 0 && options.probability <= 1))
    fail(ErrorKind::value, "the probability is {}, but must be from 0 to 1.", options.probability);
  const auto draw = [&](Rng& own) { return own.uniform({images.size(0), 1, 1, 1}); };
  const Tensor is_flipped = distributed::detail::draw_apart(rng, draw) < options.probability;
  return where(is_flipped.to(images.device()), flip(images, options.vertical ? row_axis : column_axis),
               images);
}

Tensor resize(const Tensor& images, Size2d size, const ResizeOptions& options, Caller caller) {
  CallScope scope("resize", caller);
  check_images(images);
  check_size(size);
  if (images.size(row_axis) == 0 || images.size(column_axis) == 0)
    fail(ErrorKind::shape, "{} has no pixels to scale.", images.spec());
  if (options.mode == Interpolation::nearest)
    return resize_nearest(resize_nearest(images, row_axis, size.height), column_axis, size.width);
  const Tensor rows = resize_linear(as_inexact(images), row_axis, size.height, options.antialias);
  return resize_linear(rows, column_axis, size.width, options.antialias);
}

}  // namespace wengert::data
