// The opcodes that take a few machine instructions, so that loads and stores set their speed.

#include <cstdint>

#include "cpu/isa.h"
#include "cpu/math/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/math/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "cpu/math/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {
namespace {

template <class D, class V>
HWY_INLINE V product_unless_zero(D d, V a, V b) {
  return hn::IfThenZeroElse(hn::Or(a == hn::Zero(d), b == hn::Zero(d)), a * b);
}

#if HWY_TARGET <= HWY_AVX3
// Every backward pass is full of these, and chained masks do it in three instructions.
HWY_INLINE hn::Vec512<float> product_unless_zero(hn::Full512<float>, hn::Vec512<float> a,
                                                 hn::Vec512<float> b) {
  const __m512 zero = _mm512_setzero_ps();
  return {_mm512_maskz_mul_ps(_mm512_mask_cmpneq_ps_mask(_mm512_cmpneq_ps_mask(a.raw, zero), b.raw, zero),
                              a.raw, b.raw)};
}
#endif

template <class D, class V>
HWY_INLINE V shifted_right(D d, V a, V places) {
  const V within = hn::And(places, hn::Set(d, 63));
  return hn::IfThenElseZero(within == places, a >> within);
}

template <Opcode opcode, class D, class V>
HWY_INLINE V compute(D d, V a, V b, V c) {
  using enum Opcode;
  constexpr bool floating = hwy::IsFloat<hn::TFromD<D>>();
  [[maybe_unused]] const V one = hn::Set(d, 1);
  // clang-format off
  if constexpr (opcode == add) return a + b;
  else if constexpr (opcode == subtract) return a - b;
  else if constexpr (opcode == multiply) return a * b;
  else if constexpr (opcode == divide) return a / b;
  else if constexpr (opcode == multiply_add) return hn::MulAdd(a, b, c);
  else if constexpr (opcode == chain) return product_unless_zero(d, a, b);
  else if constexpr (opcode == negative) return hn::Neg(a);
  else if constexpr (opcode == abs) return hn::Abs(a);
  else if constexpr (opcode == copysign) return hn::CopySign(a, b);
  else if constexpr (opcode == minimum && floating) return hn::IfThenElse(hn::IsNaN(a), a, at_most(b, a));
  else if constexpr (opcode == maximum && floating) return hn::IfThenElse(hn::IsNaN(a), a, at_least(b, a));
  else if constexpr (opcode == minimum) return hn::Min(a, b);
  else if constexpr (opcode == maximum) return hn::Max(a, b);
  else if constexpr (opcode == where) return hn::IfThenElse(a == hn::Zero(d), c, b);
  else if constexpr (opcode == shift_right) return shifted_right(d, a, b);
  else if constexpr (opcode == equal) return hn::IfThenElseZero(a == b, one);
  else if constexpr (opcode == not_equal) return hn::IfThenZeroElse(a == b, one);  // Highway's != misses NaN.
  else if constexpr (opcode == less) return hn::IfThenElseZero(a < b, one);
  else if constexpr (opcode == less_equal && floating) return hn::IfThenElseZero(a <= b, one);
  else if constexpr (opcode == less_equal) return hn::IfThenZeroElse(b < a, one);
  // clang-format on
}

/// Operand number `position` of a block function.
template <class T, Opcode opcode, unsigned uniform, int position>
class Operand {
 public:
  HWY_INLINE explicit Operand(const void* data) : data_(static_cast<const T*>(data)) {
    if constexpr (is_uniform) value_ = *data_;
  }

  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, std::size_t i) const {
    if constexpr (is_uniform || position >= arity(opcode)) return hn::Set(d, value_);
    return hn::LoadU(d, data_ + i);
  }

 private:
  static constexpr bool is_uniform = (uniform >> position & 1) != 0;
  const T* data_;
  T value_ = 0;
};

template <class T, Opcode opcode, unsigned uniform>
struct Block {
  T* out;
  Operand<T, opcode, uniform, 0> a;
  Operand<T, opcode, uniform, 1> b;
  Operand<T, opcode, uniform, 2> c;

