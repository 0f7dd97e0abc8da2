#pragma once

// Checking and preparing the arguments of operations.

#include "base/fail.h"
#include "base/number.h"
#include "tensor/level.h"

namespace wengert {

/// `axis` as a position among `rank` axes. Throws Error, naming `x`, if it is out of range.
int checked_axis(std::int64_t axis, int rank, const Tensor& x);
inline int checked_axis(std::int64_t axis, const Tensor& x) { return checked_axis(axis, x.rank(), x); }

/// The type of arithmetic on all of `operands`. As in PyTorch, a scalar gives way to a tensor with axes, and
/// a plain number to both, unless it is of a higher kind (boolean, integer, floating-point, complex).
DType common_type(std::span<const Tensor> operands);

/// The GPU if any operand is there. Throws Error if another, that is not a scalar, is on the CPU.
Device common_device(std::span<const Tensor> operands);

/// The value of a scalar on the host, if no transform stands in for it.
std::optional<Number> known_number(const Tensor& x);

/// `x` as a `dtype` on `device`, no longer weak. Throws Error for a plain number that an integer type cannot
/// hold.
Tensor convert(const Tensor& x, DType dtype, Device device);

/// Each of `operands`, converted to their common type and device.
Tensors promoted(std::span<const Tensor> operands);
/// The type that a plain number has when nothing else decides; any other tensor's own.
DType default_type(const Tensor& x);

/// Throws Error unless `x`, which the message calls `role`, is floating-point.
void require_floating(const Tensor& x, const char* role);

/// Throws Error unless the factors of a product have one type.
void require_same_type(const Tensor& a, const Tensor& b);
/// Throws Error unless `x` has at least two axes.
void require_matrices(const Tensor& x);

/// Throws Error if `x` is complex, and otherwise returns it.
const Tensor& ordered(const Tensor& x);

/// `x` as i64, checked when it is computed to lie within `length`.
Tensor checked_indices(const Tensor& x, std::int64_t length, prim::CheckIndex::Meaning meaning);

/// `value` repeated to fill `spec`, taking no memory.
Tensor repeated(const Tensor& value, const Spec& spec);
/// `x`, or zeros of `spec` if it holds nothing, as a derivative that is zero does.
inline Tensor or_zeros(const Tensor& x, const Spec& spec) { return x.defined() ? x : repeated(0, spec); }

/// `x` along `axis` of a tensor of `rank` axes, the others of length 1.
Tensor along_axis(const Tensor& x, int axis, int rank);

/// `detail::pointwise`, for a number of operands that is known only at run time.
Tensor apply_pointwise(Function function, std::span<const Tensor> operands, Caller caller = {});

/// ScatterAdd for any type.
Tensor scatter_into_zeros(const Tensor& x, const Tensor& indices, int axis, std::int64_t length);

}  // namespace wengert
