// A function for each opcode of compiler/opcode.h.

#include "portable_math.h"

namespace op {

namespace portable = wengert::portable;

// clang-format off
template <class T> WG_DEVICE T add(T a, T b) { return a + b; }
template <class T> WG_DEVICE T subtract(T a, T b) { return a - b; }
template <class T> WG_DEVICE T multiply(T a, T b) { return a * b; }
template <class T> WG_DEVICE T divide(T a, T b) { return a / b; }
template <class T> WG_DEVICE T negative(T a) { return -a; }
template <class T> WG_DEVICE T minimum(T a, T b) { return a < b || a != a ? a : b; }
template <class T> WG_DEVICE T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> WG_DEVICE T equal(T a, T b) { return a == b; }
template <class T> WG_DEVICE T not_equal(T a, T b) { return a != b; }
template <class T> WG_DEVICE T less(T a, T b) { return a < b; }
template <class T> WG_DEVICE T less_equal(T a, T b) { return a <= b; }
template <class T> WG_DEVICE T where(T a, T b, T c) { return a != 0 ? b : c; }
template <class T> WG_DEVICE T chain(T a, T b) { return a == 0 || b == 0 ? T(0) : a * b; }
template <class T> WG_DEVICE T floor_divide(T a, T b) { return portable::floor_divide(a, b); }
template <class T> WG_DEVICE T remainder(T a, T b) { return portable::remainder(a, b); }
template <class T> WG_DEVICE T polygamma(T order, T x) { return portable::polygamma(order, x); }
// clang-format on

// Unsigned arithmetic is the kind that wraps around.
WG_DEVICE i64 add(i64 a, i64 b) { return u64(a) + u64(b); }
WG_DEVICE i64 subtract(i64 a, i64 b) { return u64(a) - u64(b); }
WG_DEVICE i64 multiply(i64 a, i64 b) { return u64(a) * u64(b); }
WG_DEVICE i64 negative(i64 a) { return 0 - u64(a); }
WG_DEVICE i64 abs(i64 a) { return a < 0 ? negative(a) : a; }
WG_DEVICE i64 floor_divide(i64 a, i64 b) { return portable::integer_floor_divide(a, b); }
WG_DEVICE i64 remainder(i64 a, i64 b) { return portable::integer_remainder(a, b); }
WG_DEVICE i64 pow(i64 a, i64 b) { return portable::integer_pow(a, b); }
WG_DEVICE i64 shift_right(i64 a, i64 places) { return u64(places) < 64 ? u64(a) >> places : 0; }
WG_DEVICE i64 random_bits(i64 key, i64 counter) { return portable::random_bits(key, counter); }

// clang-format off
#define WG_LIBM_AS(name, function)                                                     \
  template <class... Rest> WG_DEVICE f32 name(f32 a, Rest... rest) { return ::function##f(a, rest...); } \
  template <class... Rest> WG_DEVICE f64 name(f64 a, Rest... rest) { return ::function(a, rest...); }
#define WG_LIBM(name) WG_LIBM_AS(name, name)

WG_LIBM_AS(abs, fabs) WG_LIBM_AS(multiply_add, fma) WG_LIBM_AS(round, rint)
WG_LIBM(pow) WG_LIBM(copysign) WG_LIBM(floor) WG_LIBM(ceil) WG_LIBM(trunc)
WG_LIBM(sqrt) WG_LIBM(cbrt) WG_LIBM(hypot)
WG_LIBM(exp) WG_LIBM(exp2) WG_LIBM(expm1) WG_LIBM(log) WG_LIBM(log2) WG_LIBM(log10) WG_LIBM(log1p)
WG_LIBM(sin) WG_LIBM(cos) WG_LIBM(tan) WG_LIBM(asin) WG_LIBM(acos) WG_LIBM(atan) WG_LIBM(atan2)
WG_LIBM(sinh) WG_LIBM(cosh) WG_LIBM(tanh) WG_LIBM(asinh) WG_LIBM(acosh) WG_LIBM(atanh)
WG_LIBM(erf) WG_LIBM(erfc) WG_LIBM(lgamma)

}  // namespace op
