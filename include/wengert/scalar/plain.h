#pragma once

// What the table's formulas need to know about a number's type.

#include <complex>
#include <limits>
#include <type_traits>
#include <utility>

// A formula's speed rests on the compiler seeing through every layer between an operator and its arithmetic.
#define WG_INLINE [[gnu::always_inline]] inline

namespace wengert::scalar {
namespace detail {

template <class T>
struct PlainOf {
  using Type = T;
};

template <class T>
struct PartOf {
  using Type = T;
};
template <class T>
requires requires(const T& x) { x.imag(); }
struct PartOf<T> {
  using Type = std::remove_cvref_t<decltype(std::declval<const T&>().imag())>;
};

}  // namespace detail

/// The number at the bottom of any nesting: `double` for `Var<Dual<double>>`.
template <class T>
using Plain = typename detail::PlainOf<T>::Type;

/// The same, but for a complex number the type of its parts.
template <class T>
using PlainReal = typename detail::PartOf<Plain<T>>::Type;

/// A complex number, in any nesting.
template <class T>
concept Complex = !std::is_same_v<Plain<T>, PlainReal<T>>;

/// A type for which a constant or a function in `double` would lose digits.
template <class T>
concept WiderThanDouble = !std::numeric_limits<PlainReal<T>>::is_exact &&
                          std::numeric_limits<PlainReal<T>>::digits10 > std::numeric_limits<double>::digits10;

}  // namespace wengert::scalar
