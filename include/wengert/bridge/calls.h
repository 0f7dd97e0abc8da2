#pragma once

// Tensor code that calls scalar code, and the reverse. docs/scalars-and-tensors.md has the details.

#include "wengert/base/function_ref.h"
#include "wengert/scalar/derivatives.h"
#include "wengert/scalar/dual.h"
#include "wengert/scalar/var.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/walk.h"

namespace wengert {
namespace detail {

using Vars = std::vector<Var<double>>;

Tensor call_scalar(FunctionRef<Vars(std::span<Vars>)> function, std::initializer_list<Tensor> arguments,
                   bool returns_one, Caller caller);

/// A function from a vector to a tensor, traced at one point, with the tensors that it captured.
class TensorCall {
 public:
  TensorCall(FunctionRef<Tensor(const Tensor&)> function, std::span<const double> point, DType dtype,
             Caller caller);

  /// The function from the input and its tangent, end to end, to the result's tangent.
  TensorCall forward() const;
  /// The function from the input and the result's cotangent, end to end, to the input's cotangent.
  TensorCall reverse() const;

  std::vector<double> operator()(const std::vector<double>& x) const;
  Vars operator()(const Vars& x) const;

  std::vector<float> operator()(const std::vector<float>& x) const {
    const std::vector<double> y = (*this)(std::vector<double>(x.begin(), x.end()));
    return {y.begin(), y.end()};
  }

  template <class T>
  std::vector<Var<T>> operator()(const std::vector<Var<T>>& x) const {
    const std::vector<T> point = primals_of(x);
    const auto pull_back = [back = reverse(), point](std::span<const T> cotangents, std::span<T> results) {
      std::vector<T> both = point;
      both.insert(both.end(), cotangents.begin(), cotangents.end());
      const std::vector<T> pulled = back(both);
      for (std::size_t i = 0; i < pulled.size(); ++i) results[i] = pulled[i];
    };
    return scalar::Tape<T>::attach(x, (*this)(point), pull_back);
  }

  template <class T, int N, class Tag>
  std::vector<Dual<T, N, Tag>> operator()(const std::vector<Dual<T, N, Tag>>& x) const {
    std::vector<T> both = primals_of(x);
    const std::vector<T> values = (*this)(both);
    std::vector<Dual<T, N, Tag>> y(values.begin(), values.end());
    const TensorCall push_forward = forward();
    both.resize(2 * x.size());
    for (int direction = 0; direction < N; ++direction) {
      for (std::size_t i = 0; i < x.size(); ++i) both[x.size() + i] = x[i].tangent[direction];
      const std::vector<T> tangents = push_forward(both);
      for (std::size_t i = 0; i < y.size(); ++i) y[i].tangent[direction] = tangents[i];
    }
    return y;
  }

 private:
  struct Data;

  explicit TensorCall(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

  template <class X>
  static std::vector<typename X::Primal> primals_of(const std::vector<X>& x) {
    return scalar::detail::each(x, [](const X& element) { return element.primal; });
  }

  std::shared_ptr<const Data> data_;
};

template <class T>
inline constexpr bool calls_tensors = std::is_same_v<T, double> || std::is_same_v<T, float>;
template <class T>
inline constexpr bool calls_tensors<Var<T>> = calls_tensors<T>;
template <class T, int N, class Tag>
inline constexpr bool calls_tensors<Dual<T, N, Tag>> = calls_tensors<T>;

/// Whether `F` is a tree that may hold weights. The result of a transform is one only if its function is.
template <class F>
constexpr bool is_network() {
  if constexpr (requires { typename F::Wrapped; }) {
    return is_network<typename F::Wrapped>();
  } else {
    return HasFields<F> || WalksItself<F>;
  }
}

/// The type of a network's weights, if it has any, and else `otherwise`.
DType weight_type(TreeRef network, DType otherwise);

}  // namespace detail

/// Calls scalar code from tensor code. `function` gets the elements of each argument, in row-major order, as
/// a `std::vector<Var<double>>`. It returns a number, which gives a tensor without axes, or a vector of them.
///
///     grad([&](Tensor x) { return square(call_scalar(simulate, x) - 1); })(x);
///
/// First derivatives, in either mode, reach the arguments and whatever `call_tensor` uses inside. Throws
/// Error for a higher one, for a GPU's tensor, and where values cannot be read: under `compile`, `vmap` and
/// control flow.
template <class F, std::convertible_to<Tensor>... Rest>
Tensor call_scalar(F&& function, const detail::Located& first, const Rest&... rest) {
  return [&]<std::size_t... i>(std::index_sequence<i...> /*positions*/) {
    using Result = std::remove_cvref_t<decltype(function(std::declval<std::span<detail::Vars>>()[i]...))>;
    const auto call = [&](std::span<detail::Vars> inputs) {
      const auto outputs = scalar::detail::elements_of(function(inputs[i]...));
      return detail::Vars(outputs.begin(), outputs.end());
    };
    return detail::call_scalar(call, {first.tensor, Tensor(rest)...}, scalar::detail::Operand<Result>,
                               first.caller);
  }
  (std::index_sequence_for<Tensor, Rest...>());
}

/// Calls tensor code, such as a network, from scalar code. `function` gets the numbers in `x` as a vector: of
/// the type of its weights if it is a network, and else of their own. The elements of its result
/// come back as numbers like those in `x`.
///
///     auto force = call_tensor(net, state);
///
/// The numbers are `double`, `float`, or any nesting of Dual and Var on these, so every order of derivative
/// works. `function` must change nothing outside itself. If `grad` or `jvp` is following a tensor that it
/// uses, this must be inside `call_scalar`, on its Vars, and throws Error otherwise.
template <class F, scalar::Vector X>
auto call_tensor(F&& function, const X& x, Caller caller = {}) {
  using Number = scalar::detail::ElementOf<X>;
  static_assert(
      detail::calls_tensors<Number>,
      "call_tensor takes double, float, or Duals and Vars of these. A recording cannot hold tensor code");
  const auto point = scalar::detail::each(x, [](const Number& element) -> double { return value(element); });
  DType dtype = dtype_of<scalar::Plain<Number>>;
  if constexpr (detail::is_network<std::remove_cvref_t<F>>()) dtype = detail::weight_type(function, dtype);
  const detail::TensorCall call([&](const Tensor& input) -> Tensor { return std::as_const(function)(input); },
                                point, dtype, caller);
  return scalar::detail::Family<X>::any_length(
      call(scalar::detail::each(x, [](const Number& element) { return element; })));
}

}  // namespace wengert
