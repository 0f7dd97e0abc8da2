#pragma once

#include "wengert/base/function_ref.h"
#include "wengert/tensor/walk.h"

namespace wengert {

/// Where a tensor sits in its tree.
class Leaf {
 public:
  explicit Leaf(const detail::Walker& walker) : walker_(walker) {}

  /// Field names, keys and positions, joined by dots: "blocks.0.weight". Empty if the tree is the tensor
  /// itself.
  std::string name() const { return walker_.path(); }
  /// Whether it is inside a `State`.
  bool is_state() const { return walker_.in_state(); }

 private:
  const detail::Walker& walker_;
};

namespace detail {

void for_each_leaf(TreeRef tree, FunctionRef<void(Tensor&, const Leaf&)> visit);
/// Visits only those of which `tree::is_trained` holds.
void for_each_trained(TreeRef tree, FunctionRef<void(Tensor&)> visit);
/// Freezes the tensors of which `is_frozen` holds, and unfreezes the others.
void mark_frozen(TreeRef tree, FunctionRef<bool(const Tensor&, const Leaf&)> is_frozen);
void unfreeze(TreeRef tree);
std::vector<Tensor> leaves(TreeRef tree);
void set_leaves(TreeRef tree, std::span<const Tensor> tensors);
/// Throws Error unless the two trees have tensors of the same names.
void check_same_structure(TreeRef a, TreeRef b);

}  // namespace detail

namespace tree {

/// Calls `visit(tensor, leaf)` on each tensor in order. It may assign to the tensors of a non-const tree,
/// and those that were frozen stay so.
template <class T, class Visit>
void for_each(T& tree, Visit&& visit) {
  using Reference = std::conditional_t<std::is_const_v<T>, const Tensor&, Tensor&>;
  detail::for_each_leaf(
      tree, [&](Tensor& tensor, const Leaf& leaf) { visit(static_cast<Reference>(tensor), leaf); });
}

/// Whether a leaf gets a gradient and is changed by optimizers: floating-point or complex, not frozen, and
/// not in a `State`.
inline bool is_trained(const Tensor& tensor, const Leaf& leaf) {
  return !leaf.is_state() && !tensor.is_frozen() && is_inexact(tensor.dtype());
}

/// The tensors in order, none of them frozen.
template <class T>
std::vector<Tensor> leaves(const T& tree) {
  return detail::leaves(tree);
}

/// A copy of `tree` with other tensors. Throws Error if their number differs.
template <class T>
T with_leaves(T tree, std::span<const Tensor> tensors) {
  detail::set_leaves(tree, tensors);
  return tree;
}

/// A copy of `first` with each tensor replaced by `function` of it and of its partners in the `others`.
///
///     tree::map([](Tensor weight, Tensor gradient) { return weight - 0.1 * gradient; }, net, gradients);
template <class Function, class T, class... Others>
T map(Function&& function, T first, const Others&... others) {
  (detail::check_same_structure(first, others), ...);
  const std::array<std::vector<Tensor>, sizeof...(Others)> partners{leaves(others)...};
  std::size_t position = 0;
  for_each(first, [&](Tensor& tensor, const Leaf& /*leaf*/) {
    tensor = std::apply(
        [&](const auto&... lists) { return function(std::as_const(tensor), lists[position]...); }, partners);
    ++position;
  });
  return first;
}

}  // namespace tree

/// A copy of `tree` with its tensors on `device`. Weak scalars stay as they are, since they fit any device.
template <Tree T>
T to(const T& tree, Device device, Caller caller = {}) {
  return tree::map(
      [&](const Tensor& tensor) { return tensor.is_weak() ? tensor : tensor.to(device, caller); }, tree);
}

}  // namespace wengert
