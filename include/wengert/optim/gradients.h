#pragma once

// What is done to gradients on their way to an optimizer. All of it works inside a compiled step.

#include "wengert/nn/parameters.h"

namespace wengert::optim {
namespace detail {
Tensor clip_grad_norm(wengert::detail::TreeRef gradients, double max_norm);
void clip_grad_value(wengert::detail::TreeRef gradients, double limit);
}  // namespace detail

/// Scales `gradients` down together if their joint Euclidean norm exceeds `max_norm`, and returns the norm
/// that they had. As in PyTorch, the factor is max_norm / (norm + 1e-6), and one NaN spreads to all.
template <Tree T>
Tensor clip_grad_norm(T& gradients, double max_norm, Caller caller = {}) {
  static_assert(!std::is_const_v<T>, "Clipping changes the gradients, so they cannot be const.");
  CallScope scope("clip_grad_norm", caller);
  return detail::clip_grad_norm(gradients, max_norm);
}

/// Clamps each element of `gradients` to [-limit, limit]. Throws Error for complex numbers.
template <Tree T>
void clip_grad_value(T& gradients, double limit, Caller caller = {}) {
  static_assert(!std::is_const_v<T>, "Clipping changes the gradients, so they cannot be const.");
  CallScope scope("clip_grad_value", caller);
  detail::clip_grad_value(gradients, limit);
}

/// Averages the gradients of several small batches into that of a large one. It is a tree.
///
///     optim::GradientAccumulator accumulator(net);
///     for (auto [x, y] : parts) accumulator.add(grad(loss)(net, x, y), x.size(0));
///     adam.update(net, accumulator.take(net));
class GradientAccumulator {
 public:
  template <class Model>
  explicit GradientAccumulator(const Model& model, Caller caller = {}) {
    CallScope scope("GradientAccumulator", caller);
    start(nn::named_parameters(model));
  }

  /// `weight` is a scalar, such as the size of the batch. Sums are kept in at least 32 bits.
  template <class Model>
  void add(const Model& gradients, const Tensor& weight = 1, Caller caller = {}) {
    CallScope scope("GradientAccumulator::add", caller);
    add_named(nn::named_parameters(gradients), weight);
  }

  /// Returns the weighted mean, as a gradient of `model`, and starts afresh. The mean of nothing is zero.
  /// With several ranks, all call it together, and it is the mean of what all have added.
  template <class Model>
  Model take(Model model, Caller caller = {}) {
    CallScope scope("GradientAccumulator::take", caller);
    nn::assign(model, take_named(nn::named_parameters(model)));
    return model;
  }

  WG_FIELDS(sums, total_weight)

 private:
  void start(const NamedTensors& parameters);
  void check_fit(const NamedTensors& tensors) const;
  void add_named(const NamedTensors& gradients, const Tensor& weight);
  NamedTensors take_named(NamedTensors parameters);

  State<NamedTensors> sums;
  State<Tensor> total_weight;
};

}  // namespace wengert::optim
