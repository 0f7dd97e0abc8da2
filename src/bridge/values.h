#pragma once

// Acting on a tensor's values: now where they can be read, and otherwise when they are computed.

#include <functional>

#include "tensor/data.h"

namespace wengert::bridge {

/// The floating-point type in which scalar code sees `arguments`. If none has one, it is f64, which keeps the
/// most digits of integers and plain numbers.
DType real_type_of(std::span<const Tensor> arguments);

/// Whether `x` has one value, which is known now and is in host memory.
bool is_readable(const Tensor& x);

/// What to throw for a code.
struct Failure {
  std::uint64_t identity;  ///< Failures with the same identity must do the same, since they share plans.
  std::function<void(std::int64_t)> raise;
};

/// Fails unless the i64 scalar `code` is 0, and under a trace does so at each run, before any state changes.
void require_zero(const Tensor& code, const Failure& failure);

}  // namespace wengert::bridge
