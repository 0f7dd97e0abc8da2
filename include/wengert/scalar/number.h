#pragma once

// What counts as a number, and the table's functions on numbers that Wengert does not know.

#include <concepts>
#include <cstdint>

#include "wengert/scalar/errors.h"
#include "wengert/scalar/table.h"

namespace wengert::scalar {

/// What `Dual`, `Var` and `record` need of the numbers that they are built on. `T(n)` must be the integer n.
/// The operators may return expression templates that convert to `T`, and name it as their `result_type`.
///
/// The rest is needed only by formulas that use it: `<` and `<=`, construction from `double`, and <cmath>'s
/// functions, found by argument-dependent lookup. A complex type has the members `real()` and `imag()`.
template <class T>
concept Number = requires(const T& a, const T& b) {
  { a / b } -> std::convertible_to<T>;
  { a == b } -> std::convertible_to<bool>;
  { a + b } -> std::convertible_to<T>;
  { a - b } -> std::convertible_to<T>;
  { (a * b) } -> std::convertible_to<T>;
  { -a } -> std::convertible_to<T>;
  T(1);
}
&&std::is_default_constructible_v<T>&& std::is_copy_assignable_v<T>;

namespace unqualified {
/// The base of the numbers that add something to another number. It brings them scalar/operators.h.
///
/// Each has that number as `primal`, of type `Primal`; a type `Level`, which it shares with the numbers that
/// belong to the same derivative; and `apply(function, operands...)`.
struct Layer {};
}  // namespace unqualified

/// One of the numbers that carry derivatives or are traced, such as Dual and Var.
template <class T>
concept Layered = std::is_base_of_v<unqualified::Layer, T>;

namespace detail {

template <Layered T>
struct PlainOf<T> : PlainOf<typename T::Primal> {};

/// Asking whether a matrix has a number's operators would in turn ask whether it is a number.
template <class T>
concept HasRows = requires(const T& x) {
  x.rows();
};

template <class T>
concept ExpressionTemplate = !Layered<T> && Number<typename T::result_type>;

template <ExpressionTemplate T>
struct PlainOf<T> {
  using Type = typename T::result_type;
};

/// A number from another library, or the user's own.
template <class T>
concept Foreign = !PlainNumber<T> && !Layered<T> && std::is_class_v<T> && !HasRows<T> &&
                  (ExpressionTemplate<T> || Number<T>);

template <class T>
concept Operand = PlainNumber<T> || Layered<T> || Foreign<T>;

/// The result of a comparison.
template <class T>
concept Boolean = std::is_same_v<T, bool> || std::is_same_v<typename T::Primal, bool>;

template <class T>
concept StdComplex = std::is_same_v<T, std::complex<typename T::value_type>>;

/// Whether an `X` may silently become a `T`: so, not a fraction an integer.
template <class X, class T>
concept Lifts = std::is_same_v<X, T> ||
                (std::is_arithmetic_v<X>&& std::is_constructible_v<T, X> &&
                 (std::is_integral_v<X> || !std::numeric_limits<PlainReal<T>>::is_integer)) ||
                (!std::is_arithmetic_v<X> && !std::is_arithmetic_v<T> && std::is_convertible_v<const X&, T>);

/// `x` as a `T`. A complex number gives a real one its real part.
template <class T, class X>
WG_INLINE T convert(const X& x) {
  if constexpr (Complex<X> && !Complex<T>) {
    return convert<T>(real(x));
  } else if constexpr (StdComplex<T> && std::is_arithmetic_v<X>) {
    return T(static_cast<PlainReal<T>>(x));
  } else if constexpr (std::is_same_v<X, bool> && !std::is_arithmetic_v<T>) {
    return T(x ? 1 : 0);
  } else {
    return T(x);
  }
}

/// The type of `real(x)`.
template <class T>
struct RealOf {
  using Type = T;
};
template <Complex T>
struct RealOf<T> {
  using Type = PlainReal<T>;
};
template <Complex T>
requires Layered<T>
struct RealOf<T> {
  using Type = typename T::template On<typename RealOf<typename T::Primal>::Type>;
};
template <class T>
using Real = typename RealOf<T>::Type;

/// `make_complex`, but as `Z` where that is made of such parts: it may be another library's complex type.
template <class Z, class T>
auto from_parts(const T& re, const T& im) {
  if constexpr (!Layered<Z> && std::is_same_v<Real<Z>, T>) {
    return Z(re, im);
  } else {
    return make_complex(re, im);
  }
}

/// Whether `x` is zero, and stays so however the inputs of any derivative in progress change.
template <class T>
WG_INLINE bool is_zero(const T& x) {
  if constexpr (Layered<T>) {
    return x.is_constant() && is_zero(x.primal);
  } else {
    return x == T(0);
  }
}

/// A power by repeated squaring, which is exact where products are.
template <class T, std::integral Integer>
T whole_power(const T& base, Integer exponent) {
  const auto bits = static_cast<std::uint64_t>(exponent);
  if (exponent == 0) return T(1);
  if (exponent == 1) return base;
  const auto by_squaring = [&](std::uint64_t rest) {
    T factor = base;
    for (; rest % 2 == 0; rest /= 2) factor = square(factor);
    T result = factor;
    while ((rest /= 2) != 0) {
      factor = square(factor);
      if (rest % 2 == 1) result = multiply(result, factor);
    }
    return result;
  };
  if (exponent > 0) return by_squaring(bits);
  if constexpr (std::numeric_limits<Plain<T>>::is_integer) {
    fail_fraction("a negative power");
  } else {
    return reciprocal(by_squaring(0 - bits));
  }
}

template <Function id, class... Operands>
inline constexpr bool is_whole_power = false;
template <class Base, std::integral Exponent>
inline constexpr bool is_whole_power<Function::pow, Base, Exponent> = !std::is_floating_point_v<Plain<Base>>;

/// The first foreign type among `Operands`, or the first complex one of them.
template <class... Operands>
struct ForeignAmong;
template <class A>
struct ForeignAmong<A> : PlainOf<A> {};
template <class A, class B, class... Rest>
struct ForeignAmong<A, B, Rest...>
    : ForeignAmong<std::conditional_t<Foreign<B> && (!Foreign<A> || (Complex<B> && !Complex<A>)), B, A>,
                   Rest...> {};

}  // namespace detail
}  // namespace wengert::scalar

