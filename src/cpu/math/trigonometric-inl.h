// Circular functions of vectors of float or double, and their inverses. They need a fused multiply-add.

#if defined(WG_CPU_MATH_TRIGONOMETRIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WG_CPU_MATH_TRIGONOMETRIC_INL_H
#undef WG_CPU_MATH_TRIGONOMETRIC_INL_H
#else
#define WG_CPU_MATH_TRIGONOMETRIC_INL_H
#endif

#include "cpu/math/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {

/// An angle as a whole number of quarter turns and a rest of at most about pi/4.
template <class D, class V = hn::Vec<D>>
struct ReducedAngle {
  V sin, cos;                                 ///< Of the rest.
  hn::Vec<hn::RebindToUnsigned<D>> quarters;  ///< Only the last two bits count.
  hn::Mask<D> too_large;                      ///< Where three words of pi are not enough.
};

/// `angle` must not be negative.
template <class D, class V>
HWY_INLINE ReducedAngle<D> reduce_angle(D d, V angle) {
  const V shift = splat(d, 0x1.8p23, 0x1.8p52);
  const V rounded = hn::MulAdd(angle, splat(d, 2 * std::numbers::inv_pi), shift);
  const V n = rounded - shift;
  V r = hn::NegMulAdd(n, splat(d, std::numbers::pi / 2), angle);
  r = hn::NegMulAdd(n, splat(d, -0x1.777a5cp-25, 0x1.1a62633145c07p-54), r);
  r = hn::NegMulAdd(n, splat(d, -0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110), r);
  const V z = r * r;
  return {hn::MulAdd(r * z, polynomial(d, z, sin_series), r),
          hn::MulAdd(z, polynomial(d, z, cos_series), splat(d, 1)),
          hn::BitCast(hn::RebindToUnsigned<D>(), rounded), angle > splat(d, 0x1p17, 0x1p40)};
}

template <class D>
HWY_INLINE hn::Mask<D> has_odd_quarters(D d, const ReducedAngle<D>& angle) {
  return hn::RebindMask(d, hn::TestBit(angle.quarters, hn::Set(hn::RebindToUnsigned<D>(), 1)));
}

template <class D>
HWY_INLINE hn::Vec<D> sine_of(D d, const ReducedAngle<D>& angle) {
  const auto half_turn = hn::BitCast(d, hn::ShiftLeft<8 * sizeof(hn::TFromD<D>) - 2>(angle.quarters));
  return hn::Xor(hn::IfThenElse(has_odd_quarters(d, angle), angle.cos, angle.sin),
                 hn::And(half_turn, hn::SignBit(d)));
}

template <class D, class V>
HWY_INLINE V vector_sin(D d, V x) {
  const auto angle = reduce_angle(d, hn::Abs(x));
  return unless_rare(d, angle.too_large, hn::Xor(sine_of(d, angle), hn::And(x, hn::SignBit(d))), std::sin, x);
}

template <class D, class V>
HWY_INLINE V vector_cos(D d, V x) {
  auto angle = reduce_angle(d, hn::Abs(x));
  angle.quarters += hn::Set(hn::RebindToUnsigned<D>(), 1);
  return unless_rare(d, angle.too_large, sine_of(d, angle), std::cos, x);
}

template <class D, class V>
HWY_INLINE V vector_tan(D d, V x) {
  const auto angle = reduce_angle(d, hn::Abs(x));
  const auto odd = has_odd_quarters(d, angle);
  const V ratio =
      hn::IfThenElse(odd, hn::Neg(angle.cos), angle.sin) / hn::IfThenElse(odd, angle.sin, angle.cos);
  return unless_rare(d, angle.too_large, hn::Xor(ratio, hn::And(x, hn::SignBit(d))), std::tan, x);
}

/// asin(a) for a in [0, 1/2], and acos(a) / 2 = asin(sqrt((1 - a) / 2)) where a is `large`.
template <class D, class V>
HWY_INLINE V folded_asin(D d, V a, hn::Mask<D> large) {
  const V half = splat(d, 0.5);
  const V z = hn::IfThenElse(large, hn::NegMulAdd(a, half, half), a * a);
  const V s = hn::IfThenElse(large, hn::Sqrt(z), a);
  return hn::MulAdd(s * z, polynomial(d, z, asin_series), s);
}

template <class D, class V>
HWY_INLINE V vector_asin(D d, V x) {
  const auto large = hn::Abs(x) > splat(d, 0.5);
  const V angle = folded_asin(d, hn::Abs(x), large);
  return hn::CopySign(hn::IfThenElse(large, splat(d, std::numbers::pi / 2) - (angle + angle), angle), x);
}

template <class D, class V>
HWY_INLINE V vector_acos(D d, V x) {
  const auto large = hn::Abs(x) > splat(d, 0.5);
  const V angle = hn::CopySign(folded_asin(d, hn::Abs(x), large), x);
  const V from_end = hn::IfThenElseZero(x < hn::Zero(d), splat(d, std::numbers::pi)) + (angle + angle);
  return hn::IfThenElse(large, from_end, splat(d, std::numbers::pi / 2) - angle);
}

template <class D, class V>
HWY_INLINE V vector_atan2(D d, V y, V x) {
  const V across = hn::Abs(x), up = hn::Abs(y);
  const auto steep = up > across;
  const V ratio = hn::IfThenElse(steep, across, up) / hn::IfThenElse(steep, up, across);
  const V t =
      hn::IfThenElse(up == across, hn::IfThenElseZero(up > hn::Zero(d), splat(d, 1)), ratio);  // 0/0, inf/inf
  const V z = t * t;
  V angle = hn::MulAdd(t * z, polynomial(d, z, atan_series), t);
  angle = hn::IfThenElse(steep, splat(d, std::numbers::pi / 2) - angle, angle);
  const auto leftward = hn::CopySignToAbs(splat(d, 1), x) < hn::Zero(d);  // -0 too.
  return hn::CopySign(hn::IfThenElse(leftward, splat(d, std::numbers::pi) - angle, angle), y);
}

template <class D, class V>
HWY_INLINE V vector_atan(D d, V x) {
  return vector_atan2(d, x, splat(d, 1));
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