  template <class D>
  HWY_INLINE void step(D d, std::size_t i) const {
    hn::StoreU(compute<opcode>(d, a.load(d, i), b.load(d, i), c.load(d, i)), d, out + i);
  }

  /// The last `count % (2 * lanes)` elements, from `i` on, in ever narrower vectors. Unlike a masked store,
  /// each of these can be forwarded to the next function's load.
  template <std::size_t lanes>
  HWY_INLINE void finish(std::size_t i, std::size_t count) const {
    if constexpr (lanes > 0) {
      if (count & lanes) step(hn::CappedTag<T, lanes>(), i);
      finish<lanes / 2>(i + (count & lanes), count);
    }
  }
};

template <class T, Opcode opcode, unsigned uniform>
void run_block(void* out, const void* a, const void* b, const void* c, std::size_t count) {
  using Work = Block<T, opcode, uniform>;
  const Work block = {static_cast<T*>(out), decltype(Work::a)(a), decltype(Work::b)(b), decltype(Work::c)(c)};
  const hn::ScalableTag<T> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  // Four vectors a turn hide the loop's own instructions. The baseline is kept small instead.
  constexpr std::size_t unroll = lanes > 1 ? 4 : 1;
  std::size_t i = 0;
  if (count >= lanes) {
    for (; i + unroll * lanes <= count; i += unroll * lanes) {
#pragma GCC unroll 4
      for (std::size_t k = 0; k < unroll; ++k) block.step(d, i + k * lanes);
    }
    for (; i + lanes <= count; i += lanes) block.step(d, i);
    if (i == count) return;
  }
  block.template finish<lanes / 2>(i, count);
}

/// The function for `uniform` if that is one of the `forms`.
template <class T, Opcode opcode, unsigned... forms>
BlockFunction find_among(unsigned uniform) {
  BlockFunction found = nullptr;
  ((found = uniform == forms ? run_block<T, opcode, forms> : found), ...);
  return found;
}

template <class T>
BlockFunction find_for_type(Opcode opcode, unsigned uniform) {
  using enum Opcode;
  switch (opcode) {
    case add: return find_among<T, add, 0, 1, 2>(uniform);
    case subtract: return find_among<T, subtract, 0, 1, 2>(uniform);
    case multiply: return find_among<T, multiply, 0, 1, 2>(uniform);
    case negative: return find_among<T, negative, 0>(uniform);
    case abs: return find_among<T, abs, 0>(uniform);
    case minimum: return find_among<T, minimum, 0, 1, 2>(uniform);
    case maximum: return find_among<T, maximum, 0, 1, 2>(uniform);
    case equal: return find_among<T, equal, 0, 1, 2>(uniform);
    case not_equal: return find_among<T, not_equal, 0, 1, 2>(uniform);
    case less: return find_among<T, less, 0, 1, 2>(uniform);
    case less_equal: return find_among<T, less_equal, 0, 1, 2>(uniform);
    case where: return find_among<T, where, 0, 2, 4, 6>(uniform);
    default: break;
  }
  if constexpr (hwy::IsFloat<T>()) {
    switch (opcode) {
      case divide: return find_among<T, divide, 0, 1, 2>(uniform);
      case multiply_add: return find_among<T, multiply_add, 0, 1, 2, 4, 5, 6>(uniform);
      case chain: return find_among<T, chain, 0, 1, 2>(uniform);
      case copysign: return find_among<T, copysign, 0, 1>(uniform);
      default: return nullptr;
    }
  } else {
    return opcode == shift_right ? find_among<std::uint64_t, shift_right, 0, 2>(uniform) : nullptr;
  }
}

}  // namespace

BlockFunction find_arithmetic(Opcode opcode, DType type, unsigned uniform) {
  if (type == f32) return find_for_type<float>(opcode, uniform);
  return type == f64 ? find_for_type<double>(opcode, uniform) : find_for_type<std::int64_t>(opcode, uniform);
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(find_arithmetic);

BlockFunction find_arithmetic_function(Opcode opcode, DType type, unsigned uniform) {
  return HWY_DYNAMIC_DISPATCH(find_arithmetic)(opcode, type, uniform);
}

}  // namespace wengert::kernels
#endif
