#pragma once

#include "wengert/tensor/tensor.h"

namespace wengert::distributed {

/// `weight` as a fraction of its sum over the ranks, in f64. Throws Error unless it is a real scalar.
Tensor share_of(const Tensor& weight);

/// `x` times `share`, and zero where that is zero, whatever `x` is.
Tensor weighted(const Tensor& x, const Tensor& share);

}  // namespace wengert::distributed
