#pragma once

// Activations that have a parameter. Like the table's functions, they take any kind of number or a Tensor,
// and can be passed to a transform.

#include "wengert/scalar/table.h"

namespace wengert {
namespace detail {

/// tensor/pointwise.h overloads this, to make one pass over memory.
template <class Formula>
auto rectify(Formula /*formula*/, const auto& x, double parameter) {
  return Formula::value(x, parameter);
}

struct LeakyRelu {
  static auto value(const auto& x, double slope) { return where(greater(x, 0), x, multiply(x, slope)); }

  auto operator()(const auto& x, double slope = 0.01, Caller caller = {}) const {
    CallScope scope("leaky_relu", caller);
    return rectify(*this, x, slope);
  }
};

struct Elu {
  static auto value(const auto& x, double alpha) {
    return where(greater(x, 0), x, multiply(expm1(x), alpha));
  }

  auto operator()(const auto& x, double alpha = 1, Caller caller = {}) const {
    CallScope scope("elu", caller);
    return rectify(*this, x, alpha);
  }
};

}  // namespace detail

inline namespace functions {

/// `leaky_relu(x, slope = 0.01)`: x where it is positive, else slope * x. The derivative at 0 is the slope.
inline constexpr detail::LeakyRelu leaky_relu{};
/// `elu(x, alpha = 1)`: x where it is positive, else alpha * (e^x - 1). The derivative at 0 is alpha.
inline constexpr detail::Elu elu{};

}  // namespace functions
}  // namespace wengert
