#pragma once

#include "wengert/tensor/tensor.h"

namespace wengert::distributed {

/// `weight` as a fraction of its sum over the ranks, in f64, or an equal share if that is 0. Throws Error
/// unless it is a real scalar.
Tensor share_of(const Tensor& weight);

/// `x` times `share`, and zero where that is zero, whatever `x` is.
Tensor weighted(const Tensor& x, const Tensor& share);

/// Replaces each by its sum over the ranks.
void add_up(const std::vector<Tensor*>& terms);

}  // namespace wengert::distributed
