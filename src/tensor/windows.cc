#include "tensor/windows.h"

#include <algorithm>

#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

// Far above real use, and low enough that no product of two overflows.
constexpr std::int64_t largest_window_setting = std::int64_t{1} << 30;

}  // namespace

void check_window_setting(Size2d setting, std::int64_t least, const char* role) {
  const auto [low, high] = std::minmax(setting.height, setting.width);
  if (low < least || high > largest_window_setting) {
    fail(ErrorKind::value, "the {} is {}x{}, but must be from {} to 2^30.", role, setting.height,
         setting.width, least);
  }
}

Tensor as_images(const Tensor& signals) {
  if (signals.rank() != 3)
    fail(ErrorKind::shape, "the signals must be [batch, channels, length], not {}.", signals.spec());
  return unsqueeze(signals, 2);
}

Window checked_window(const Tensor& images, Window window) {
  if (images.rank() != 4)
    fail(ErrorKind::shape, "the images must be [batch, channels, height, width], not {}.", images.spec());
  require_floating(images, "the images");
  check_window_setting(window.size, 1, "window");
  check_window_setting(window.stride, 1, "stride");
  check_window_setting(window.padding, 0, "padding");
  check_window_setting(window.dilation, 1, "dilation");
  window.image = {images.shape()[2], images.shape()[3]};
  if (window.image.height == 0 || window.image.width == 0)
    fail(ErrorKind::shape, "the images, {}, have no pixels.", images.spec());
  return window;
}

Window fit_window(const Tensor& images, Window window) {
  window = checked_window(images, window);
  const Size2d reach{window.dilation.height * (window.size.height - 1) + 1,
                     window.dilation.width * (window.size.width - 1) + 1};
  const Size2d padded{window.image.height + 2 * window.padding.height,
                      window.image.width + 2 * window.padding.width};
  if (reach.height > padded.height || reach.width > padded.width) {
    fail(ErrorKind::shape, "the window covers {}x{}, which exceeds the images: {} is {}x{} with its padding.",
         reach.height, reach.width, images.spec(), padded.height, padded.width);
  }
  return window;
}

}  // namespace wengert
