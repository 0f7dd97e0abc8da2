#pragma once

#include "tensor/operands.h"

namespace wengert {

/// `window` with its image filled in from `images`. Throws Error unless those are floating-point and of rank
/// 4, and its settings make sense.
Window checked_window(const Tensor& images, Window window);
/// The same, and the images must be large enough for it.
Window fit_window(const Tensor& images, Window window);

/// Signals [batch, channels, length] as images of one row.
Tensor as_images(const Tensor& signals);

}  // namespace wengert
