#pragma once

// Derivatives of functions of numbers.
//
// `x` is a std::vector, std::array, std::span, Eigen vector or braced list. `f` gets a container of the same
// kind (for a span, a std::vector) of `Var<T>`, or for a Hessian of `Var<Var<T>>`, and is called once.

#include <utility>

#include "wengert/scalar/containers.h"
#include "wengert/scalar/sweeps.h"

namespace wengert::scalar {
namespace detail {

/// An inner function that uses an outer derivative's numbers has a type of its own, and so has its own tag.
template <class F, class T>
struct DerivativeOf;

/// The elements of `x` as variables. A complex one is two.
template <class T, Vector X>
auto variables_of(Tape<T>& tape, const X& x) {
  return Family<X>::vector(each(x, [&](const ElementOf<X>& element) {
    if constexpr (Complex<ElementOf<X>>) {
      const Var<T> re = tape.variable(real(element)), im = tape.variable(imag(element));
      return Var<ElementOf<X>>(element, {re.link, im.link});
    } else {
      return tape.variable(element);
    }
  }));
}

/// `y` without the layer of Var. Around that it may have the Duals of enclosing derivatives.
template <class T, class Y>
auto without_var(const Y& y) {
  if constexpr (!holds<Y, VarLevel<T>>) {
    return add(y, T(0));
  } else if constexpr (At<Y, VarLevel<T>>) {
    return y.primal;
  } else {
    typename Y::template On<decltype(without_var<T>(y.primal))> result(without_var<T>(y.primal));
    for (std::size_t i = 0; i < y.tangent.size(); ++i) result.tangent[i] = without_var<T>(y.tangent[i]);
    return result;
  }
}

/// The derivatives of such a `y` in the tape's variables.
template <class T, class Y>
auto derivatives_of(Tape<T>& tape, const Y& y) {
  using Result = decltype(without_var<T>(y));
  if constexpr (!holds<Y, VarLevel<T>>) {
    return std::vector<Result>(tape.gradient(Var<T>()).size(), Result(0));
  } else if constexpr (std::is_same_v<Y, Var<T>>) {
    return tape.gradient(y);
  } else if constexpr (At<Y, VarLevel<T>>) {
    const std::vector<T> re = tape.gradient(real(y)), im = tape.gradient(imag(y));
    std::vector<Result> results;
    for (std::size_t i = 0; i < re.size(); ++i) results.push_back(from_parts<Result>(re[i], im[i]));
    return results;
  } else {
    auto results = each(derivatives_of(tape, y.primal), [](const auto& primal) { return Result(primal); });
    for (std::size_t i = 0; i < y.tangent.size(); ++i) {
      const auto tangents = derivatives_of(tape, y.tangent[i]);
      for (std::size_t j = 0; j < results.size(); ++j) results[j].tangent[i] = tangents[j];
    }
    return results;
  }
}

template <class Z, class T>
auto paired(const std::vector<T>& parts) {
  std::vector<decltype(from_parts<Z>(T(), T()))> results;
  for (std::size_t i = 0; i < parts.size(); i += 2) results.push_back(from_parts<Z>(parts[i], parts[i + 1]));
  return results;
}

/// Sweeps forward if there are fewer columns than rows, and else in reverse.
template <class T>
Matrix<T> swept_jacobian(const Tape<T>& tape, const std::vector<Var<T>>& outputs, std::size_t cols) {
  constexpr int width = Sweep<T>::width;
  const std::size_t rows = outputs.size();
  Matrix<T> result(rows, cols);
  const Cells cells(tape.nodes(), cols, outputs);
  Sweep<T> sweep(tape.nodes(), cells);
  for (std::size_t first = 0, count = cols < rows ? cols : rows; first < count; first += width) {
    const int lanes = count - first < width ? static_cast<int>(count - first) : width;
    if (cols <= rows) {
      sweep.begin_forward();
      for (int lane = 0; lane < lanes; ++lane) sweep.variable(first + lane)[lane] = T(1);
      sweep.forward();
      for (std::size_t row = 0; row < rows; ++row) {
        for (int lane = 0; lane < lanes; ++lane)
          result(row, first + lane) = sweep.tangent(outputs[row], lane);
      }
    } else {
      sweep.begin_reverse();
      for (int lane = 0; lane < lanes; ++lane) sweep.seed(outputs[first + lane], lane);
      sweep.reverse();
      for (std::size_t col = 0; col < cols; ++col) {
        for (int lane = 0; lane < lanes; ++lane) result(first + lane, col) = sweep.variable(col)[lane];
      }
    }
  }
  return result;
}

/// Each input is `parts` variables, and the derivative is in the first of them.
template <class T, class Y>
auto jacobian_of(Tape<T>& tape, const std::vector<Y>& outputs, std::size_t cols, std::size_t parts) {
  if constexpr (std::is_same_v<Y, Var<T>>) {
    for (const Y& output : outputs) Tape<T>::check(output.link);
    if (!tape.has_outside_operations() && tape.has_just_variables(cols))
      return swept_jacobian(tape, outputs, cols);
  }
  Matrix<decltype(without_var<T>(outputs[0]))> result(outputs.size(), cols);
  for (std::size_t row = 0; row < outputs.size(); ++row) {
    const auto derivatives = derivatives_of(tape, outputs[row]);
    for (std::size_t col = 0; col < cols; ++col) result(row, col) = derivatives[col * parts];
  }
  return result;
}

}  // namespace detail

/// `f(x)` and its derivative, in forward mode. `f` takes a Dual, and returns a number or a vector of them.
template <class F, Number T>
auto value_and_derivative(F&& f, const T& x) {
  using Input = Dual<T, 1, detail::DerivativeOf<std::remove_cvref_t<F>, T>>;
  const auto split = [](const auto& y) {
    if constexpr (detail::holds<std::remove_cvref_t<decltype(y)>, typename Input::Level>) {
      const auto& dual = Input::Level::hoisted(y);
      return std::pair{dual.primal, dual.tangent[0]};
    } else {
      const auto constant = add(y, T(0));
      return std::pair{constant, decltype(constant)(0)};
    }
  };
  const Input input = Input::variable(x);
  const auto y = detail::call_on_variables(f, input);
  using Y = std::remove_const_t<decltype(y)>;
  if constexpr (detail::Operand<Y>) {
    return split(y);
  } else {
    const auto outputs = detail::elements_of(y);
    return std::pair{
        detail::Family<Y>::vector(detail::each(outputs, [&](auto& e) { return split(e).first; })),
        detail::Family<Y>::vector(detail::each(outputs, [&](auto& e) { return split(e).second; }))};
  }
}

/// The derivative alone.
template <class F, Number T>
auto derivative(F&& f, const T& x) {
  return value_and_derivative(f, x).second;
}

/// `f(x)`, which is one number, and its gradient, in reverse mode. For complex numbers the gradient is
/// d/dx + i d/dy of the real part of `f`.
template <class F, Vector X = std::vector<double>>
auto value_and_gradient(F&& f, const X& x) {
  using T = detail::Real<detail::ElementOf<X>>;
  Tape<T> tape;
  auto inputs = detail::variables_of(tape, x);
  const auto y = detail::number_of(detail::call_on_variables(f, inputs));
  auto derivatives = [&] {
    if constexpr (Complex<std::remove_const_t<decltype(y)>>) {
      return detail::derivatives_of(tape, real(y));
    } else {
      return detail::derivatives_of(tape, y);
    }
  }();
  if constexpr (Complex<detail::ElementOf<X>>) {
    return std::pair{detail::without_var<T>(y),
                     detail::Family<X>::vector(detail::paired<detail::ElementOf<X>>(derivatives))};
  } else {
    return std::pair{detail::without_var<T>(y), detail::Family<X>::vector(std::move(derivatives))};
  }
}

/// The gradient alone.
template <class F, Vector X = std::vector<double>>
auto gradient(F&& f, const X& x) {
  return value_and_gradient(f, x).second;
}

/// `f(x)`, which is a vector, and the matrix with a row for each of its elements. For a complex input the
/// derivative is along the real axis, which for a holomorphic `f` is its complex derivative.
template <class F, Vector X = std::vector<double>>
auto value_and_jacobian(F&& f, const X& x) {
  using T = detail::Real<detail::ElementOf<X>>;
  Tape<T> tape;
  auto inputs = detail::variables_of(tape, x);
  const auto outputs = detail::elements_of(detail::call_on_variables(f, inputs));
  auto matrix = detail::jacobian_of(tape, outputs, std::size(x), Complex<detail::ElementOf<X>> ? 2 : 1);
  auto values = detail::each(outputs, [](const auto& y) { return detail::without_var<T>(y); });
  return std::pair{detail::Family<X>::any_length(std::move(values)),
                   detail::Family<X>::matrix(std::move(matrix))};
}

/// The Jacobian alone.
template <class F, Vector X = std::vector<double>>
auto jacobian(F&& f, const X& x) {
  return value_and_jacobian(f, x).second;
}

template <class Value, class Gradient, class Hessian>
struct SecondOrder {
  Value value;
  Gradient gradient;
  Hessian hessian;
};

/// `auto [value, gradient, hessian] = value_gradient_and_hessian(f, x);`
template <class F, Vector X = std::vector<double>>
auto value_gradient_and_hessian(F&& f, const X& x) {
  using T = detail::Real<detail::ElementOf<X>>;
  Tape<T> tape;
  const auto [y, slopes] = value_and_gradient(f, detail::variables_of(tape, x));
  const auto outputs = detail::elements_of(slopes);
  auto value = detail::without_var<T>(y);
  auto first =
      detail::Family<X>::vector(detail::each(outputs, [](auto& e) { return detail::without_var<T>(e); }));
  auto second = detail::Family<X>::matrix(
      detail::jacobian_of(tape, outputs, std::size(x), Complex<detail::ElementOf<X>> ? 2 : 1));
  return SecondOrder<decltype(value), decltype(first), decltype(second)>{std::move(value), std::move(first),
                                                                         std::move(second)};
}

/// The Jacobian of the gradient.
template <class F, Vector X = std::vector<double>>
auto hessian(F&& f, const X& x) {
  return value_gradient_and_hessian(f, x).hessian;
}

}  // namespace wengert::scalar
