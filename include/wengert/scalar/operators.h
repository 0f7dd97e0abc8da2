#pragma once

// Operators, and the table's functions, on Dual, Var and Traced.

#include <iosfwd>
#include <string_view>

#include "wengert/scalar/number.h"

namespace wengert::scalar::detail {

template <class... Xs>
concept LayeredOperands = (Layered<Xs> || ...) && (Operand<Xs> && ...);

/// Whether the outermost layer of `X` belongs to `Level`.
template <class X, class Level>
concept At = Layered<X> && std::is_same_v<typename X::Level, Level>;

/// Whether any layer does.
template <class X, class Level>
inline constexpr bool holds = false;
template <Layered X, class Level>
inline constexpr bool holds<X, Level> = At<X, Level> || holds<typename X::Primal, Level>;

template <class Level, class X>
WG_INLINE const auto& primal_at(const X& x) {
  if constexpr (At<X, Level>) {
    return x.primal;
  } else {
    return x;
  }
}

template <class T>
constexpr std::string_view spelling() {
  return __PRETTY_FUNCTION__;
}

/// Whether the result of an operation on an `A` and a `B` has the layer of `B` outermost.
template <class A, class B>
constexpr bool yields_to() {
  if constexpr (!Layered<A> || !Layered<B>) {
    return Layered<B>;
  } else if constexpr (std::is_same_v<typename A::Level, typename B::Level>) {
    return Boolean<A>;
  } else if constexpr (holds<A, typename B::Level> != holds<B, typename A::Level>) {
    return holds<B, typename A::Level>;
  } else if constexpr (A::wraps_anything != B::wraps_anything) {
    return B::wraps_anything;
  } else {
    // Either order is right. A fixed one gives x * y the type of y * x.
    return spelling<typename A::Level>() < spelling<typename B::Level>();
  }
}

template <class A, class... Rest>
struct Outermost {
  using Type = A;
};
template <class A, class B, class... Rest>
struct Outermost<A, B, Rest...> : Outermost<std::conditional_t<yields_to<A, B>(), B, A>, Rest...> {};

/// A plain number takes the precision of the number that it meets, unless that would drop a fraction.
template <class Part, class X>
WG_INLINE decltype(auto) weakly(const X& x) {
  if constexpr (std::is_arithmetic_v<X> && !std::is_same_v<X, bool> && Lifts<X, Part>) {
    return Part(x);
  } else if constexpr (StdComplex<X> && std::is_floating_point_v<Part>) {
    return std::complex<Part>(x);
  } else if constexpr (ExpressionTemplate<X>) {
    return Plain<X>(x);
  } else {
    return x;
  }
}

template <class X>
WG_INLINE auto truth(const X& x) {
  if constexpr (Boolean<X>) {
    return x;
  } else {
    return not_equal(x, 0);
  }
}

}  // namespace wengert::scalar::detail

namespace wengert {

template <class Row, Function id, class First, class... Rest>
requires scalar::detail::LayeredOperands<First, Rest...> WG_INLINE auto evaluate(
    PointwiseFunction<Row, id> function, Caller /*caller*/, const First& first, const Rest&... rest) {
  namespace inner = scalar::detail;
  if constexpr (inner::is_whole_power<id, First, Rest...>) {
    return inner::whole_power(first, rest...);
  } else if constexpr (id == Function::sign && scalar::Complex<First>) {
    return Row::value(first);  // Unlike the real one, it is not flat.
  } else if constexpr (id == Function::where && !inner::Boolean<First>) {
    return function(inner::truth(first), rest...);
  } else if constexpr (Row::integers == table::Integers::made_boolean &&
                       !(inner::Boolean<First> && ... && inner::Boolean<Rest>)) {
    return function(inner::truth(first), inner::truth(rest)...);
  } else {
    using Lead = typename inner::Outermost<First, Rest...>::Type;
    using Part = scalar::PlainReal<Lead>;
    return Lead::apply(function, inner::weakly<Part>(first), inner::weakly<Part>(rest)...);
  }
}

}  // namespace wengert

