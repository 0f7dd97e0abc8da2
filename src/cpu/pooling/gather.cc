// From channels-last images to their windows, with the channels in the vector lanes.

#include <vector>

#include "cpu/isa.h"
#include "cpu/pooling/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pooling/gather.cc"
#include <hwy/foreach_target.h>

#include "cpu/pooling/taps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {
namespace {

// Reduces each window to one pixel.
template <class D, Pooling pooling>
class Gatherer final : public PoolingKernel {
  using T = hn::TFromD<D>;
  static constexpr std::int64_t lane_count = hn::MaxLanes(D());

 public:
  Gatherer(const Window& window, const Request& request)
      : PoolingKernel(window, request), image_rows_(request.inputs[0].shape[0] * down_.image) {
    for (std::int64_t y = 0; y < down_.positions; ++y) tap_rows_.push_back(down_.taps_inside(y));
    for (std::int64_t x = 0; x < across_.positions; ++x) {
      const Range taps = across_.taps_inside(x);
      if (x == 0 || taps.begin != stretches_.back().taps.begin || taps.end != stretches_.back().taps.end) {
        stretches_.push_back({{x, x}, taps});
      }
      ++stretches_.back().windows.end;
    }
  }

  HWY_FLATTEN void run(const Task& task) const override {
    const Range rows = rows_of(task);
    std::int64_t image = rows.begin / down_.positions, y = rows.begin % down_.positions;
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const Range tap_rows = tap_rows_[y];
      const std::int64_t top = image * down_.image + down_.pixel(y, tap_rows.begin);
      const std::int64_t bottom = image * down_.image + down_.pixel(y, tap_rows.end - 1);
      // Fewer channels than lanes still take whole vectors, which are quicker than masked ones, if there is
      // room after the row. The spare lanes spill onto results that this part writes later.
      const std::int64_t room =
          std::min((image_rows_ - bottom - 1) * across_.image, (rows.end - row - 1) * across_.positions) *
          channels_;
      const std::int64_t span = room >= lane_count ? std::max(channels_, lane_count) : channels_;
      for (const Stretch& stretch : stretches_) {
        const std::int64_t x = stretch.windows.begin;
        const std::int64_t from = top * across_.image + across_.pixel(x, stretch.taps.begin);
        pool(task, from * channels_, (row * across_.positions + x) * channels_, stretch, tap_rows, span);
      }
      if (++y == down_.positions) y = 0, ++image;
    }
  }

 private:
  // Neighbouring windows that have the same columns of taps inside the image.
  struct Stretch {
    Range windows, taps;
  };

  struct State {
    // GCC gives an implicit constructor no instruction set, so it could not call those of NEON's vectors.
    HWY_INLINE State() {}
    HWY_INLINE State(hn::Vec<D> value, typename Taps<D>::V tap) : value(value), tap(tap) {}

    hn::Vec<D> value;
    typename Taps<D>::V tap;
  };

  static HWY_INLINE void include(State& state, hn::Vec<D> pixel, typename Taps<D>::V tap) {
    if constexpr (pooling == Pooling::maximum) {
      const auto wins = hn::AndNot(hn::Le(pixel, state.value), hn::Eq(state.value, state.value));
      state.value = hn::IfThenElse(wins, pixel, state.value);
      state.tap = hn::IfThenElse(hn::RebindMask(typename Taps<D>::Held(), wins), tap, state.tap);
    } else if constexpr (pooling == Pooling::at_tap) {
      state.value = hn::IfThenElse(Taps<D>::equal(state.tap, tap), pixel, state.value);
    } else {
      state.value = hn::Add(state.value, pixel);
    }
  }

