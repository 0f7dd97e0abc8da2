// Included once for each instruction set.
#if defined(WG_CPU_POOLING_TAPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WG_CPU_POOLING_TAPS_INL_H
#undef WG_CPU_POOLING_TAPS_INL_H
#else
#define WG_CPU_POOLING_TAPS_INL_H
#endif

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {

/// Taps are i32 in memory. In registers they are as wide as the pixels, so that the two can share a mask.
template <class D>
struct Taps {
  static constexpr bool widened = sizeof(hn::TFromD<D>) > sizeof(std::int32_t);
  using Stored = hn::Rebind<std::int32_t, D>;
  using Held = std::conditional_t<widened, D, Stored>;
  using V = hn::Vec<Held>;

  static HWY_INLINE V all(std::int64_t tap) { return hn::Set(Held(), static_cast<hn::TFromD<Held>>(tap)); }
  static HWY_INLINE hn::Mask<D> equal(V a, V b) { return hn::RebindMask(D(), hn::Eq(a, b)); }

  template <class Lanes>
  static HWY_INLINE V load(const std::int32_t* from, Lanes lanes) {
    const auto stored = lanes.template as<std::int32_t>().load(from);
    if constexpr (widened) {
      return hn::PromoteTo(D(), stored);
    } else {
      return stored;
    }
  }

  template <class Lanes>
  static HWY_INLINE void store(V taps, std::int32_t* to, Lanes lanes) {
    if constexpr (widened) {
      lanes.template as<std::int32_t>().store(hn::DemoteTo(Stored(), taps), to);
    } else {
      lanes.template as<std::int32_t>().store(taps, to);
    }
  }
};

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
