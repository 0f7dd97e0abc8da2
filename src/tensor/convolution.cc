#include "wengert/tensor/convolution.h"

#include "tensor/reduction.h"
#include "tensor/windows.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

Tensor as_row_of_weights(const Tensor& weight) {
  if (weight.rank() != 3)
    fail(ErrorKind::shape, "the weight must have three axes, not be {}.", weight.spec());
  return unsqueeze(weight, 2);
}

void check_transposed_operands(const Tensor& images, const Tensor& weight, std::int64_t groups) {
  if (images.rank() != 4 || weight.rank() != 4 || images.size(1) != weight.size(0)) {
    fail(ErrorKind::shape,
         "the images, {}, and the weight, {}, are not [batch, in, height, width] and [in, out / groups, "
         "height, width].",
         images.spec(), weight.spec());
  }
  require_same_type(images, weight);
  if (groups < 1 || weight.size(0) % groups != 0)
    fail(ErrorKind::shape, "{} groups do not divide {} input channels.", groups, weight.size(0));
}

// The side that `window` would reduce to that of the input.
std::int64_t enlarged(std::int64_t Size2d::*side, const Window& window, Size2d output_padding) {
  const std::int64_t stride = window.stride.*side, extra = output_padding.*side;
  if (extra < 0 || extra >= stride)
    fail(ErrorKind::value, "the output padding is {}, but must be from 0 to {}, below the stride.", extra,
         stride - 1);
  const std::int64_t length = (window.image.*side - 1) * stride - 2 * window.padding.*side +
                              window.dilation.*side * (window.size.*side - 1) + extra + 1;
  if (length < 1)
    fail(ErrorKind::shape, "a padding of {} leaves nothing of the result.", window.padding.*side);
  return length;
}

}  // namespace

Tensor conv2d(const Tensor& images, const Tensor& weight, const ConvOptions& options, Caller caller) {
  CallScope scope("conv2d", caller);
  if (weight.rank() != 4)
    fail(ErrorKind::shape, "the weight must be [out, in / groups, height, width], not {}.", weight.spec());
  const Shape& filters = weight.shape();
  const Window window =
      fit_window(images, {{filters[2], filters[3]}, options.stride, options.padding, options.dilation});
  require_same_type(images, weight);
  const std::int64_t groups = options.groups, channels = images.shape()[1];
  if (groups < 1 || filters[0] % groups != 0 || channels % groups != 0) {
    fail(ErrorKind::shape, "{} groups do not divide {} input and {} output channels.", groups, channels,
         filters[0]);
  }
  if (channels / groups != filters[1]) {
    fail(ErrorKind::shape,
         "cannot convolve {} with {}.\n  The images have {} channels{}, but the weight takes {}.",
         images.spec(), weight.spec(), channels / groups, groups > 1 ? " in each group" : "", filters[1]);
  }
  return cast(
      apply_one(prim::Conv{prim::Conv::Role::output, window, groups}, {widened(images), widened(weight)}),
      images.dtype());
}

Tensor conv1d(const Tensor& signals, const Tensor& weight, const Conv1dOptions& options, Caller caller) {
  CallScope scope("conv1d", caller);
  const ConvOptions planar{{1, options.stride}, {0, options.padding}, {1, options.dilation}, options.groups};
  return squeeze(conv2d(as_images(signals), as_row_of_weights(weight), planar), 2);
}

Tensor conv_transpose2d(const Tensor& images, const Tensor& weight,
                        const ConvTransposeOptions<Size2d>& options, Caller caller) {
  CallScope scope("conv_transpose2d", caller);
  check_transposed_operands(images, weight, options.groups);
  Window window = checked_window(
      images, {{weight.size(2), weight.size(3)}, options.stride, options.padding, options.dilation});
  window.image = {enlarged(&Size2d::height, window, options.output_padding),
                  enlarged(&Size2d::width, window, options.output_padding)};
  const prim::Conv transposed{prim::Conv::Role::input, window, options.groups};
  return cast(apply_one(transposed, {widened(weight), widened(images)}), images.dtype());
}

Tensor conv_transpose1d(const Tensor& signals, const Tensor& weight,
                        const ConvTransposeOptions<std::int64_t>& options, Caller caller) {
  CallScope scope("conv_transpose1d", caller);
  const ConvTransposeOptions<Size2d> planar{{1, options.stride},
                                            {0, options.padding},
                                            {0, options.output_padding},
                                            {1, options.dilation},
                                            options.groups};
  return squeeze(conv_transpose2d(as_images(signals), as_row_of_weights(weight), planar), 2);
}

}  // namespace wengert
