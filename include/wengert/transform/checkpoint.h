#pragma once

#include "wengert/transform/callable.h"

namespace wengert {
namespace detail {

/// Traces `run`, and leaves the real values in the tree that it returns and in the `arguments` that it may
/// change.
void checkpoint(std::initializer_list<std::optional<TreeRef>> arguments, FunctionRef<TreeRef()> run,
                Caller caller);

template <class Argument>
std::optional<TreeRef> if_mutable_tree(const std::remove_reference_t<Argument>& argument) {
  if constexpr (is_mutable<Argument> && Tree<Argument>) {
    return TreeRef(argument);
  } else {
    return std::nullopt;
  }
}

}  // namespace detail

/// The function that `checkpoint` returns.
template <class F>
class Checkpointed : public detail::Transformed<F> {
 public:
  Checkpointed(F function, Caller caller) : detail::Transformed<F>(std::move(function)), caller_(caller) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    std::optional<decltype(detail::call_for_tree(this->function_, args...))> result;
    const auto run = [&]() -> detail::TreeRef {
      return result.emplace(detail::call_for_tree(this->function_, args...));
    };
    detail::checkpoint({detail::if_mutable_tree<Args>(args)...}, run, caller_);
    if constexpr (!std::is_void_v<decltype(this->function_(args...))>) return std::move(*result);
  }

 private:
  Caller caller_;
};

/// The same function, whose intermediate values the backward pass computes again instead of keeping them.
///
/// Its C++ code runs once and its operations are replayed, so dropout draws the same mask and `State`
/// advances once. It may read any tensor from outside, but what it changes must be an argument. A long `scan`
/// inside it is recomputed in segments, so that the memory grows with the square root of its length.
template <class F>
Checkpointed<F> checkpoint(F function, Caller caller = {}) {
  return {std::move(function), caller};
}

}  // namespace wengert
