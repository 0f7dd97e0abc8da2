// Floored division of vectors of float or double. It needs a fused multiply-add.

#include "base/portable_math.h"

#if defined(WG_CPU_MATH_DIVISION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WG_CPU_MATH_DIVISION_INL_H
#undef WG_CPU_MATH_DIVISION_INL_H
#else
#define WG_CPU_MATH_DIVISION_INL_H
#endif

#include "cpu/math/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {

template <class D, class V = hn::Vec<D>>
struct FlooredQuotient {
  V value;
  hn::Mask<D> unsure;  ///< Where it is too large to be exact, or an operand is not finite.
};

template <class D, class V>
HWY_INLINE FlooredQuotient<D> floored_quotient(D d, V a, V b) {
  const V guess = hn::Floor(a / b);
  // If the division rounded up to a whole number, the rest has the wrong sign.
  const auto too_high = hn::Xor(hn::NegMulAdd(guess, b, a), hn::And(b, hn::SignBit(d))) < hn::Zero(d);
  return {hn::IfThenElse(too_high, guess - splat(d, 1), guess),
          hn::Not(hn::And(hn::Abs(guess) < splat(d, 0x1p23, 0x1p52), hn::IsFinite(b)))};
}

template <class D, class V>
HWY_INLINE V vector_floor_divide(D d, V a, V b) {
  const auto [quotient, unsure] = floored_quotient(d, a, b);
  return unless_rare(d, unsure, quotient, portable::floor_divide, a, b);
}

template <class D, class V>
HWY_INLINE V vector_remainder(D d, V a, V b) {
  const auto [quotient, unsure] = floored_quotient(d, a, b);
  return unless_rare(d, unsure, hn::CopySign(hn::NegMulAdd(quotient, b, a), b), portable::remainder, a, b);
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
