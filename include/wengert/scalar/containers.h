#pragma once

// The vectors that functions take and return, and the matrices of their derivatives.

#include <array>
#include <iosfwd>
#include <span>
#include <vector>

#include "wengert/scalar/number.h"

namespace wengert::scalar {

/// A dense matrix, stored row by row. An element is `m(i, j)` or `m[i][j]`.
template <class T>
class Matrix {
 public:
  Matrix() = default;
  Matrix(std::size_t rows, std::size_t cols) : rows_(rows), cols_(cols), elements_(rows * cols, T(0)) {}

  std::size_t rows() const { return rows_; }
  std::size_t cols() const { return cols_; }
  const T* data() const { return elements_.data(); }

  T& operator()(std::size_t row, std::size_t col) { return elements_[row * cols_ + col]; }
  const T& operator()(std::size_t row, std::size_t col) const { return elements_[row * cols_ + col]; }
  std::span<const T> operator[](std::size_t row) const { return {data() + row * cols_, cols_}; }

  bool operator==(const Matrix&) const = default;

  /// Prints a row to a line.
  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out,
                                                      const Matrix& matrix) {
    for (std::size_t row = 0; row < matrix.rows_; ++row) {
      if (row > 0) out << '\n';
      for (std::size_t col = 0; col < matrix.cols_; ++col) out << (col > 0 ? " " : "") << matrix(row, col);
    }
    return out;
  }

 private:
  std::size_t rows_ = 0, cols_ = 0;
  std::vector<T> elements_;
};

/// Anything with a size and numbers at `x[i]`.
template <class X>
concept Vector = requires(const X& x) {
  std::size(x);
  requires detail::Operand<std::remove_cvref_t<decltype(x[0])>>;
};

namespace detail {

template <class X>
using ElementOf = std::remove_cvref_t<decltype(std::declval<const X&>()[0])>;

/// The containers of the same kind as `X`, for elements of any type.
template <class X>
struct Family {
  static_assert(
      !requires { X::RowsAtCompileTime; }, "For Eigen's vectors, include <wengert/scalar/eigen.h>");

  /// With the length of an `X`.
  template <class T>
  static std::vector<T> vector(std::vector<T> elements) {
    return elements;
  }
  template <class T>
  static std::vector<T> any_length(std::vector<T> elements) {
    return elements;
  }
  template <class T>
  static Matrix<T> matrix(Matrix<T> elements) {
    return elements;
  }
};

template <class Element, std::size_t N>
struct Family<std::array<Element, N>> : Family<std::vector<Element>> {
  template <class T>
  static std::array<T, N> vector(std::vector<T> elements) {
    std::array<T, N> result;
    for (std::size_t i = 0; i < N; ++i) result[i] = std::move(elements[i]);
    return result;
  }
};

/// `function` of each element of `x`.
template <Vector X, class F>
auto each(const X& x, const F& function) {
  const std::size_t size = std::size(x);
  std::vector<std::remove_cvref_t<decltype(function(x[0]))>> results;
  results.reserve(size);
  for (std::size_t i = 0; i < size; ++i) results.push_back(function(x[i]));
  return results;
}

template <class F, class X>
decltype(auto) call_on_variables(F& f, X& x) {
  static_assert(
      requires { f(x); },
      "The function gets one argument, with Wengert's numbers in place of double. Declare that as "
      "const auto&, and make what it calls a template on the type of number.");
  return f(x);
}

/// What a function returned, as one number. Eigen's `x.transpose() * a * x` is one.
template <class Y>
auto number_of(const Y& y) {
  if constexpr (Operand<Y>) {
    return y;
  } else if constexpr (requires { requires Y::SizeAtCompileTime == 1; }) {
    return y.value();
  } else {
    static_assert(Operand<Y>, "gradient needs a function that returns one number: for several, use jacobian");
    return 0;
  }
}

/// What a function returned, as a std::vector: a vector's elements, or one number.
template <class Y>
auto elements_of(Y y) {
  if constexpr (Operand<Y>) {
    return std::vector<Y>{std::move(y)};
  } else if constexpr (std::is_same_v<Y, std::vector<ElementOf<Y>>>) {
    return y;
  } else if constexpr (requires { y.eval(); }) {
    return each(y.eval(), [](const auto& element) { return element; });
  } else {
    return each(y, [](const auto& element) { return element; });
  }
}

}  // namespace detail
}  // namespace wengert::scalar
