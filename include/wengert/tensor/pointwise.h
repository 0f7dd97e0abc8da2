#pragma once

// Operators, and the table's functions, on tensors: with NumPy's broadcasting and PyTorch's type promotion.

#include "wengert/scalar/table.h"
#include "wengert/tensor/tensor.h"

namespace wengert {
namespace detail {

Tensor pointwise(Function function, std::initializer_list<Tensor> operands, Caller caller);

/// An operator's operand. Converting to one captures the line, which an operator cannot take as a parameter.
struct Located {
  Located(const Tensor& tensor, Caller caller = {}) : tensor(tensor), caller(caller) {}
  template <PlainNumber T>
  Located(T number, Caller caller = {}) : tensor(number), caller(caller) {}

  Tensor tensor;
  Caller caller;
};

/// `target = function(target, operand)`. Throws Error if that would change the target's shape or kind of
/// number.
Tensor& update(Tensor& target, Function function, const Located& operand);

template <class... Operands>
concept TensorOperands = (std::is_same_v<Operands, Tensor> || ...) &&
                         (std::is_convertible_v<Operands, Tensor> && ...);

template <class>
inline constexpr bool never = false;

}  // namespace detail

template <class Row, Function id, class... Operands>
requires detail::TensorOperands<Operands...> Tensor evaluate(PointwiseFunction<Row, id> /*function*/,
                                                             Caller caller, const Operands&... operands) {
  return detail::pointwise(id, {Tensor(operands)...}, caller);
}

#define WG_OPERATOR(symbol, function)                                                                   \
  inline Tensor operator symbol(detail::Located a, detail::Located b) {                                 \
    return detail::pointwise(Function::function, {std::move(a.tensor), std::move(b.tensor)}, a.caller); \
  }
#define WG_ARITHMETIC_OPERATOR(symbol, function)                           \
  WG_OPERATOR(symbol, function)                                            \
  inline Tensor& operator symbol##=(Tensor& a, const detail::Located& b) { \
    return detail::update(a, Function::function, b);                       \
  }
WG_ARITHMETIC_OPERATORS(WG_ARITHMETIC_OPERATOR)
WG_COMPARISONS(WG_OPERATOR)
WG_OPERATOR(%, remainder)
#undef WG_ARITHMETIC_OPERATOR
#undef WG_OPERATOR

inline Tensor operator-(const detail::Located& x) { return negative(x.tensor, x.caller); }

/// Elementwise, so both sides are always evaluated.
inline Tensor operator!(const Tensor& x) { return logical_not(x); }
inline Tensor operator&&(const Tensor& a, const detail::Located& b) {
  return logical_and(a, b.tensor, b.caller);
}
inline Tensor operator||(const Tensor& a, const detail::Located& b) {
  return logical_or(a, b.tensor, b.caller);
}

/// These do not compile, since C++ and NumPy mean different things by them.
template <class A, class... Rest>
requires detail::TensorOperands<A, Rest...> Tensor max(const A& /*unused*/, const Rest&... /*unused*/) {
  static_assert(detail::never<A>,
                "max of a tensor is ambiguous: use maximum(a, b) elementwise, or amax(a, axis)");
  return {};
}

template <class A, class... Rest>
requires detail::TensorOperands<A, Rest...> Tensor min(const A& /*unused*/, const Rest&... /*unused*/) {
  static_assert(detail::never<A>,
                "min of a tensor is ambiguous: use minimum(a, b) elementwise, or amin(a, axis)");
  return {};
}

}  // namespace wengert
