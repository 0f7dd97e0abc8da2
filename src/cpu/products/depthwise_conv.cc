// Convolution with one input channel to a group. It does so little arithmetic that a padded copy of the
// images would double its time, so the padding is instead one pixel of zeros that is pointed to.

#include <numeric>

#include "cpu/products/channelwise.h"
#include "cpu/products/conv.h"
#include "cpu/products/product_kernel.h"

namespace wengert::kernels {
namespace {

using Role = prim::Conv::Role;

struct Tap {
  Index source, index;
};

/// The window along the height or the width, as it leads from a source to a target: from the input to the
/// output, or for the input's face, backwards.
class Side {
 public:
  Side(const ConvShape& shape, Index Size2d::*side)
      : size(shape.window.size.*side),
        sources((shape.result == Role::input ? shape.positions : shape.window.image).*side),
        targets((shape.result == Role::input ? shape.window.image : shape.positions).*side),
        period(shape.result == Role::input ? shape.window.stride.*side : 1),
        stride(shape.window.stride.*side / period),
        backwards_(shape.result == Role::input),
        padding_(shape.window.padding.*side),
        dilation_(shape.window.dilation.*side) {}

  /// By ascending source. Some may lie outside.
  std::vector<Tap> taps_of(Index target) const {
    std::vector<Tap> taps;
    for (Index tap = 0; tap < size; ++tap) {
      const Index shift = tap * dilation_ - padding_,
                  reached = target * stride + (backwards_ ? -shift : shift);
      if (reached % period == 0) taps.push_back({reached / period, tap});
    }
    if (backwards_) std::ranges::reverse(taps);
    return taps;
  }
  int advance() const { return stride == largest_advance ? largest_advance : 1; }
  bool is_inside(Index source) const { return source >= 0 && source < sources; }

  const Index size, sources, targets;
  /// Targets a `period` apart use the same taps, on sources a `stride` apart.
  const Index period, stride;

 private:
  const bool backwards_;
  const Index padding_, dilation_;
};

/// A Strip under one row of the window, as offsets into rows of the source and the target.
struct StripPlan {
  static constexpr Index outside = -1;

  struct Taps {
    std::vector<Index> indices, columns;
  };

  StripPlan(const Side& side, Index first, Index channels) {
    for (Index i = 0, pixel = first; i < pixels_in_a_strip; ++i, pixel += side.period)
      pixels[i] = pixel < side.targets ? pixel * channels : outside;
    const Index step = side.stride / side.advance();
    const std::vector<Tap> taps = side.taps_of(first);
    for (std::size_t next = 0; next < taps.size();) {
      Taps& slide = slides.emplace_back();
      const Index start = taps[next].source;
      Index count = 0;
      for (; next < taps.size() && count < most_sliding_taps && taps[next].source == start + count * step;
           ++count)
        slide.indices.push_back(taps[next++].index);
      for (Index i = 0, source = start; i < (pixels_in_a_strip - 1) * side.advance() + count;
           ++i, source += step)
        slide.columns.push_back(side.is_inside(source) ? source * channels : outside);
    }
  }

  Index pixels[pixels_in_a_strip];
  std::vector<Taps> slides;
};

/// The parts share out the rows of all images. Weights and their sums are held as [tap, channel], in whole
/// vectors, since a load cannot take its data straight from a masked store.
template <class T>
class DepthwiseConv final : public ProductKernel<T> {
  using Base = ProductKernel<T>;
  using Base::movers_, Base::parts, Base::reserve;

