#pragma once

#include "wengert/transform/callable.h"

namespace wengert {

/// For each argument, the axis of its tensors to map over, or `unbatched`. None at all means axis 0 of each.
using MappedAxes = std::vector<std::optional<int>>;
inline constexpr std::nullopt_t unbatched = std::nullopt;

namespace detail {

class BatchLevel;

/// One run of a function on a whole batch at once.
class Batching {
 public:
  /// Hides the mapped axis of each tensor in `copies`.
  Batching(std::initializer_list<TreeRef> copies, const MappedAxes& axes, Caller caller);
  ~Batching();
  Batching(const Batching&) = delete;
  Batching& operator=(const Batching&) = delete;

  /// Gives each tensor of `result` the batch as its `axis`.
  void finish(TreeRef result, int axis) const;
  /// Copies the `State` of each of `copies` to its argument, where there is one. Changes nothing if it
  /// throws.
  void write_state_back(std::initializer_list<TreeRef> copies,
                        std::initializer_list<std::optional<TreeRef>> arguments) const;

 private:
  HeldFaults faults_;
  std::shared_ptr<BatchLevel> level_;
  MappedAxes axes_;
  Caller caller_;
};

}  // namespace detail

/// The function that `vmap` returns.
template <class F>
class Vectorised : public detail::Transformed<F> {
 public:
  Vectorised(F function, MappedAxes axes, int result_axis, Caller caller)
      : detail::Transformed<F>(std::move(function)),
        axes_(std::move(axes)),
        result_axis_(result_axis),
        caller_(caller) {}

  void wg_walk(detail::Walker& walker) {
    walker.walk(this->function_);
    walker.walk(axes_);
    walker.walk(result_axis_);
  }

  template <class... Args>
  auto operator()(Args&&... args) const {
    return [&](std::decay_t<Args>... copies) {
      const detail::Batching batching({copies...}, axes_, caller_);
      auto result = detail::call_for_tree(this->function_, static_cast<detail::AsPassed<Args>>(copies)...);
      batching.finish(result, result_axis_);
      batching.write_state_back(
          {copies...}, {detail::is_mutable<Args> ? std::optional(detail::TreeRef(args)) : std::nullopt...});
      return result;
    }(args...);
  }

 private:
  MappedAxes axes_;
  int result_axis_;
  Caller caller_;
};

/// Maps `function` over an axis of its arguments, as a loop and `stack` would, but in one pass.
///
///     vmap(grad(loss), {unbatched, 0, 0})(net, inputs, labels);  // A gradient for each sample.
///
/// An unbatched Rng draws the same numbers for every element; map over a stack of split ones for different
/// draws.
template <class F>
auto vmap(F function, MappedAxes axes = {}, int result_axis = 0, Caller caller = {}) {
  return Vectorised<F>(std::move(function), std::move(axes), result_axis, caller);
}

}  // namespace wengert
