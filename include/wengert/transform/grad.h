#pragma once

// Reverse-mode differentiation.

#include "wengert/transform/callable.h"

namespace wengert {
namespace detail {

class Tape;

/// One run of a function, recorded for differentiation.
class Recording {
 public:
  Recording();
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  /// Makes the trained tensors of `copy` variables.
  void watch(TreeRef copy);
  /// Undoes changes to the `State` in `argument` unless `commit` is called, and leaves no variable in it.
  void guard(TreeRef argument);
  /// Ends the recording. Its variables leave `result`.
  std::shared_ptr<Tape> finish(TreeRef result);
  void commit() { is_committed_ = true; }
  /// After `finish`, copies the `State` of a watched tree back to the argument it came from.
  void write_state_back(TreeRef copy, TreeRef argument) const;

 private:
  std::optional<HeldFaults> faults_{std::in_place};  ///< Until `finish`.
  std::shared_ptr<Tape> tape_;
  std::vector<std::pair<TreeRef, std::vector<Tensor>>> guarded_;
  bool is_committed_ = false;
};

/// Fills `gradients`, a copy of the watched trees, from a `cotangent` that is shaped like the result.
void pull_back(const Tape& tape, TreeRef cotangent, TreeRef gradients);
/// The same with the cotangent 1, freeing the tape as it goes. Throws Error unless `loss` is a real scalar.
void pull_back_loss(Tape& tape, const Tensor& loss, TreeRef gradients);

/// Whether a tree has plain numbers and nothing else, so that its "gradient" would be a mere copy of it.
template <class T>
constexpr bool holds_only_numbers() {
  if constexpr (is_a<T, std::vector> || is_array<T> || is_a<T, std::optional>) {
    return holds_only_numbers<typename T::value_type>();
  } else if constexpr (is_a<T, std::map>) {
    return holds_only_numbers<typename T::mapped_type>();
  } else if constexpr (is_a<T, std::tuple> || is_a<T, std::pair>) {
    return []<std::size_t... i>(std::index_sequence<i...>) {
      return sizeof...(i) > 0 &&
             (holds_only_numbers<std::remove_cvref_t<std::tuple_element_t<i, T>>>() && ...);
    }
    (std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (HasFields<T>) {
    // Only one level down, since a struct may hold a vector of itself.
    return []<class... Members>(std::tuple<Members&...>* /*members*/) {
      return (PlainNumber<std::remove_const_t<Members>> && ...);
    }(static_cast<decltype(FieldAccess::of(std::declval<T&>()).members)*>(nullptr));
  } else {
    return PlainNumber<T>;
  }
}

template <class T>
auto check_differentiable() {
  static_assert(!holds_only_numbers<T>(),
                "A plain number has no gradient here: pass a Tensor, such as wg::tensor(2.0).");
}

/// Passes `argument` on as a `Reference`, having guarded it if the function could change it.
template <class Reference, class Argument>
Reference guarded(Recording& recording, Argument&& argument) {
  if constexpr (is_mutable<Argument> && Tree<Argument>) recording.guard(argument);
  return std::forward<Argument>(argument);
}

/// Runs `function` with the arguments at `positions` watched. Returns its result and the tape.
template <std::size_t... positions, class F, class... Args>
auto record(Recording& recording, F& function, Args&&... args) {
  static_assert(((positions < sizeof...(Args)) && ...),
                "There is no argument at this position to differentiate.");
  return [&]<std::size_t... i>(std::index_sequence<i...>) {
    constexpr auto is_watched = [](std::size_t position) { return ((position == positions) || ...); };
    using Passed = std::tuple<std::conditional_t<is_watched(i), std::decay_t<Args>, Args&&>...>;
    Passed passed{guarded<std::conditional_t<is_watched(i), const std::decay_t<Args>&, Args&&>>(
        recording, std::forward<Args>(args))...};
    (check_differentiable<std::tuple_element_t<positions, Passed>>(), ...);
    (recording.watch(std::get<positions>(passed)), ...);
    auto result = call_for_tree(
        function,
        static_cast<std::conditional_t<is_watched(i), AsPassed<Args>, Args&&>>(std::get<i>(passed))...);
    auto tape = recording.finish(result);
    (..., [&] {
      if constexpr (is_watched(i) && is_mutable<Args>) recording.write_state_back(std::get<i>(passed), args);
    }());
    return std::pair{std::move(result), std::move(tape)};
  }
  (std::index_sequence_for<Args...>());
}

/// One tree as itself, several as a tuple.
template <class... Trees>
auto bundle(const Trees&... trees) {
  if constexpr (sizeof...(Trees) == 1) {
    return (trees, ...);
  } else {
    return std::tuple<Trees...>(trees...);
  }
}

}  // namespace detail

/// The function that `grad` or `value_and_grad` returns.
template <class F, bool with_value, std::size_t... positions>
class Gradient : public detail::Transformed<F> {
 public:
  Gradient(F function, Caller caller) : detail::Transformed<F>(std::move(function)), caller_(caller) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    auto gradients = detail::bundle(std::get<positions>(std::tie(args...))...);
    detail::Recording recording;
    auto [value, tape] =
        detail::record<positions...>(recording, this->function_, std::forward<Args>(args)...);
    CallScope scope(with_value ? "value_and_grad" : "grad", caller_);
    if constexpr (std::is_same_v<decltype(value), Tensor>) {
      detail::pull_back_loss(*tape, value, gradients);
      recording.commit();
      return arrange(std::move(value), std::move(gradients));
    } else if constexpr (std::is_same_v<decltype(value), std::tuple<>> ||
                         (!detail::is_a<decltype(value), std::pair> &&
                          !detail::is_a<decltype(value), std::tuple>)) {
      static_assert(
          std::is_same_v<decltype(value), Tensor>,
          "The function must return the loss as a Tensor, or a pair of the loss and anything else. A "
          "number from item() has no gradient.");
      return gradients;
    } else {
      detail::pull_back_loss(*tape, std::get<0>(value), gradients);
      recording.commit();
      if constexpr (with_value) {
        return std::pair{std::move(value), std::move(gradients)};
      } else {
        static_assert(std::tuple_size_v<decltype(value)> == 2,
                      "Return a pair of the loss and everything else.");
        return std::pair{std::move(gradients), std::get<1>(std::move(value))};
      }
    }
  }

 private:
  template <class Gradients>
  static auto arrange(Tensor value, Gradients gradients) {
    if constexpr (with_value) {
      return std::pair{std::move(value), std::move(gradients)};
    } else {
      return gradients;
    }
  }

  Caller caller_;
};

/// The gradient of a function that returns a real scalar, with respect to its first argument or to those
/// named: `grad<0, 1>(f)(a, b)` gives a tuple.
///
/// A gradient is a copy of its argument with the tensors replaced; those that are not trained get zeros. For
/// a complex z = x + iy it is df/dx + i df/dy. If `function` returns a pair of the loss and something else,
/// the result is a pair of the gradient and that.
template <std::size_t first = 0, std::size_t... others, class F>
auto grad(F function, Caller caller = {}) {
  return Gradient<F, false, first, others...>(std::move(function), caller);
}

/// As `grad`, but gives a pair of what the function returned and the gradient.
template <std::size_t first = 0, std::size_t... others, class F>
auto value_and_grad(F function, Caller caller = {}) {
  return Gradient<F, true, first, others...>(std::move(function), caller);
}

/// Maps a cotangent of a function's result to those of its arguments, any number of times and from any
/// thread.
template <class Result, class Gradients>
class Pullback {
 public:
  Pullback(std::shared_ptr<const detail::Tape> tape, Gradients model)
      : tape_(std::move(tape)), model_(std::move(model)) {}

  Gradients operator()(const Result& cotangent, Caller caller = {}) const {
    CallScope scope("pullback", caller);
    Gradients gradients = model_;
    detail::pull_back(*tape_, cotangent, gradients);
    return gradients;
  }

 private:
  std::shared_ptr<const detail::Tape> tape_;
  Gradients model_;
};

/// Returns `function(args...)` and its Pullback, which gives a tuple if there are several arguments.
template <class F, class... Args>
auto vjp(F&& function, Args&&... args) {
  auto model = detail::bundle(args...);
  detail::Recording recording;
  auto [result, tape] = [&]<std::size_t... i>(std::index_sequence<i...>) {
    return detail::record<i...>(recording, function, std::forward<Args>(args)...);
  }
  (std::index_sequence_for<Args...>());
  recording.commit();
  return std::pair{std::move(result),
                   Pullback<decltype(result), decltype(model)>(std::move(tape), std::move(model))};
}

}  // namespace wengert