namespace wengert {

/// A function of foreign numbers works in their type, and never returns an expression template.
template <class Row, Function id, class... Operands>
requires((scalar::detail::Foreign<Operands> || ...) &&
         ((PlainNumber<Operands> ||
           scalar::detail::Foreign<Operands>)&&...)) auto evaluate(PointwiseFunction<Row, id> /*function*/,
                                                                   Caller /*caller*/,
                                                                   const Operands&... operands) {
  using scalar::detail::convert;
  using T = typename scalar::detail::ForeignAmong<Operands...>::Type;
  static_assert(!std::numeric_limits<T>::is_integer || id == Function::chain ||
                    Row::integers != table::Integers::made_floating,
                "This function of an integer may be a fraction: use a rational or floating-point type");
  if constexpr (scalar::detail::is_whole_power<id, Operands...>) {
    return
        [](const T& base, auto exponent) { return scalar::detail::whole_power(base, exponent); }(operands...);
  } else if constexpr (Row::integers == table::Integers::made_boolean) {
    return Row::value(!(convert<T>(operands) == T(0))...);
  } else if constexpr (Row::yields == table::Yields::boolean) {
    return static_cast<bool>(Row::value(convert<T>(operands)...));
  } else if constexpr (Row::yields == table::Yields::real) {
    return scalar::PlainReal<T>(Row::value(convert<T>(operands)...));
  } else if constexpr (Row::yields == table::Yields::complex) {
    return Row::value(convert<T>(operands)...);
  } else {
    return T(Row::value(convert<T>(operands)...));
  }
}

/// The plain number in `x`, through any nesting, without its derivatives. Inside `scalar::record` this is a
/// guard: a replay in which the number differs is an error.
template <scalar::detail::Operand X>
WG_INLINE auto value(const X& x) {
  if constexpr (scalar::Layered<X>) {
    if constexpr (requires { x.pin(); }) x.pin();
    return value(x.primal);
  } else {
    return scalar::Plain<X>(x);
  }
}

}  // namespace wengert
