#pragma once

#include "wengert/tensor/tensor.h"

namespace wengert {

/// The matrix product over the last two axes, as in NumPy: leading axes broadcast, and a vector counts as a
/// row on the left and as a column on the right. Throws Error if the types differ.
Tensor matmul(const Tensor& a, const Tensor& b, Caller caller = {});

/// The sum of a[i] * b[i] for two vectors, conjugating neither. Types promote.
Tensor dot(const Tensor& a, const Tensor& b, Caller caller = {});
/// The matrix of a[i] * b[j] for two vectors.
Tensor outer(const Tensor& a, const Tensor& b, Caller caller = {});

}  // namespace wengert
