#pragma once

// Trees as vectors. Only trained tensors take part; the others are copied from the first tree.

#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/tree.h"

namespace wengert {
namespace detail {

/// Sets each trained tensor of `target` to `combine` of it and its partner in `other`.
void combine_trained(TreeRef target, TreeRef other,
                     FunctionRef<Tensor(const Tensor&, const Tensor&)> combine);
Tensor dot(TreeRef a, TreeRef b);
Tensor flatten(TreeRef tree);
void unflatten(TreeRef tree, const Tensor& vector);

}  // namespace detail

namespace tree {

/// The tensors of two trees of one structure, side by side.
template <class A, class B>
std::vector<std::pair<Tensor, Tensor>> zip(const A& a, const B& b) {
  detail::check_same_structure(a, b);
  std::vector<std::pair<Tensor, Tensor>> pairs;
  const std::vector<Tensor> seconds = leaves(b);
  for (const Tensor& first : leaves(a)) pairs.emplace_back(first, seconds[pairs.size()]);
  return pairs;
}

/// a + b
template <Tree T>
T add(T a, const T& b, Caller caller = {}) {
  CallScope scope("tree::add", caller);
  detail::combine_trained(a, b, [](const Tensor& x, const Tensor& y) { return x + y; });
  return a;
}

/// a - b
template <Tree T>
T subtract(T a, const T& b, Caller caller = {}) {
  CallScope scope("tree::subtract", caller);
  detail::combine_trained(a, b, [](const Tensor& x, const Tensor& y) { return x - y; });
  return a;
}

/// a times the scalar `factor`.
template <Tree T>
T scale(T a, const Tensor& factor, Caller caller = {}) {
  CallScope scope("tree::scale", caller);
  detail::for_each_trained(a, [&](Tensor& tensor) { tensor *= factor; });
  return a;
}

/// The real part of sum(conj(a) * b) over all tensors: the inner product in which a gradient is a gradient.
template <Tree T>
Tensor dot(const T& a, const T& b, Caller caller = {}) {
  CallScope scope("tree::dot", caller);
  return detail::dot(a, b);
}

/// The Euclidean length, whose gradient at 0 is 0.
template <Tree T>
Tensor norm(const T& a, Caller caller = {}) {
  CallScope scope("tree::norm", caller);
  return sqrt(detail::dot(a, a));
}

/// All elements in one vector, of their common type.
template <Tree T>
Tensor flatten(const T& tree, Caller caller = {}) {
  CallScope scope("tree::flatten", caller);
  return detail::flatten(tree);
}

/// Undoes `flatten`: a copy of `model` that holds the elements of `vector`.
template <Tree T>
T unflatten(T model, const Tensor& vector, Caller caller = {}) {
  CallScope scope("tree::unflatten", caller);
  detail::unflatten(model, vector);
  return model;
}

}  // namespace tree
}  // namespace wengert
