#pragma once

// Switching a model, or any part of one, between training and evaluation, and freezing its parameters.
//
// Both are plain values of the tree, so a compiled function keeps one plan for each setting that it meets.

#include "wengert/nn/selection.h"
#include "wengert/tensor/tree.h"

namespace wengert::nn {
namespace detail {

void set_mode(wengert::detail::TreeRef model, Mode mode);
void set_frozen(wengert::detail::TreeRef model, bool frozen);
void set_frozen(wengert::detail::TreeRef model, bool frozen, const Selection& chosen);

template <class T>
concept MutableTree = Tree<T> && !std::is_const_v<T>;

}  // namespace detail

/// Sets every `Mode` in `model`. Batch norm then uses its running statistics, dropout does nothing, and both
/// can be called on a const model.
template <detail::MutableTree Model>
void eval(Model& model) {
  detail::set_mode(model, Mode::evaluation);
}

/// Undoes `eval`. Layers start out in training.
template <detail::MutableTree Model>
void train(Model& model) {
  detail::set_mode(model, Mode::training);
}

/// Stops training the tensors of `model`: their gradients are zeros that take no work, and optimizers leave
/// them alone.
///
///     nn::freeze(net);
///     nn::unfreeze(net.head);
///
/// Copying, loading and moving a model keep it frozen; a new layer assigned afterwards is not. As in
/// PyTorch, a frozen batch norm still updates its statistics until `eval`.
template <detail::MutableTree Model>
void freeze(Model& model) {
  detail::set_frozen(model, true);
}

template <detail::MutableTree Model>
void unfreeze(Model& model) {
  detail::set_frozen(model, false);
}

/// Only the tensors that are `chosen`. Throws Error if none is, or if a pattern matches none.
///
///     nn::freeze(net, {"conv", "*.bias"});
template <detail::MutableTree Model>
void freeze(Model& model, const Selection& chosen, Caller caller = {}) {
  CallScope scope("freeze", caller);
  detail::set_frozen(model, true, chosen);
}

template <detail::MutableTree Model>
void unfreeze(Model& model, const Selection& chosen, Caller caller = {}) {
  CallScope scope("unfreeze", caller);
  detail::set_frozen(model, false, chosen);
}

}  // namespace wengert::nn
