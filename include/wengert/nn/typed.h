#pragma once

// Chains of layers whose sizes the C++ compiler checks.
//
// Each stage is only a description: the ordinary `Layer` that it stands for, how to `make` one, and the
// shape of a sample `after` it.

#include "wengert/nn/conv.h"
#include "wengert/nn/dropout.h"
#include "wengert/nn/linear.h"
#include "wengert/nn/norms.h"
#include "wengert/nn/pooling.h"
#include "wengert/nn/sequential.h"
#include "wengert/tensor/pointwise.h"

namespace wengert::nn::typed {

/// The shape of one sample, without the batch axis: `Sample<784>`, `Sample<3, 32, 32>`.
template <int... sizes>
struct Sample {
  static_assert(sizeof...(sizes) > 0 && ((sizes > 0) && ...),
                "A sample needs an axis, and none of length 0.");

  static Shape shape() { return {sizes...}; }
};

namespace detail {

/// Throws Error unless `x` is a batch of samples of this shape.
void check_batch(const Tensor& x, const Shape& sample, Caller caller);

// A compiler prints the names and values of these parameters above the message.
template <int outputs_of_previous_layer, int inputs_of_this_layer>
constexpr void join() {
  static_assert(
      outputs_of_previous_layer == inputs_of_this_layer,
      "These layers do not fit: one gives a number of features or channels that the next does not take.");
}

template <int side_of_image, int window, int stride, int padding>
constexpr int positions() {
  static_assert(window > 0 && stride > 0 && padding >= 0,
                "A window and its stride must be positive, and its padding not negative.");
  static_assert(window <= side_of_image + 2 * padding,
                "This window is larger than the image that reaches it.");
  return (side_of_image + 2 * padding - window) / stride + 1;
}

template <int... sizes>
constexpr std::array<int, 3> image(Sample<sizes...> /*sample*/) {
  static_assert(sizeof...(sizes) == 3, "This layer takes images: Sample<channels, height, width>.");
  return {sizes...};
}

template <int... sizes>
constexpr int features(Sample<sizes...> /*sample*/) {
  static_assert(sizeof...(sizes) == 1, "This layer takes a vector of features: put Flatten before it.");
  return (sizes * ...);
}

template <int channels, int window, int stride, int padding, class Images>
constexpr auto slide(Images /*sample*/) {
  constexpr std::array<int, 3> sizes = image(Images());
  return Sample<channels, positions<sizes[1], window, stride, padding>(),
                positions<sizes[2], window, stride, padding>()>();
}

template <class Pooling, int window, int stride, int padding>
struct Pool {
  static_assert(2 * padding <= window, "Pooling takes a padding of at most half its window.");

