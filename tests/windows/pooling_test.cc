#include <cmath>

#include "support/kernels.h"

namespace wengert::testing {
namespace {

WG_ON_EACH_INSTRUCTION_SET(Pooling);

struct PoolingCase {
  std::int64_t batch, channels;
  Window window;
};

const PoolingCase pooling_cases[] = {
    {2, 6, {.size = 2, .stride = 2, .image = {6, 28}}},
    {3, 16, {.size = 2, .stride = 2, .image = {5, 11}}},  // Leaves a remainder.
    {1, 37, {.size = 3, .stride = 2, .padding = 1, .image = {7, 15}}},
    {2, 1, {.size = 3, .stride = 1, .padding = 1, .image = {4, 9}}},
    {2, 3, {.size = {2, 3}, .stride = {1, 2}, .padding = {1, 2}, .dilation = {3, 2}, .image = {9, 17}}},
    {1, 9, {.size = 2, .stride = 3, .image = {9, 19}}},  // Leaves gaps.
    {1, 8, {.size = 2, .stride = 3, .dilation = 2, .image = {7, 16}}},
    {2, 5, {.size = 3, .stride = 3, .padding = 1, .image = {8, 21}}},
    {2, 4, {.size = {1, 2}, .stride = {2, 2}, .image = {5, 3}}},
    {1, 64, {.size = {3, 4}, .image = {3, 4}}},
    {1, 2, {.size = 5, .padding = 2, .image = {2, 3}}},
    {11, 2, {.size = 3, .stride = 1, .padding = 1, .image = {15, 16}}},  // Enough for several threads.
};

// Images and their pooled form, with the taps that the definition of max pooling gives.
template <class T>
struct Pooled {
  explicit Pooled(const PoolingCase& c) : window(c.window) {
    const Shape shape = {c.batch, c.channels, window.positions().height, window.positions().width};
    std::mt19937 generator(3);
    images = random_array<T>(
        channels_last(dtype_of<T>, {c.batch, c.channels, window.image.height, window.image.width}),
        generator);
    pooled = random_array<T>(channels_last(dtype_of<T>, shape), generator);
    // Few distinct values, for ties and for sums that are exact in any order.
    for (const Array& array : {images, pooled}) {
      T* values = reinterpret_cast<T*>(array.data);
      std::transform(values, values + array.layout.count(), values,
                     [](T x) { return std::round(4 * x) - 2; });
    }
  }

  static Layout channels_last(DType dtype, const Shape& shape) {
    return dense_layout(dtype, shape, channels_last_order());
  }

  // Calls `visit(tap, pixel)` for each pixel of the window at `index`, in the order of the taps.
  template <class Visit>
  void for_each_tap(const Dims& index, Visit visit) const {
    for (int tap = 0; tap < window.size.height * window.size.width; ++tap) {
      const std::int64_t y = index[2] * window.stride.height - window.padding.height +
                             tap / window.size.width * window.dilation.height;
      const std::int64_t x = index[3] * window.stride.width - window.padding.width +
                             tap % window.size.width * window.dilation.width;
      if (y >= 0 && y < window.image.height && x >= 0 && x < window.image.width)
        visit(tap, Dims{index[0], index[1], y, x});
    }
  }

  void find_maxima() {
    maxima = poisoned(pooled.layout);
    taps = poisoned(channels_last(i32, pooled.layout.shape));
    for_each_index(pooled.layout.shape, [&](const Dims& index) {
      T& best = at<T>(maxima, index);
      auto& best_tap = at<std::int32_t>(taps, index);
      for_each_tap(index, [&](int tap, const Dims& pixel) {
        const T value = at<T>(images, pixel);
        if (best_tap < 0 || value > best || (std::isnan(value) && !std::isnan(best)))
          best = value, best_tap = tap;
      });
    });
  }