 public:
  DepthwiseConv(const ConvShape& shape, int threads)
      : result_(shape.result),
        channels_(shape.out),
        pitch_(round_up(channels_, this->multipliers_.lanes)),
        taps_(shape.taps()),
        down_(shape, &Size2d::height),
        across_(shape, &Size2d::width),
        rows_(shape.batch * down_.targets),
        routines_(channelwise_routines<T>(across_.advance())) {
    for (Index start = 0; start < across_.targets; start += across_.period * pixels_in_a_strip) {
      for (Index first = start; first < std::min(start + across_.period, across_.targets); ++first)
        strips_.emplace_back(across_, first, channels_);
    }
    for (Index row = 0; row < down_.targets; ++row) {
      std::erase_if(row_taps_.emplace_back(down_.taps_of(row)),
                    [&](Tap tap) { return !down_.is_inside(tap.source); });
    }
    const double cycles = (0.6 * taps_ + 4) * shape.batch * shape.positions.height * shape.positions.width *
                          ceil_div(channels_, this->multipliers_.lanes);
    const bool summing = result_ == Role::weight;
    parts = {parts_for_cycles(
        cycles, rows_, summing ? this->most_summing_parts(cycles, taps_ * channels_, threads) : threads)};
    weights_ = reserve((summing ? 2 : 1) * taps_ * pitch_, parts[0]);
    spare_pixels_ = reserve(2 * channels_, parts[0]);
    slides_ = reserve(taps_ * sizeof(Slide<T>) / sizeof(T), parts[0]);
    if (summing) this->add_up_afterwards(taps_ * channels_, threads);
  }

  void run(const Task& task) const override {
    if (task.phase == 1) return this->add_up(task);
    result_ == Role::weight ? correlate(task) : filter(task);
  }

 private:
  /// Goes down a band of rows a few strips at a time, so that the source under the window stays in L1.
  void for_each_strip(const Task& task, const T* source, T* target, const auto& visit) const {
    constexpr Index band = 16;  // Enough to repay the rows that it shares with the next.
    const Index strip_size = pixels_in_a_strip * channels_ * (down_.size * across_.stride + 1);
    const std::size_t at_once = std::max<Index>(this->l1 / 2 / strip_size, 1) * across_.period;
    std::fill_n(spare_pixels_.in(task, task.part), 2 * channels_, T{0});
    const Range mine = share(rows_, task.part, parts[0]);
    for (Index top = mine.begin; top < mine.end; top += band) {
      for (std::size_t first = 0; first < strips_.size(); first += at_once) {
        for (Index row = top; row < std::min(top + band, mine.end); ++row) {
          for (const StripPlan& plan :
               std::span(strips_).subspan(first, std::min(at_once, strips_.size() - first))) {
            if (result_ == Role::weight) this->prefetch(source, source_ahead(row, &plan - strips_.data()));
            visit(strip_at(task, source, target, row, plan));
          }
        }
      }
    }
  }

  /// A strip's share of the input rows just past its window. The input of the weight's face was computed long
  /// before, and has left the caches.
  Range source_ahead(Index row, Index strip) const {
    const Index pitch = across_.sources * channels_,
                count = ceil_div(pitch * down_.stride, std::ssize(strips_));
    const Index top = row / down_.targets * down_.sources + row % down_.targets * down_.stride;
    const Index first = (top + down_.size + 1) * pitch + strip * count;
    return {first, std::min(first + count, rows_ / down_.targets * down_.sources * pitch)};
  }

  Strip<T> strip_at(const Task& task, const T* source, T* target, Index row, const StripPlan& plan) const {
    // What lies beyond the target is written to a spare pixel, and what lies beyond the source is read as
    // zeros.
    T *const zeros = spare_pixels_.in(task, task.part), *const beyond = zeros + channels_;
    auto* const slides = reinterpret_cast<Slide<T>*>(slides_.in(task, task.part));
    Slide<T>* slide = slides;
    for (const Tap tap : row_taps_[row % down_.targets]) {
      const T* const pixels =
          source + (row / down_.targets * down_.sources + tap.source) * across_.sources * channels_;
      for (const StripPlan::Taps& taps : plan.slides) {
        slide->taps = static_cast<int>(taps.indices.size());
        for (int i = 0; i < slide->taps; ++i)
          slide->weights[i] = (tap.index * across_.size + taps.indices[i]) * pitch_;
        locate<const T>(taps.columns, pixels, zeros, (slide++)->columns);
      }
    }
    Strip<T> strip;
    strip.channels = channels_;
    strip.slides = {slides, slide};
    strip.count =
        static_cast<int>(std::ssize(plan.pixels) - std::ranges::count(plan.pixels, StripPlan::outside));
    locate(plan.pixels, target + row * across_.targets * channels_, beyond, strip.pixels);
    return strip;
  }

  template <class Element>
  static void locate(std::span<const Index> offsets, Element* row, Element* otherwise, Element** pixels) {
    for (const Index offset : offsets) *pixels++ = offset == StripPlan::outside ? otherwise : row + offset;
  }

