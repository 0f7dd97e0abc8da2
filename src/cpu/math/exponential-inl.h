// Exponentials and logarithms of vectors of float or double. They hold on every instruction set.

#if defined(WG_CPU_MATH_EXPONENTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WG_CPU_MATH_EXPONENTIAL_INL_H
#undef WG_CPU_MATH_EXPONENTIAL_INL_H
#else
#define WG_CPU_MATH_EXPONENTIAL_INL_H
#endif

#include "cpu/math/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {

/// log(2), with a high part so short that its product with any exponent is exact.
template <class D>
HWY_INLINE Extended<hn::Vec<D>> extended_ln2(D d) {
  return {splat(d, 0x1.62e4p-1, 0x1.62e42fefa2p-1), splat(d, 1.4286068203094173e-06, 7.371002565167799e-13)};
}

/// Limits `x` to where exp(x) has already rounded to 0 or to infinity.
template <class D, class V>
HWY_INLINE V clamp_for_exp(D d, V x) {
  return at_most(at_least(x, splat(d, -105, -746)), splat(d, 89, 710));
}

/// The integer nearest to x / log(2).
template <class D, class V>
HWY_INLINE V count_doublings(D d, V x) {
  return hn::MulAdd(x, splat(d, std::numbers::log2e), rounder(d)) - rounder(d);
}

/// x - n log(2)
template <class D, class V>
HWY_INLINE V remove_doublings(D d, V x, V n) {
  const Extended<V> ln2 = extended_ln2(d);
  return hn::NegMulAdd(n, ln2.low, hn::NegMulAdd(n, ln2.high, x));
}

/// exp(r) for |r| <= log(2) / 2.
template <class D, class V>
HWY_INLINE V exp_near_zero(D d, V r) {
  const V one = splat(d, 1);
  return hn::MulAdd(hn::MulAdd(polynomial(d, r, exp_series), r, one), r, one);
}

template <class D, class V>
HWY_INLINE V vector_exp(D d, V x) {
  x = clamp_for_exp(d, x);
  const V n = count_doublings(d, x);
  return times_power_of_two(d, exp_near_zero(d, remove_doublings(d, x, n)), n);
}

template <class D, class V>
HWY_INLINE V vector_exp2(D d, V x) {
  x = at_most(at_least(x, splat(d, -151, -1076)), splat(d, 128, 1024));
  const V n = (x + rounder(d)) - rounder(d);
  return times_power_of_two(d, exp_near_zero(d, (x - n) * splat(d, std::numbers::ln2)), n);
}

template <class D, class V>
HWY_INLINE V vector_expm1(D d, V x) {
  const V one = splat(d, 1);
  const V limited = at_most(at_least(x, splat(d, -18, -38)), splat(d, 89, 710));  // Below, it rounds to -1.
  const V n = count_doublings(d, limited);
  const V r = remove_doublings(d, limited, n);
  // 2^n exp(r) - 1 = 2^n (expm1(r) + 1 - 2^-n), which overflows only if the result does.
  const V sum =
      hn::MulAdd(r * r, polynomial(d, r, exp_series), r) + (one - times_power_of_two(d, one, hn::Neg(n)));
  return hn::CopySign(times_power_of_two(d, sum, n), x);
}

/// exp(x), to little more than half an ulp and not yet scaled. `x.high` must have been clamped.
template <class D, class V>
HWY_INLINE Scientific<V> exp_of_extended(D d, Extended<V> x) {
  const V one = splat(d, 1);
  const Extended<V> ln2 = extended_ln2(d);
  const V n = count_doublings(d, x.high);
  const V high = hn::NegMulAdd(n, ln2.high, x.high);
  const V low = hn::NegMulAdd(n, ln2.low, x.low);
  const V r = high + low;
  const V head = one + high;
  const V lost = (one - head) + high;
  return {head + hn::MulAdd(r * r, polynomial(d, r, exp_series), low + lost), n};
}

/// log(1 + f) for f in [-1/4, 1/2]. It is 2 atanh(s) with s = f / (2 + f). Writing 2s as f - sf keeps the
/// rounding of s out of the leading term.
template <class D, class V>
HWY_INLINE V log1p_near_zero(D d, V f) {
  const V s = f / (f + splat(d, 2));
  const V z = s * s;
  return hn::NegMulAdd(s, hn::NegMulAdd(z, polynomial(d, z, log_series), f), f);
}

template <class D, class V>
HWY_INLINE V vector_log(D d, V x) {
  const auto [mantissa, exponent] = to_scientific(d, x);
  return hn::MulAdd(exponent, splat(d, std::numbers::ln2), log1p_near_zero(d, mantissa - splat(d, 1)));
}

template <class D, class V>
HWY_INLINE V vector_log2(D d, V x) {
  const auto [mantissa, exponent] = to_scientific(d, x);
  return hn::MulAdd(log1p_near_zero(d, mantissa - splat(d, 1)), splat(d, std::numbers::log2e), exponent);
}

template <class D, class V>
HWY_INLINE V vector_log10(D d, V x) {
  const auto [mantissa, exponent] = to_scientific(d, x);
  // log10(2) comes in two parts, so that powers of ten give whole numbers.
  const V high = splat(d, 0x1.344p-2, 0x1.34413509f4p-2),
          low = splat(d, 4.605038981195214e-06, 8.241712586023572e-13);
  const V rest = log1p_near_zero(d, mantissa - splat(d, 1)) * splat(d, std::numbers::log10e);
  return hn::MulAdd(exponent, high, hn::MulAdd(exponent, low, rest));
}

template <class D, class V>
HWY_INLINE V vector_log1p(D d, V x) {
  const V one = splat(d, 1);
  // Only the exponent is taken from 1 + x, which has lost digits. The mantissa less one comes from x itself.
  const V exponent = to_scientific(d, one + x).exponent;
  const V shift = hn::Zero(d) - exponent;
  const V scaled = times_power_of_two(d, x, shift) + (times_power_of_two(d, one, shift) - one);
  const V f = hn::IfThenElseZero(hn::IsFinite(exponent), scaled);
  return hn::CopySign(hn::MulAdd(exponent, splat(d, std::numbers::ln2), log1p_near_zero(d, f)), x);
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
