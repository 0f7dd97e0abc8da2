#include "cpu/products/channelwise.h"

#include <tuple>

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/products/channelwise.cc"
#include <hwy/foreach_target.h>

#include "cpu/products/registers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE::products {
namespace {

/// Calls `visit(slide, its count of taps as a constant)`.
template <class T>
HWY_INLINE void for_each_slide(std::span<const Slide<T>> slides, const auto& visit) {
  static_assert(most_sliding_taps == 3);
  for (const Slide<T>& slide : slides) {
    if (HWY_LIKELY(slide.taps == 3)) {
      visit(slide, Constant<3>());
    } else {
      slide.taps == 2 ? visit(slide, Constant<2>()) : visit(slide, Constant<1>());
    }
  }
}

/// Calls `visit(pixel, tap, the source under it)`.
template <int Taps, int Advance, class T>
HWY_INLINE void for_each_product(const Slide<T>& slide, Index channel, const auto& used, const auto& visit) {
  WG_UNROLLED for (int column = 0; column < (pixels_in_a_strip - 1) * Advance + Taps; ++column) {
    if (column % Advance >= Taps) continue;
    const Vector<T> source = used.load(slide.columns[column] + channel);
    WG_UNROLLED for (int tap = 0; tap < Taps; ++tap) {
      const int start = column - tap;
      if (start >= 0 && start % Advance == 0 && start / Advance < pixels_in_a_strip)
        visit(start / Advance, tap, source);
    }
  }
}

template <class T, int Advance>
HWY_FLATTEN void filter(const Strip<T>& strip, const T* weights) {
  for_each_vector<T, Tag<T>, has_masks>(strip.channels, [&](Index channel, const auto& used) HWY_ATTR {
    Vector<T> sums[pixels_in_a_strip];
    WG_UNROLLED for (Vector<T>& sum : sums) sum = hn::Zero(Tag<T>());
    for_each_slide(strip.slides, [&](const Slide<T>& slide, auto count) HWY_ATTR {
      constexpr int taps = decltype(count)::value;
      Vector<T> weight[taps];
      WG_UNROLLED for (int tap = 0; tap < taps; ++tap) weight[tap] =
          hn::Load(Tag<T>(), weights + channel + slide.weights[tap]);
      for_each_product<taps, Advance>(slide, channel, used,
                                      [&](int pixel, int tap, Vector<T> source) HWY_ATTR {
                                        sums[pixel] = hn::MulAdd(source, weight[tap], sums[pixel]);
                                      });
    });
    WG_UNROLLED for (int pixel = 0; pixel < pixels_in_a_strip; ++pixel)
        used.store(sums[pixel], strip.pixels[pixel] + channel);
  });
}

template <class T, int Advance>
HWY_FLATTEN void correlate(const Strip<T>& strip, T* sums) {
  for_each_vector<T, Tag<T>, has_masks>(strip.channels, [&](Index channel, const auto& used) HWY_ATTR {
    Vector<T> targets[pixels_in_a_strip];
    WG_UNROLLED for (int pixel = 0; pixel < pixels_in_a_strip; ++pixel) targets[pixel] =
        used.load(strip.pixels[pixel] + channel);
    for_each_slide(strip.slides, [&](const Slide<T>& slide, auto count) HWY_ATTR {
      constexpr int taps = decltype(count)::value;
      Vector<T> partial[taps];
      WG_UNROLLED for (int tap = 0; tap < taps; ++tap) partial[tap] = hn::Zero(Tag<T>());
      for_each_product<taps, Advance>(slide, channel, used,
                                      [&](int pixel, int tap, Vector<T> source) HWY_ATTR {
                                        // A spare pixel's zero would make NaN of an infinite source.
                                        if (pixel < strip.count)
                                          partial[tap] = hn::MulAdd(source, targets[pixel], partial[tap]);
                                      });
      WG_UNROLLED for (int tap = 0; tap < taps; ++tap) {
        T* const sum = sums + channel + slide.weights[tap];
        hn::Store(hn::Add(hn::Load(Tag<T>(), sum), partial[tap]), Tag<T>(), sum);
      }
    });
  });
}

template <class T, int Advance>
constexpr ChannelwiseRoutines<T> table = {filter<T, Advance>, correlate<T, Advance>};

}  // namespace
}  // namespace wengert::kernels::HWY_NAMESPACE::products

namespace wengert::kernels::HWY_NAMESPACE {
std::tuple<ChannelwiseRoutines<float>, ChannelwiseRoutines<double>> both_channelwise_routines(int advance) {
  if (advance == 1) return {products::table<float, 1>, products::table<double, 1>};
  return {products::table<float, 2>, products::table<double, 2>};
}
}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(both_channelwise_routines);

template <class T>
ChannelwiseRoutines<T> channelwise_routines(int advance) {
  return std::get<ChannelwiseRoutines<T>>(HWY_DYNAMIC_DISPATCH(both_channelwise_routines)(advance));
}
template ChannelwiseRoutines<float> channelwise_routines(int);
template ChannelwiseRoutines<double> channelwise_routines(int);

}  // namespace wengert::kernels
#endif
