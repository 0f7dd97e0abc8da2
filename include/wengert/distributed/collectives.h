#pragma once

// Operations on trees that all ranks take part in, in the same order and with the same shapes and types. If
// they differ, or a rank has left, all throw Error. Every rank gets the same bits.
//
// They work under every transform. What is differentiated is the sum of the ranks' results.

#include "wengert/distributed/ranks.h"
#include "wengert/tensor/tree.h"

namespace wengert::distributed {
namespace detail {

using Tensors = std::vector<Tensor>;
using wengert::detail::TreeRef;

Tensors all_reduce(Tensors tensors);
Tensors broadcast(Tensors tensors, int root);
Tensors all_gather(Tensors tensors);
void average(TreeRef tree, const Tensor& weight);

}  // namespace detail

/// Each tensor's sum over the ranks. As in `sum`, booleans and integers become i64.
template <Tree T>
T all_reduce(const T& tree, Caller caller = {}) {
  CallScope scope("all_reduce", caller);
  return tree::with_leaves(tree, detail::all_reduce(tree::leaves(tree)));
}

/// Each tensor's mean over the ranks, in which this one counts `weight` times: say, its number of samples.
/// With a weight of 0 its values are ignored, NaN included, unless all weights are. Integers in a `State`
/// stay as they are.
template <Tree T>
T average(T tree, const Tensor& weight = 1, Caller caller = {}) {
  CallScope scope("average", caller);
  detail::average(tree, weight);
  return tree;
}

/// The tensors that rank `root` has. Plain values stay this rank's own.
template <Tree T>
T broadcast(const T& tree, int root = 0, Caller caller = {}) {
  CallScope scope("broadcast", caller);
  return tree::with_leaves(tree, detail::broadcast(tree::leaves(tree), root));
}

/// Each tensor from all ranks, along a new first axis. So `amax(all_gather(x), 0)` is their maximum.
template <Tree T>
T all_gather(const T& tree, Caller caller = {}) {
  CallScope scope("all_gather", caller);
  return tree::with_leaves(tree, detail::all_gather(tree::leaves(tree)));
}

/// Returns once all ranks have called it.
void barrier(Caller caller = {});

}  // namespace wengert::distributed
