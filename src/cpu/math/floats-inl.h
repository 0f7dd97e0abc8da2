// What the vector functions share: constants, polynomials, and access to the exponent.

#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "cpu/isa.h"
#include "cpu/math/coefficients.h"

#if defined(WG_CPU_MATH_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WG_CPU_MATH_FLOATS_INL_H
#undef WG_CPU_MATH_FLOATS_INL_H
#else
#define WG_CPU_MATH_FLOATS_INL_H
#endif

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {

template <class D>
using LaneLimits = std::numeric_limits<hn::TFromD<D>>;

template <class D>
inline constexpr bool has_float_lanes = sizeof(hn::TFromD<D>) == sizeof(float);

template <class D>
HWY_INLINE hn::Vec<D> splat(D d, double value) {
  return hn::Set(d, static_cast<hn::TFromD<D>>(value));
}

template <class D>
HWY_INLINE hn::Vec<D> splat(D d, double for_float, double for_double) {
  return splat(d, has_float_lanes<D> ? for_float : for_double);
}

/// The smaller of the two, or `x` if either is NaN. Only x86 promises that of `Min`.
template <class V>
HWY_INLINE V at_most(V x, V limit) {
  if constexpr (HWY_TARGET <= HWY_AVX2) return hn::Min(limit, x);
  return hn::IfThenElse(limit < x, limit, x);
}

/// The larger of the two, or `x` if either is NaN.
template <class V>
HWY_INLINE V at_least(V x, V limit) {
  if constexpr (HWY_TARGET <= HWY_AVX2) return hn::Max(limit, x);
  return hn::IfThenElse(limit > x, limit, x);
}

/// terms[first] + x terms[first + step] + x^2 terms[first + 2 step] + ...
template <int first, int step, class D, class V, class T, int count>
HWY_INLINE V horner(D d, V x, const T (&terms)[count]) {
  if constexpr (first + step >= count) {
    return hn::Set(d, terms[first]);
  } else {
    return hn::MulAdd(horner<first + step, step>(d, x, terms), x, hn::Set(d, terms[first]));
  }
}

template <class D, class V, class T, int count>
HWY_INLINE V polynomial(D d, V x, const T (&terms)[count]) {
  if constexpr (count < 8) {
    return horner<0, 1>(d, x, terms);
  } else {
    // Even and odd terms make two chains of half the latency. The first two terms, which decide the rounding
    // error, stay out of them.
    const V square = x * x;
    const V rest = hn::MulAdd(horner<3, 2>(d, square, terms), x, horner<2, 2>(d, square, terms));
    return hn::MulAdd(hn::MulAdd(rest, x, hn::Set(d, terms[1])), x, hn::Set(d, terms[0]));
  }
}

template <class D, class V, int float_terms, int double_terms>
HWY_INLINE V polynomial(D d, V x, const Polynomial<float_terms, double_terms>& p) {
  if constexpr (has_float_lanes<D>) {
    return polynomial(d, x, p.floats);
  } else {
    return polynomial(d, x, p.doubles);
  }
}

/// Adding this to a number below 2^22 (2^51 for double) rounds it to an integer, and leaves that integer,
/// plus the exponent's bias, in the low bits of the sum.
template <class D>
HWY_INLINE hn::Vec<D> rounder(D d) {
  return splat(d, 0x1.8p23 + 127, 0x1.8p52 + 1023);
}

/// 2^n, given n + rounder(d). It must be a normal number.
template <class D, class V>
HWY_INLINE V power_of_two(D d, V rounded) {
  return hn::BitCast(
      d, hn::ShiftLeft<LaneLimits<D>::digits - 1>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
}

/// x 2^n, for an integer n within twice the range of exponents. It overflows and underflows as it should.
template <class D, class V>
HWY_INLINE V times_power_of_two(D d, V x, V n) {
  const V half = hn::MulAdd(n, splat(d, 0.5), rounder(d));
  const V rest = n - (half - rounder(d)) + rounder(d);
  return x * power_of_two(d, half) * power_of_two(d, rest);
}

/// mantissa 2^exponent, with the mantissa in [3/4, 3/2).
template <class V>
struct Scientific {
  V mantissa, exponent;
};

/// Where log(x) is not finite, it is what `exponent + log(mantissa)` gives.
template <class D, class V>
HWY_INLINE Scientific<V> to_scientific(D d, V x) {
  using Limits = LaneLimits<D>;
  const hn::RebindToUnsigned<D> bits;
  const V smallest = hn::Set(d, Limits::min());
  V offset = rounder(d);
  if (HWY_UNLIKELY(!hn::AllTrue(d, hn::And(x >= smallest, x < hn::Inf(d))))) {
    const auto subnormal = x < smallest;
    offset = hn::IfThenElse(subnormal, offset + splat(d, 64), offset);
    offset = hn::IfThenElse(x > hn::Zero(d), offset, hn::NaN(d));
    offset = hn::IfThenElse(x == hn::Zero(d), hn::Inf(d), offset);
    offset = hn::IfThenElse(x == hn::Inf(d), hn::Neg(x), offset);
    x = hn::IfThenElse(subnormal, x * splat(d, 0x1p64), x);
  }
  // The carry from this sum raises the exponent just when the mantissa is at least 3/2.
  const auto carry = hn::BitCast(bits, splat(d, 1)) - hn::BitCast(bits, splat(d, 0.75));
  const auto biased = hn::ShiftRight<Limits::digits - 1>(hn::BitCast(bits, x) + carry);
  const auto fraction = hn::BitCast(bits, x) - hn::ShiftLeft<Limits::digits - 1>(biased);
  return {hn::BitCast(d, fraction + hn::BitCast(bits, splat(d, 1))),
          hn::BitCast(d, biased + hn::BitCast(bits, splat(d, 0x1.8p23, 0x1.8p52))) - offset};
}

#if HWY_TARGET <= HWY_AVX3
// AVX-512 has instructions for both. The masked forms spare GCC 12 a false warning of an uninitialised value.
HWY_INLINE hn::Vec512<float> times_power_of_two(hn::Full512<float>, hn::Vec512<float> x,
                                                hn::Vec512<float> n) {
  return {_mm512_maskz_scalef_ps(0xFFFF, x.raw, n.raw)};
}

HWY_INLINE hn::Vec512<double> times_power_of_two(hn::Full512<double>, hn::Vec512<double> x,
                                                 hn::Vec512<double> n) {
  return {_mm512_maskz_scalef_pd(0xFF, x.raw, n.raw)};
}

HWY_INLINE Scientific<hn::Vec512<float>> to_scientific(hn::Full512<float>, hn::Vec512<float> x) {
  const __m512 mantissa = _mm512_maskz_getmant_ps(0xFFFF, x.raw, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
  return {hn::Abs(hn::Vec512<float>{mantissa}),
          {_mm512_maskz_getexp_ps(0xFFFF, x.raw) - _mm512_maskz_getexp_ps(0xFFFF, mantissa)}};
}

HWY_INLINE Scientific<hn::Vec512<double>> to_scientific(hn::Full512<double>, hn::Vec512<double> x) {
  const __m512d mantissa = _mm512_maskz_getmant_pd(0xFF, x.raw, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
  return {hn::Abs(hn::Vec512<double>{mantissa}),
          {_mm512_maskz_getexp_pd(0xFF, x.raw) - _mm512_maskz_getexp_pd(0xFF, mantissa)}};
}
#endif

/// A number held as a sum, to about twice the precision. `low` is far smaller than `high`.
template <class V>
struct Extended {
  V high, low;
};

/// A function of one or two doubles. Naming the type picks that overload of a function from <cmath>.
template <class... Operands>
using ScalarFunction =
    std::conditional_t<sizeof...(Operands) == 1, double (*)(double), double (*)(double, double)>;

template <class D, class V, class... Operands>
[[gnu::cold]] HWY_NOINLINE V recompute_lanes(D d, V chosen, V result, ScalarFunction<Operands...> scalar,
                                             Operands... operands) {
  hn::TFromD<D> lanes[hn::MaxLanes(D())];
  hn::StoreU(result, d, lanes);
  for (std::size_t i = 0; i < hn::Lanes(d); ++i) {
    if (hn::ExtractLane(chosen, i) != 0) lanes[i] = scalar(hn::ExtractLane(operands, i)...);
  }
  return hn::LoadU(d, lanes);
}

/// `result`, but with `scalar(operands...)` in the `rare` lanes.
template <class D, class V, class... Operands>
HWY_INLINE V unless_rare(D d, hn::Mask<D> rare, V result, ScalarFunction<Operands...> scalar,
                         Operands... operands) {
  if (HWY_LIKELY(hn::AllFalse(d, rare))) return result;
  return recompute_lanes<D, V, Operands...>(d, hn::VecFromMask(d, rare), result, scalar, operands...);
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