// Found only by argument-dependent lookup, as in `using std::sin; sin(x)`.
namespace wengert::scalar::unqualified {

#define WG_OPERATOR(symbol, function)                                                             \
  template <class A, class B>                                                                     \
  requires detail::LayeredOperands<A, B> WG_INLINE auto operator symbol(const A& a, const B& b) { \
    return wengert::function(a, b);                                                               \
  }
#define WG_ARITHMETIC_OPERATOR(symbol, function)      \
  WG_OPERATOR(symbol, function)                       \
  template <Layered A, detail::Operand B>             \
  WG_INLINE A& operator symbol##=(A& a, const B& b) { \
    return a = wengert::function(a, b);               \
  }
WG_ARITHMETIC_OPERATORS(WG_ARITHMETIC_OPERATOR)
WG_COMPARISONS(WG_OPERATOR)
#undef WG_ARITHMETIC_OPERATOR
#undef WG_OPERATOR

template <Layered X>
WG_INLINE auto operator-(const X& x) {
  return wengert::negative(x);
}
template <Layered X>
WG_INLINE X operator+(const X& x) {
  return x;
}

/// Prints the plain number.
template <class Char, class Traits, Layered X>
std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, const X& x) {
  return out << x.primal;
}

// Each name means here what it does on a `double`. Those of <cmath> that round otherwise than the table's
// have their own formulas.
template <Function id, class... Xs>
concept SameAsInCmath = id != Function::round&& id != Function::remainder&& detail::LayeredOperands<Xs...>;

#define WG_ALIAS(alias, function)                                                                 \
  template <class... Xs>                                                                          \
  requires SameAsInCmath<Function::function, Xs...> WG_INLINE auto alias(const Xs&... operands) { \
    return wengert::function(operands...);                                                        \
  }
#define WG_ROW(Row, name) WG_ALIAS(name, name)
WG_FUNCTIONS(WG_ROW)
WG_ALIAS(fabs, abs)
WG_ALIAS(norm, abs2)
WG_ALIAS(arg, angle)
#undef WG_ROW
#undef WG_ALIAS

template <Layered X>
X nearbyint(const X& x) {
  return wengert::round(x);
}
template <Layered X>
X rint(const X& x) {
  return wengert::round(x);
}
template <Layered X>
X round(const X& x) {
  const X whole = wengert::trunc(x);
  return wengert::where(2 * wengert::abs(x - whole) >= 1, whole + wengert::sign(x), whole);
}

#define WG_FORMULA(name, ...)            \
  template <class A, class B>            \
  requires detail::LayeredOperands<A, B> \
  auto name(const A& a, const B& b) { return __VA_ARGS__; }
WG_FORMULA(min, wengert::where(b < a, b, a))
WG_FORMULA(max, wengert::where(a < b, b, a))
WG_FORMULA(fmin, wengert::where(wengert::logical_or(b < a, wengert::isnan(a)), b, a))
WG_FORMULA(fmax, wengert::where(wengert::logical_or(a < b, wengert::isnan(a)), b, a))
WG_FORMULA(fmod, wengert::remainder(a, wengert::copysign(b, a)))
WG_FORMULA(remainder, a - wengert::round(a / b) * b)
#undef WG_FORMULA

template <class A, class B, class C>
requires detail::LayeredOperands<A, B, C>
auto fma(const A& a, const B& b, const C& c) { return a * b + c; }

}  // namespace wengert::scalar::unqualified

/// The limits of a Dual, Var or Traced are those of its plain number.
template <wengert::scalar::Layered X>
struct std::numeric_limits<X> : std::numeric_limits<wengert::scalar::Plain<X>> {
#define WG_LIMIT(name) \
  static X name() { return std::numeric_limits<wengert::scalar::Plain<X>>::name(); }
  WG_LIMIT(min)
  WG_LIMIT(max)
  WG_LIMIT(lowest)
  WG_LIMIT(epsilon)
  WG_LIMIT(round_error)
  WG_LIMIT(infinity)
  WG_LIMIT(quiet_NaN)
  WG_LIMIT(signaling_NaN)
  WG_LIMIT(denorm_min)
#undef WG_LIMIT
};