  void filter(const Task& task) const {
    const int source = result_ == Role::input ? 1 : 0;
    T* const weights = weights_.in(task, task.part);
    std::fill_n(weights, taps_ * pitch_, T{0});
    movers_.copy({task.operand<const T>(1 - source), 1, taps_}, {weights, pitch_}, taps_, channels_);
    for_each_strip(task, task.operand<const T>(source), task.operand<T>(2),
                   [&](const Strip<T>& strip) { routines_.filter(strip, weights); });
  }

  void correlate(const Task& task) const {
    // Summing in two stages keeps rounding error low.
    constexpr Index strips_in_a_stage = 128;
    const Index size = taps_ * pitch_;
    T *const totals = weights_.in(task, task.part), *const recent = totals + size;
    std::fill_n(totals, 2 * size, T{0});
    Index strips = 0;
    for_each_strip(task, task.operand<const T>(0), task.operand<T>(1), [&](const Strip<T>& strip) {
      routines_.correlate(strip, recent);
      if (++strips % strips_in_a_stage != 0) return;
      movers_.add(recent, totals, size);
      std::fill_n(recent, size, T{0});
    });
    movers_.add(recent, totals, size);
    movers_.copy({totals, 1, pitch_}, {this->partial_result(task), taps_}, channels_, taps_);
  }

  const Role result_;
  const Index channels_, pitch_, taps_;
  const Side down_, across_;
  const Index rows_;
  const ChannelwiseRoutines<T> routines_;
  std::vector<StripPlan> strips_;
  std::vector<std::vector<Tap>> row_taps_;  ///< For each row of an image of the target.
  typename Base::Region weights_, spare_pixels_, slides_;
};

/// With several outputs to a group, each input channel is first repeated as many times. The input's face adds
/// up the copies in a last phase.
template <class T>
class MultipliedConv final : public Kernel {
 public:
  MultipliedConv(const ConvShape& shape, std::unique_ptr<Kernel> inner, int threads)
      : inner_(std::move(inner)),
        backwards_(shape.result == Role::input),
        copies_(shape.out / shape.in),
        count_(shape.batch * shape.window.image.height * shape.window.image.width * shape.in),
        own_parts_(parts_for_cycles(static_cast<double>(count_ * copies_), count_, threads)) {
    parts = inner_->parts;
    parts.insert(backwards_ ? parts.end() : parts.begin(), own_parts_);
    scratch_bytes = inner_->scratch_bytes + count_ * copies_ * static_cast<Index>(sizeof(T));
  }

  void run(const Task& task) const override {
    const int position = backwards_ ? 2 : 0;
    std::byte* operands[] = {task.operands[0], task.operands[1], task.operands[2]};
    operands[position] = task.scratch + inner_->scratch_bytes;
    if (task.phase != (backwards_ ? 1 : 0))
      return inner_->run({operands, task.scratch, backwards_ ? 0 : task.phase - 1, task.part});
    T *const input = task.operand<T>(position), *const repeated = reinterpret_cast<T*>(operands[position]);
    const Range mine = share(count_, task.part, own_parts_);
    for (Index i = mine.begin; i < mine.end; ++i) {
      if (backwards_) {
        input[i] = std::accumulate(repeated + i * copies_, repeated + (i + 1) * copies_, T{0});
      } else {
        std::fill_n(repeated + i * copies_, copies_, input[i]);
      }
    }
  }

 private:
  const std::unique_ptr<Kernel> inner_;
  const bool backwards_;
  const Index copies_, count_;
  const int own_parts_;
};

template <class T>
std::unique_ptr<Kernel> make_depthwise(const ConvShape& shape, int threads) {
  auto kernel = std::make_unique<DepthwiseConv<T>>(shape, threads);
  if (shape.in == shape.out) return kernel;
  return std::make_unique<MultipliedConv<T>>(shape, std::move(kernel), threads);
}

}  // namespace

std::unique_ptr<Kernel> make_depthwise_conv(const ConvShape& shape, DType dtype, int threads) {
  return dtype == f32 ? make_depthwise<float>(shape, threads) : make_depthwise<double>(shape, threads);
}

}  // namespace wengert::kernels
