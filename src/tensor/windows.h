#pragma once

// The geometry that convolution and pooling share.

#include "tensor/operands.h"

namespace wengert {

/// Throws Error unless both sides of `setting`, which the message calls `role`, are from `least` to 2^30.
void check_window_setting(Size2d setting, std::int64_t least, const char* role);

/// `window` with its image filled in from `images`. Throws Error unless those are floating-point and of rank
/// 4, and its settings make sense.
Window checked_window(const Tensor& images, Window window);
/// The same, and the images must be large enough for it.
Window fit_window(const Tensor& images, Window window);

/// Signals [batch, channels, length] as images of one row.
Tensor as_images(const Tensor& signals);

}  // namespace wengert