  Window window;
  Array images, pooled, maxima, taps;
};

Array zeros(const Layout& layout) {
  Array array = Array::allocate(layout);
  std::memset(array.data, 0, layout.bytes());
  return array;
}

template <class T>
void expect_equal(const Array& actual, const Array& expected) {
  const T *a = reinterpret_cast<T*>(actual.data), *b = reinterpret_cast<T*>(expected.data);
  for (std::int64_t i = 0, count = expected.layout.count(); i < count; ++i) {
    if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
      FAIL() << a[i] << " is not " << b[i] << " at " << i << " in " << expected.layout.shape;
    }
  }
}

template <class T, class Work>
void expect_result(const Work& work, const std::vector<Array>& inputs, const Array& expected) {
  for (const int threads : {1, 2, 3, 8}) {
    const Array actual = poisoned(expected.layout);
    run_kernel(work, inputs, {actual}, threads);
    expect_equal<T>(actual, expected);
  }
}

template <class T>
void check_maxima(Pooled<T>& p) {
  p.find_maxima();
  for (const int threads : {1, 2, 3, 8}) {
    const Array maxima = poisoned(p.maxima.layout), taps = poisoned(p.taps.layout);
    run_kernel(prim::MaxPool{p.window}, {p.images}, {maxima, taps}, threads);
    expect_equal<T>(maxima, p.maxima);
    expect_equal<std::int32_t>(taps, p.taps);
  }
  expect_result<T>(prim::WindowGather{p.window}, {p.images, p.taps}, p.maxima);
}

template <class T>
void check_all(const PoolingCase& c) {
  Pooled<T> p(c);
  check_maxima(p);
  const Array sums = zeros(p.pooled.layout), to_taps = zeros(p.images.layout),
              to_all = zeros(p.images.layout);
  for_each_index(p.pooled.layout.shape, [&](const Dims& index) {
    p.for_each_tap(index, [&](int tap, const Dims& pixel) {
      at<T>(sums, index) += at<T>(p.images, pixel);
      at<T>(to_all, pixel) += at<T>(p.pooled, index);
      if (tap == at<std::int32_t>(p.taps, index)) at<T>(to_taps, pixel) += at<T>(p.pooled, index);
    });
  });
  expect_result<T>(prim::WindowGather{p.window}, {p.images}, sums);
  expect_result<T>(prim::WindowScatter{p.window}, {p.pooled, p.taps}, to_taps);
  expect_result<T>(prim::WindowScatter{p.window}, {p.pooled}, to_all);
}

TEST_P(Pooling, MatchesPlainLoops) {
  for (const PoolingCase& c : pooling_cases) {
    check_all<float>(c);
    check_all<double>(c);
  }
}

TEST_P(Pooling, WindowsOfPaddingSumToZero) {
  const Window window = {.size = 2, .stride = 1, .padding = 3, .image = 1};
  const Pooled<float> p({2, 3, window});
  const Array sums = zeros(p.pooled.layout);
  for_each_index(sums.layout.shape, [&](const Dims& index) {
    p.for_each_tap(index,
                   [&](int, const Dims& pixel) { at<float>(sums, index) += at<float>(p.images, pixel); });
  });
  expect_result<float>(prim::WindowGather{window}, {p.images}, sums);
}

TEST_P(Pooling, EveryCountOfChannels) {
  for (std::int64_t channels = 1; channels <= 17; ++channels) {
    for (const Window& window : {Window{.size = 2, .stride = 2, .image = {4, 17}},
                                 Window{.size = 3, .stride = 4, .padding = 1, .image = {3, 18}},
                                 Window{.size = 1, .stride = 1, .image = {1, 17}}}) {
      check_all<float>({1, channels, window});
      check_all<double>({1, channels, window});
    }
  }
}

template <class T>
void check_special_values() {
  Pooled<T> p({1, 19, {.size = 3, .stride = 2, .padding = 1, .image = {6, 13}}});
  T* pixels = reinterpret_cast<T*>(p.images.data);
  std::fill_n(pixels, p.images.layout.count() / 2, -INFINITY);
  for (std::int64_t i = 0; i < p.images.layout.count(); i += 11) pixels[i] = NAN;
  check_maxima(p);
}

TEST_P(Pooling, NanWinsAndPaddingNeverDoes) {
  check_special_values<float>();
  check_special_values<double>();
}

}  // namespace
}  // namespace wengert::testing
