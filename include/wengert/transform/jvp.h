#pragma once

// Forward-mode differentiation.

#include "wengert/transform/grad.h"

namespace wengert {
namespace detail {

class ForwardLevel;

/// One run of a function that carries a tangent beside each value.
class Perturbation {
 public:
  /// Pairs the trained tensors of `copy` with those of `tangent`.
  Perturbation(TreeRef copy, TreeRef tangent, Caller caller);
  ~Perturbation();
  Perturbation(const Perturbation&) = delete;
  Perturbation& operator=(const Perturbation&) = delete;

  /// Leaves the values in `result`, and the tangents in `tangent`, which is a copy of it.
  void finish(TreeRef result, TreeRef tangent) const;
  void write_state_back(TreeRef copy, TreeRef argument) const;

 private:
  HeldFaults faults_;
  std::shared_ptr<ForwardLevel> level_;
};

}  // namespace detail

/// Returns `function(x)` and its derivative along `tangent`, a tree like `x`. For several arguments, pass a
/// tuple.
template <class F, class X>
auto jvp(F&& function, X&& x, const std::decay_t<X>& tangent, Caller caller = {}) {
  detail::check_differentiable<std::decay_t<X>>();
  std::decay_t<X> copy = x;  // NOLINT(performance-unnecessary-copy-initialization): changed by a walk.
  const detail::Perturbation perturbation(copy, tangent, caller);
  auto result = detail::call_for_tree(function, static_cast<detail::AsPassed<X>>(copy));
  auto change = result;
  perturbation.finish(result, change);
  if constexpr (detail::is_mutable<X>) perturbation.write_state_back(copy, x);
  return std::pair{std::move(result), std::move(change)};
}

/// The Hessian of a scalar `function` at `x`, times `vector`, at the cost of a few gradients.
template <class F, class X>
auto hvp(F&& function, X&& x, const std::decay_t<X>& vector, Caller caller = {}) {
  const auto call = [&](auto& point) { return function(point); };
  return jvp(grad(call, caller), std::forward<X>(x), vector, caller).second;
}

}  // namespace wengert