  using Layer = Pooling;
  static Layer make(Rng& /*rng*/) { return {window, {stride, padding}}; }
  template <class Images>
  static constexpr auto after(Images sample) {
    return slide<image(Images())[0], window, stride, padding>(sample);
  }
};

template <class Input>
constexpr auto through() {
  return Input();
}

template <class Input, class Stage, class... Rest>
constexpr auto through() {
  return through<decltype(Stage::after(Input())), Rest...>();
}

}  // namespace detail

template <int in_features, int out_features>
struct Linear {
  using Layer = nn::Linear;
  static Layer make(Rng& rng) { return {in_features, out_features, rng}; }
  template <class Features>
  static constexpr auto after(Features /*sample*/) {
    detail::join<detail::features(Features()), in_features>();
    return Sample<out_features>();
  }
};

template <int in_channels, int out_channels, int kernel_size, int stride = 1, int padding = 0>
struct Conv2d {
  using Layer = nn::Conv2d;
  static Layer make(Rng& rng) {
    return {in_channels, out_channels, kernel_size, rng, {.stride = stride, .padding = padding}};
  }
  template <class Images>
  static constexpr auto after(Images sample) {
    detail::join<detail::image(Images())[0], in_channels>();
    return detail::slide<out_channels, kernel_size, stride, padding>(sample);
  }
};

template <int kernel_size, int stride = kernel_size, int padding = 0>
using MaxPool2d = detail::Pool<nn::MaxPool2d, kernel_size, stride, padding>;
template <int kernel_size, int stride = kernel_size, int padding = 0>
using AvgPool2d = detail::Pool<nn::AvgPool2d, kernel_size, stride, padding>;

struct GlobalAvgPool {
  using Layer = nn::GlobalAvgPool;
  static Layer make(Rng& /*rng*/) { return {}; }
  template <class Images>
  static constexpr auto after(Images /*sample*/) {
    return Sample<detail::image(Images())[0]>();
  }
};

struct Flatten {
  using Layer = nn::Flatten;
  static Layer make(Rng& /*rng*/) { return {}; }
  template <int... sizes>
  static constexpr auto after(Sample<sizes...> /*sample*/) {
    return Sample<(sizes * ...)>();
  }
};

template <int num_features>
struct BatchNorm {
  using Layer = nn::BatchNorm;
  static Layer make(Rng& /*rng*/) { return {num_features}; }
  template <int channels, int... sides>
  static constexpr auto after(Sample<channels, sides...> sample) {
    detail::join<channels, num_features>();
    return sample;
  }
};

template <int features>
struct LayerNorm {
  using Layer = nn::LayerNorm;
  static Layer make(Rng& /*rng*/) { return Layer(features); }
  template <class Features>
  static constexpr auto after(Features sample) {
    detail::join<detail::features(Features()), features>();
    return sample;
  }
};

template <int percent>
struct Dropout {
  static_assert(percent >= 0 && percent <= 100, "Dropout takes a percentage.");

  using Layer = nn::Dropout;
  static Layer make(Rng& rng) { return {percent / 100.0, rng}; }
  static constexpr auto after(auto sample) { return sample; }
};

/// Any function without captures that keeps the shape: `Activation<wg::silu>`.
template <auto function>
struct Activation {
  using Layer = std::remove_const_t<decltype(function)>;
  static Layer make(Rng& /*rng*/) { return function; }
  static constexpr auto after(auto sample) { return sample; }
};

using ReLU = Activation<relu>;
using GELU = Activation<gelu>;
using Tanh = Activation<functions::tanh>;
using Sigmoid = Activation<sigmoid>;

/// A `Sequential` that compiles only if each stage takes what the one before it gives. Its tensors have the
/// same names, and it is itself a stage.
///
///     using namespace nn::typed;
///     Chain<Sample<1, 28, 28>, Conv2d<1, 16, 3>, ReLU, MaxPool2d<2>, Flatten, Linear<2704, 10>> net(rng);
///     net(zeros({64, 1, 28, 28}));  // shape [64, 10]
template <class FirstSample, class... Stages>
struct Chain {
  using Input = FirstSample;
  using Output = decltype(detail::through<Input, Stages...>());

  explicit Chain(Rng& rng) : sequence{Stages::make(rng)...} {}

  /// Throws Error unless `x` is a batch of `Input`, which is the one thing left to check at run time.
  Tensor operator()(const Tensor& x, Caller caller = {}) {
    detail::check_batch(x, Input::shape(), caller);
    return sequence(x, caller);
  }
  Tensor operator()(const Tensor& x, Caller caller = {}) const {
    detail::check_batch(x, Input::shape(), caller);
    return sequence(x, caller);
  }

  using Layer = Chain;
  static Layer make(Rng& rng) { return Chain(rng); }
  template <class Given>
  static constexpr auto after(Given /*sample*/) {
    static_assert(std::is_same_v<Given, Input>,
                  "These layers do not fit: the inner chain takes another Sample.");
    return Output();
  }

  void wg_walk(wengert::detail::Walker& walker) { walker.walk(sequence); }

  Sequential<typename Stages::Layer...> sequence;
};

}  // namespace wengert::nn::typed