  // Pools one row's `stretch`, whose first pixel is at offset `from` and whose first result is at `to`.
  // `span` elements are read at each pixel.
  HWY_INLINE void pool(const Task& task, std::int64_t from, std::int64_t to, const Stretch& stretch,
                       Range tap_rows, std::int64_t span) const {
    std::int64_t windows = stretch.windows.end - stretch.windows.begin;
    const T* const images = task.operand<T>(0);
    T* const pooled = task.operand<T>(pooling == Pooling::at_tap ? 2 : 1);
    auto* const taps =
        pooling == Pooling::sum ? nullptr : task.operand<std::int32_t>(pooling == Pooling::at_tap ? 1 : 2);
    const std::int64_t channels = channels_, window_step = across_.stride * channels;
    const std::int64_t column_step = across_.dilation * channels;
    const std::int64_t row_step = down_.dilation * across_.image * channels;
    const std::int64_t height = tap_rows.end - tap_rows.begin, length = stretch.taps.end - stretch.taps.begin;
    if (height <= 0 || length <= 0) return void(std::fill_n(pooled + to, windows * channels, T{0}));
    const auto first_tap = Taps<D>::all(tap_rows.begin * across_.size + stretch.taps.begin);
    const auto taps_skipped = Taps<D>::all(across_.size - length);

    // Pools the next `count` windows. Several at once share the loops over their taps.
    const auto pool_next = [&]<int count>(Constant<count>, std::int64_t rows, std::int64_t columns,
                                          std::int64_t channel, auto lanes) HWY_ATTR {
      const T* const corner = images + from + channel;
      const std::int64_t out = to + channel;
      State states[count];
      WG_UNROLLED for (int i = 0; i < count; ++i) {
        states[i] = {lanes.load(corner + i * window_step), first_tap};
        if (pooling == Pooling::at_tap) states[i].tap = Taps<D>::load(taps + out + i * channels, lanes);
      }
      auto tap = first_tap;
#pragma GCC unroll 2
      for (std::int64_t r = 0; r < rows; ++r, tap = hn::Add(tap, taps_skipped)) {
        for (std::int64_t c = r == 0 ? 1 : 0; c < columns; ++c) {
          const T* const pixels = corner + r * row_step + c * column_step;
          tap = hn::Add(tap, Taps<D>::all(1));
          WG_UNROLLED for (int i = 0; i < count; ++i)
              include(states[i], lanes.load(pixels + i * window_step), tap);
        }
      }
      WG_UNROLLED for (int i = 0; i < count; ++i) {
        lanes.store(states[i].value, pooled + out + i * channels);
        if (pooling == Pooling::maximum) Taps<D>::store(states[i].tap, taps + out + i * channels, lanes);
      }
    };
    const auto pool_in_groups = [&](auto count, std::int64_t rows, std::int64_t columns) HWY_ATTR {
      for (; windows >= count; windows -= count, from += count * window_step, to += count * channels) {
        for_each_vector<T, D>(span, [&](std::int64_t channel, auto lanes)
                                        HWY_ATTR { pool_next(count, rows, columns, channel, lanes); });
      }
    };
    // The commonest window is so small that loops over its taps would cost as much as the taps.
    if (height == 2 && length == 2) return pool_in_groups(Constant<1>(), 2, 2);
    pool_in_groups(Constant<4>(), height, length);
    pool_in_groups(Constant<1>(), height, length);
  }

  std::int64_t image_rows_;  // Of all images together.
  std::vector<Range> tap_rows_;
  std::vector<Stretch> stretches_;
};

template <Pooling pooling>
std::unique_ptr<Kernel> make(const Window& window, const Request& request) {
  const Layout& output = request.outputs[0];
  if (output.dtype == f64) return std::make_unique<Gatherer<Tag<double>, pooling>>(window, request);
  // Shorter vectors cross fewer cache lines.
  if (output.shape[1] <= 8)
    return std::make_unique<Gatherer<hn::CappedTag<float, 8>, pooling>>(window, request);
  return std::make_unique<Gatherer<Tag<float>, pooling>>(window, request);
}

}  // namespace

std::unique_ptr<Kernel> make_gatherer(const Window& window, const Request& request) {
  if (request.outputs.size() == 2) return make<Pooling::maximum>(window, request);
  if (request.inputs.size() == 2) return make<Pooling::at_tap>(window, request);
  return make<Pooling::sum>(window, request);
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(make_gatherer);

std::unique_ptr<Kernel> make_kernel(const prim::MaxPool& pool, const Request& request) {
  return HWY_DYNAMIC_DISPATCH(make_gatherer)(pool.window, request);
}

std::unique_ptr<Kernel> make_kernel(const prim::WindowGather& gather, const Request& request) {
  return HWY_DYNAMIC_DISPATCH(make_gatherer)(gather.window, request);
}

}  // namespace wengert::kernels
#endif
