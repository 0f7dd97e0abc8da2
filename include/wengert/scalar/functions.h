#pragma once

// The pointwise functions, as objects: `sin(x)` takes a plain number or a Tensor and returns the same kind,
// and `sin` itself can be passed to a transform. Their formulas and derivatives are the rows in
// scalar/table.h.

#include <cstdint>

#include "wengert/base/caller.h"
#include "wengert/scalar/plain.h"

// X(row, name)
// clang-format off
#define WG_FUNCTIONS(X)                                                                                             \
  /* scalar/arithmetic.h */                                                                                         \
  X(Add, add) X(Subtract, subtract) X(Multiply, multiply) X(Divide, divide) X(Negative, negative) X(Chain, chain)   \
  X(Square, square) X(Reciprocal, reciprocal) X(Pow, pow) X(Sqrt, sqrt) X(Rsqrt, rsqrt) X(Cbrt, cbrt)               \
  X(Hypot, hypot) X(Abs, abs) X(Abs2, abs2) X(Real, real) X(Imag, imag) X(Conj, conj) X(Angle, angle)               \
  X(MakeComplex, make_complex)                                                                                      \
  /* scalar/piecewise.h */                                                                                          \
  X(Equal, equal) X(NotEqual, not_equal) X(Less, less) X(LessEqual, less_equal) X(Greater, greater)                 \
  X(GreaterEqual, greater_equal) X(IsNan, isnan) X(IsInf, isinf) X(IsFinite, isfinite) X(LogicalNot, logical_not)   \
  X(LogicalAnd, logical_and) X(LogicalOr, logical_or) X(LogicalXor, logical_xor) X(Where, where)                    \
  X(Minimum, minimum) X(Maximum, maximum) X(Clamp, clamp) X(Sign, sign) X(Copysign, copysign) X(Floor, floor)       \
  X(Ceil, ceil) X(Trunc, trunc) X(Round, round) X(FloorDivide, floor_divide) X(Remainder, remainder)                \
  X(ShiftRight, shift_right) X(RandomBits, random_bits)                                                             \
  /* scalar/transcendental.h */                                                                                     \
  X(Exp, exp) X(Exp2, exp2) X(Expm1, expm1) X(Log, log) X(Log2, log2) X(Log10, log10) X(Log1p, log1p)               \
  X(Sin, sin) X(Cos, cos) X(Tan, tan) X(Asin, asin) X(Acos, acos) X(Atan, atan) X(Atan2, atan2)                     \
  X(Sinh, sinh) X(Cosh, cosh) X(Tanh, tanh) X(Asinh, asinh) X(Acosh, acosh) X(Atanh, atanh)                         \
  X(Erf, erf) X(Erfc, erfc) X(NormalCdf, normal_cdf) X(Lgamma, lgamma) X(Digamma, digamma) X(Polygamma, polygamma)  \
  /* scalar/activations.h */                                                                                        \
  X(Relu, relu) X(Sigmoid, sigmoid) X(Softplus, softplus) X(Silu, silu) X(Gelu, gelu)

// X(symbol, name): the operators of every kind of number. The first four also have a form that assigns.
#define WG_ARITHMETIC_OPERATORS(X) X(+, add) X(-, subtract) X(*, multiply) X(/, divide)
#define WG_COMPARISONS(X) X(==, equal) X(!=, not_equal) X(<, less) X(<=, less_equal) X(>, greater) X(>=, greater_equal)
// clang-format on

namespace wengert {

/// Names each pointwise function, as a value.
enum class Function : std::uint8_t {
#define WG_ROW(Row, name) name,
  WG_FUNCTIONS(WG_ROW)
#undef WG_ROW
};

constexpr const char* name(Function function) {
#define WG_ROW(Row, name) #name,
  constexpr const char* names[] = {WG_FUNCTIONS(WG_ROW)};
#undef WG_ROW
  return names[static_cast<int>(function)];
}

namespace detail {
/// Anything converts to this, so the overload of `evaluate` that takes it is the last resort.
struct NoNumber {
  NoNumber(const auto&... /*unused*/) {}
};
}  // namespace detail

/// Calls a row. Each kind of number gives it meaning with an overload of `evaluate`, found by its namespace.
template <class TableRow, Function id>
struct PointwiseFunction {
  using Row = TableRow;
  static constexpr Function function = id;

  // clang-format off
  template <class A, class R = Row> requires(R::arity == 1)
  WG_INLINE auto operator()(const A& a, Caller caller = {}) const { return evaluate(*this, caller, a); }

  template <class A, class B, class R = Row> requires(R::arity == 2)
  WG_INLINE auto operator()(const A& a, const B& b, Caller caller = {}) const {
    return evaluate(*this, caller, a, b);
  }

  template <class A, class B, class C, class R = Row> requires(R::arity == 3)
  WG_INLINE auto operator()(const A& a, const B& b, const C& c, Caller caller = {}) const {
    return evaluate(*this, caller, a, b, c);
  }
  // clang-format on
};

template <class Row, Function id>
auto evaluate(PointwiseFunction<Row, id> /*function*/, Caller /*caller*/, detail::NoNumber /*unused*/,
              detail::NoNumber /*unused*/ = {}, detail::NoNumber /*unused*/ = {}) {
  static_assert(!std::is_class_v<PointwiseFunction<Row, id>>,
                "A pointwise function takes numbers or Tensors. Make a Tensor of a container with "
                "wg::tensor(values). For Eigen's matrices, use Eigen's own functions on array().");
  return 0;
}

#define WG_ROW(Row, name)                                                \
  namespace table {                                                      \
  struct Row;                                                            \
  }                                                                      \
  inline namespace functions {                                           \
  inline constexpr PointwiseFunction<table::Row, Function::name> name{}; \
  }
WG_FUNCTIONS(WG_ROW)
#undef WG_ROW

}  // namespace wengert
