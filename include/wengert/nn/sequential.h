#pragma once

#include "wengert/tensor/tree.h"

namespace wengert::nn {

/// Layers applied in order. Each is any tree that can be called, such as `wg::relu` or a lambda without
/// captures. Tensors are named by position, as in PyTorch: "0.weight", "2.bias".
///
///     nn::Sequential net{nn::Linear(784, 128, rng), relu, nn::Linear(128, 10, rng)};
///     get<2>(net.layers).bias;
template <class... Layers>
struct Sequential {
  Sequential(Layers... layers) : layers(std::move(layers)...) {}

  Tensor operator()(const Tensor& x, Caller caller = {}) { return run(layers, x, caller); }
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return run(layers, x, caller); }

  void wg_walk(wengert::detail::Walker& walker) { walker.walk(layers); }

  std::tuple<Layers...> layers;

 private:
  // An error names the layer that raised it, and the line that called the whole sequence. The braces keep the
  // line from a callable that takes any arguments, such as a transform's result.
  template <class Layer>
  static Tensor call(Layer& layer, const Tensor& x, Caller caller) {
    if constexpr (requires { layer(x, {caller}); }) {
      return layer(x, {caller});
    } else {
      return layer(x);
    }
  }

  template <class Tuple>
  static Tensor run(Tuple& layers, Tensor x, Caller caller) {
    std::apply([&](auto&... layer) { ((x = call(layer, x, caller)), ...); }, layers);
    return x;
  }
};

}  // namespace wengert::nn
