#pragma once

#include <functional>
#include <string_view>

#include "wengert/tensor/create.h"
#include "wengert/tensor/tree.h"

namespace wengert::optim {

/// Where a minimisation stands.
struct LbfgsProgress {
  int iterations = 0;
  int evaluations = 0;  ///< Calls of the objective.
  double value = 0;
  double gradient_size = 0;  ///< The largest magnitude among the gradient's real components.
};

struct LbfgsOptions {
  int history = 10;  ///< How many steps shape the next. Each takes the memory of two f64 gradients.
  int max_iterations = 1000;
  int max_evaluations = 0;           ///< 0 sets no limit.
  double gradient_tolerance = 1e-8;  ///< Stops once `gradient_size` is no more than this.
  double decrease_tolerance = 0;     ///< Stops once a step lowers the value by no more than this share of it.
  /// Called after each iteration, when the argument holds the new point. Returns whether to go on.
  std::function<bool(const LbfgsProgress&)> callback = nullptr;
};

/// Why `lbfgs` ended.
enum class LbfgsStop {
  small_gradient,
  small_decrease,
  /// Nothing lower lies along the gradient: rounding hides what is left, or the gradient is wrong.
  no_descent,
  iteration_limit,
  evaluation_limit,
  callback,
};

/// A clause for people: "the gradient is small".
std::string_view describe(LbfgsStop stop);

/// Where `lbfgs` ended, and why.
struct LbfgsResult : LbfgsProgress {
  LbfgsStop stop = LbfgsStop::small_gradient;
};

namespace detail {

/// The trained tensors of `tree` as one f64 vector, in which a complex tensor is its two parts.
Tensor to_real_vector(wengert::detail::TreeRef tree);
void from_real_vector(wengert::detail::TreeRef tree, const Tensor& vector);

/// Numbers that lie side by side in memory of their own. A span or an Eigen map would share it with its
/// copies.
template <class T>
concept OwnsDoubles = std::default_initializable<T> && requires(T& numbers) {
  { numbers.data() } -> std::same_as<double*>;
  { std::as_const(numbers).data() } -> std::same_as<const double*>;
};

template <class T>
concept Unknowns = Tree<T> || OwnsDoubles<T>;

template <OwnsDoubles T>
Tensor to_real_vector(const T& numbers) {
  return tensor(std::span(numbers.data(), numbers.size()));
}
template <OwnsDoubles T>
void from_real_vector(T& numbers, const Tensor& vector) {
  vector.copy_to(std::as_writable_bytes(std::span(numbers.data(), numbers.size())));
}

/// L-BFGS on f64 vectors. `objective` gives the value and the gradient, and `accept` hears of each new point.
LbfgsResult lbfgs(FunctionRef<std::pair<Tensor, Tensor>(const Tensor&)> objective, const Tensor& start,
                  FunctionRef<void(const Tensor&)> accept, const LbfgsOptions& options, Caller caller);

}  // namespace detail

/// Moves `x` to a local minimum of a smooth function, by L-BFGS with a strong-Wolfe line search.
///
/// `x` is a tree of real or complex tensors on any device, or a std::vector, std::array or Eigen vector of
/// doubles. `objective(x)` returns a pair of the value and the gradient, which is shaped like `x`, and must
/// give the same ones each time:
///
///     optim::lbfgs(compile(value_and_grad(loss)), model, {.max_iterations = 500});
///
/// A trial step that gives NaN or infinity is shortened. `x` always holds the lowest point accepted, also if
/// the objective throws. Throws Error if an option is out of range, or if the start is not finite.
template <class Objective, detail::Unknowns T>
LbfgsResult lbfgs(Objective&& objective, T& x, const LbfgsOptions& options = {}, Caller caller = {}) {
  static_assert(!std::is_convertible_v<decltype(objective(std::as_const(x))), Tensor>,
                "The objective of lbfgs must return the value and the gradient, as value_and_grad(f) does.");
  T trial = x;
  const auto on_vectors = [&](const Tensor& point) {
    detail::from_real_vector(trial, point);
    const auto [value, gradient] = objective(std::as_const(trial));
    return std::pair<Tensor, Tensor>(value, detail::to_real_vector(gradient));
  };
  const auto accept = [&](const Tensor& point) { detail::from_real_vector(x, point); };
  return detail::lbfgs(on_vectors, detail::to_real_vector(x), accept, options, caller);
}

}  // namespace wengert::optim
