// Vectors, and rows whose length is no multiple of their width. Included once for each instruction set.
#if defined(WG_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WG_CPU_LANES_INL_H
#undef WG_CPU_LANES_INL_H
#else
#define WG_CPU_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

// An array of vectors lives in registers only if every loop over it is unrolled.
#define WG_UNROLLED _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr std::int64_t width = hn::MaxLanes(Tag<T>());

/// Passes a count to a lambda that needs it at compile time.
template <int value>
using Constant = std::integral_constant<int, value>;

inline constexpr bool has_masked_moves = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

/// Loads and stores whole vectors.
template <class T, class D = Tag<T>>
struct AllLanes {
  HWY_INLINE hn::Vec<D> load(const T* from) const { return hn::LoadU(D(), from); }
  HWY_INLINE hn::Vec<D> load_or(hn::Vec<D> /*rest*/, const T* from) const { return load(from); }
  HWY_INLINE hn::Vec<D> or_zero(hn::Vec<D> vector) const { return vector; }
  HWY_INLINE void store(hn::Vec<D> vector, T* to) const { hn::StoreU(vector, D(), to); }

  /// As many lanes of another type.
  template <class Other>
  HWY_INLINE auto as() const {
    return AllLanes<Other, hn::Rebind<Other, D>>();
  }
};

/// Loads and stores the first lanes of vectors, and touches no memory beyond them. The others load as zero.
/// Unless `masked`, they go one by one. Where a vector has a single lane, that one must be wanted.
template <class T, class D = Tag<T>, bool masked = has_masked_moves>
struct FirstLanes {
  static constexpr int capacity = hn::MaxLanes(D());

  // The narrow type spares FirstN a check.
  HWY_INLINE explicit FirstLanes(std::int64_t count)
      : count(count), mask(hn::FirstN(D(), static_cast<std::uint8_t>(count))) {}

  HWY_INLINE bool all() const { return capacity == 1 || count == capacity; }

  HWY_INLINE hn::Vec<D> load(const T* from) const {
    if constexpr (masked) return hn::MaskedLoad(mask, D(), from);
    if (HWY_LIKELY(all())) return hn::LoadU(D(), from);
    HWY_ALIGN T padded[capacity];
    for (int lane = 0; lane < capacity; ++lane) padded[lane] = lane < count ? from[lane] : 0;
    return hn::Load(D(), padded);
  }

  /// Without masks, a whole load is far quicker, and safe while it stays below `end`.
  HWY_INLINE hn::Vec<D> load(const T* from, const T* end) const {
    if (masked || capacity == 1 || HWY_UNLIKELY(end - from < capacity)) return load(from);
    return or_zero(hn::LoadU(D(), from));
  }

  HWY_INLINE void store(hn::Vec<D> vector, T* to) const {
    if constexpr (masked) return hn::BlendedStore(vector, mask, D(), to);
    if (HWY_LIKELY(all())) return hn::StoreU(vector, D(), to);
    HWY_ALIGN T padded[capacity];
    hn::Store(vector, D(), padded);
    // Written as a loop up to `count`, this would become a call to memcpy, and spill every register.
    for (int lane = 0; lane < capacity; ++lane) {
      if (lane < count) to[lane] = padded[lane];
    }
  }

  HWY_INLINE hn::Vec<D> or_zero(hn::Vec<D> vector) const { return hn::IfThenElseZero(mask, vector); }
  HWY_INLINE hn::Vec<D> load_or(hn::Vec<D> rest, const T* from) const {
    return hn::IfThenElse(mask, load(from), rest);
  }

  template <class Other>
  HWY_INLINE auto as() const {
    return FirstLanes<Other, hn::Rebind<Other, D>, masked>(count);
  }

  std::int64_t count;
  hn::Mask<D> mask;
};

/// Calls `visit(start, lanes)` for each vector of a row of `count`, with AllLanes or, at the end, FirstLanes.
template <class T, class D = Tag<T>, bool masked = has_masked_moves, class Visit>
HWY_INLINE void for_each_vector(std::int64_t count, const Visit& visit) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  std::int64_t start = 0;
  for (; start + lanes <= count; start += lanes) visit(start, AllLanes<T, D>());
  if constexpr (lanes > 1) {
    if (start < count) visit(start, FirstLanes<T, D, masked>(count - start));
  }
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
