#include "cpu/loop/conversions.h"

#include <limits>

#include "base/element.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/loop/conversions.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {
namespace {

template <class T>
constexpr bool is_half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// The compiler vectorises integers where it would not a bool or a struct.
template <class T>
using Stored = std::conditional_t<is_half<T>, std::uint16_t,
                                  std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>>;

template <class T>
HWY_INLINE std::int64_t saturated(T value) {
  using Limits = std::numeric_limits<std::int64_t>;
  constexpr T bound = 0x1p63;
  const auto inside = static_cast<std::int64_t>(std::fabs(value) < bound ? value : 0);
  return value >= bound ? Limits::max() : value <= -bound ? Limits::min() : inside;
}

template <class From, class To>
HWY_INLINE Stored<To> converted(Stored<From> value) {
  if constexpr (is_half<From>) {
    return converted<float, To>(static_cast<float>(std::bit_cast<From>(value)));
  } else if constexpr (is_half<To>) {
    return To(static_cast<float>(value)).bits;
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return static_cast<To>(saturated(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void convert(void* HWY_RESTRICT out, const void* HWY_RESTRICT in, const void* /*b*/, const void* /*c*/,
             std::size_t count) {
  auto* to = static_cast<Stored<To>*>(out);
  const auto* from = static_cast<const Stored<From>*>(in);
  // At -O2, GCC vectorises only loops that leave no remainder. This is one vector of the narrower type.
  constexpr std::size_t group = HWY_MAX_BYTES / HWY_MIN(sizeof(From), sizeof(To));
  for (; count >= group; count -= group, to += group, from += group) {
    for (std::size_t i = 0; i < group; ++i) to[i] = converted<From, To>(from[i]);
  }
  for (std::size_t i = 0; i < count; ++i) to[i] = converted<From, To>(from[i]);
}

#if HWY_TARGET <= HWY_AVX2 || HWY_TARGET == HWY_NEON
// These processors convert f16 themselves. Elsewhere Highway's conversion mishandles infinities.
template <class From, class To>
void convert_natively(void* out, const void* in, const void* /*b*/, const void* /*c*/, std::size_t count) {
  const Tag<float> wide;
  const hn::Rebind<hwy::float16_t, Tag<float>> narrow;
  const hn::Rebind<std::uint16_t, Tag<float>> bits;
  auto* to = static_cast<Stored<To>*>(out);
  const auto* from = static_cast<const Stored<From>*>(in);
  for (; count >= width<float>; count -= width<float>, to += width<float>, from += width<float>) {
    if constexpr (is_half<From>) {
      hn::StoreU(hn::PromoteTo(wide, hn::BitCast(narrow, hn::LoadU(bits, from))), wide, to);
    } else {
      hn::StoreU(hn::BitCast(bits, hn::DemoteTo(narrow, hn::LoadU(wide, from))), bits, to);
    }
  }
  for (std::size_t i = 0; i < count; ++i) to[i] = converted<From, To>(from[i]);
}
#endif

template <class T>
constexpr bool is_computed = std::is_floating_point_v<T> || std::is_same_v<T, std::int64_t>;
template <class T>
constexpr bool is_real = std::is_arithmetic_v<T> || is_half<T>;

}  // namespace

BlockFunction choose_conversion(DType from, DType to) {
#if HWY_TARGET <= HWY_AVX2 || HWY_TARGET == HWY_NEON
  if (from == f16 && to == f32) return convert_natively<Float16, float>;
  if (from == f32 && to == f16) return convert_natively<float, Float16>;
#endif
  return visit_element_type(from, [to]<class From>(From) {
    return visit_element_type(to, []<class To>(To) -> BlockFunction {
      if constexpr (is_real<From> && is_real<To> && (is_computed<From> || is_computed<To>)) {
        return convert<From, To>;
      }
      return nullptr;
    });
  });
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(choose_conversion);

BlockFunction find_conversion(DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(choose_conversion)(from, to);
}

}  // namespace wengert::kernels
#endif
