#pragma once

// Operators, and the table's functions, on tensors: with NumPy's broadcasting and PyTorch's type promotion.

#include "wengert/scalar/rectifiers.h"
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

Tensor rectify(LeakyRelu formula, const Tensor& x, double slope);
Tensor rectify(Elu formula, const Tensor& x, double alpha);

// Found only by argument-dependent lookup, as in `using std::sin; sin(x)`, so a formula that was written for
// any number takes tensors too. `round` and `remainder` are left out, since those of <cmath> round otherwise.
namespace unqualified {

#define WG_UNARY(alias, function)                              \
  template <std::same_as<Tensor> X>                            \
  Tensor alias(const X& x, Caller caller = {}) {               \
    return detail::pointwise(Function::function, {x}, caller); \
  }
#define WG_BINARY(name)                                                                   \
  template <class A, class B>                                                             \
  requires TensorOperands<A, B> Tensor name(const A& a, const B& b, Caller caller = {}) { \
    return detail::pointwise(Function::name, {Tensor(a), Tensor(b)}, caller);             \
  }
#define WG_SAME(name) WG_UNARY(name, name)
// clang-format off
WG_SAME(abs) WG_UNARY(fabs, abs) WG_SAME(sqrt) WG_SAME(cbrt) WG_SAME(floor) WG_SAME(ceil) WG_SAME(trunc)
WG_SAME(exp) WG_SAME(exp2) WG_SAME(expm1) WG_SAME(log) WG_SAME(log2) WG_SAME(log10) WG_SAME(log1p)
WG_SAME(sin) WG_SAME(cos) WG_SAME(tan) WG_SAME(asin) WG_SAME(acos) WG_SAME(atan)
WG_SAME(sinh) WG_SAME(cosh) WG_SAME(tanh) WG_SAME(asinh) WG_SAME(acosh) WG_SAME(atanh)
WG_SAME(erf) WG_SAME(erfc) WG_SAME(lgamma) WG_SAME(isnan) WG_SAME(isinf) WG_SAME(isfinite)
WG_BINARY(pow) WG_BINARY(hypot) WG_BINARY(atan2) WG_BINARY(copysign)
// clang-format on
#undef WG_SAME
#undef WG_BINARY
#undef WG_UNARY

}  // namespace unqualified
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
#define WG_ARITHMETIC_OPERATOR(symbol, function)                                             \
  WG_OPERATOR(symbol, function)                                                              \
  inline Tensor& operator symbol##=(Tensor& a, const detail::Located& b) {                   \
    return detail::update(a, Function::function, b);                                         \
  }                                                                                          \
  template <std::same_as<Tensor> Temporary>                                                  \
  auto operator symbol##=(Temporary&& /*unused*/, const detail::Located& /*unused*/) {       \
    static_assert(detail::never<Temporary>,                                                  \
                  "t[i] is a copy, so this would change nothing: write t.set({i}, value)."); \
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
