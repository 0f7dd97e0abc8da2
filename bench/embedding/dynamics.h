#pragma once

#include "wengert/core.h"
#include "wengert/nn/linear.h"

namespace wengert::bench {

/// What a model-predictive controller learns: the next of 8 states, from those and 4 controls.
struct Dynamics {
  static constexpr int inputs = 12, hidden = 64, outputs = 8;

  explicit Dynamics(Rng&& rng)
      : first(inputs, hidden, rng), second(hidden, hidden, rng), last(hidden, outputs, rng) {}

  Tensor operator()(const Tensor& x) const { return last(tanh(second(tanh(first(x))))); }

  nn::Linear first, second, last;
  WG_FIELDS(first, second, last)
};

/// The values at `points`, [count, 8], and the Jacobians there, [count, 8, 12].
inline std::pair<Tensor, Tensor> linearize(const Dynamics& net, const Tensor& points) {
  return {net(points), vmap(jacobian(net))(points)};
}

}  // namespace wengert::bench
