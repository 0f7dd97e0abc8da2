#pragma once

// What Eigen needs to know of an element, and what the derivatives need to know of Eigen's containers.
// Include scalar/eigen.h, without which the solvers would lose derivatives.

#include <Eigen/Core>
#include <Eigen/SparseCore>

#include "wengert/scalar.h"

namespace wengert::scalar {
namespace detail {

/// A plain number, or a layer of a nested one, that mixes with `X` to give an `X`.
template <class Inner, class X>
concept Within = Layered<X> && Operand<Inner> && !holds<Inner, typename X::Level> && Lifts<Inner, X> &&
                 (!std::is_arithmetic_v<Inner> || std::is_same_v<Inner, PlainReal<X>>);

template <class X>
concept HasLayeredElements = Layered<typename Eigen::internal::traits<std::remove_cvref_t<X>>::Scalar>;

template <class X>
requires std::is_class_v<typename Eigen::internal::traits<X>::XprKind>
struct Family<X> {
  static_assert(X::IsVectorAtCompileTime,
                "Derivatives are taken at a vector: for a matrix m, pass m.reshaped()");

  template <class T>
  static auto vector(const std::vector<T>& elements) {
    using Shaped =
        std::conditional_t<std::is_same_v<typename Eigen::internal::traits<X>::XprKind, Eigen::ArrayXpr>,
                           Eigen::Array<T, X::RowsAtCompileTime, X::ColsAtCompileTime>,
                           Eigen::Matrix<T, X::RowsAtCompileTime, X::ColsAtCompileTime>>;
    return Shaped(Eigen::Map<const Shaped>(elements.data(), elements.size()));
  }
  template <class T>
  static Eigen::VectorX<T> any_length(const std::vector<T>& elements) {
    return Eigen::Map<const Eigen::VectorX<T>>(elements.data(), elements.size());
  }
  template <class T>
  static Eigen::MatrixX<T> matrix(const Matrix<T>& elements) {
    return Eigen::Map<const Eigen::MatrixX<T>>(elements.data(), elements.cols(), elements.rows()).transpose();
  }
};

}  // namespace detail

/// A view of `matrix`, which any `Eigen::SparseMatrix<T>` can be made from.
template <class T>
Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor>> to_eigen(const SparseMatrix<T>& matrix) {
  return {Eigen::Index(matrix.rows), Eigen::Index(matrix.cols), Eigen::Index(matrix.values.size()),
          matrix.row_starts.data(),  matrix.columns.data(),     matrix.values.data()};
}

/// A copy, as a view of a temporary would dangle.
template <class T>
Eigen::SparseMatrix<T> to_eigen(SparseMatrix<T>&& matrix) {
  return to_eigen(std::as_const(matrix));
}

}  // namespace wengert::scalar

namespace Eigen {

template <wengert::scalar::Layered X>
struct NumTraits<X> : GenericNumTraits<X> {
  using Plain = NumTraits<wengert::scalar::Plain<X>>;
  using Real = wengert::scalar::detail::Real<X>;
  using NonInteger = X;
  using Literal = wengert::scalar::PlainReal<X>;

  enum {
    IsComplex = Plain::IsComplex,
    RequireInitialization = 1,
    // High enough that Eigen computes a value once, rather than again for each use.
    ReadCost = 2,
    AddCost = 8,
    MulCost = 12,
  };

  static Real epsilon() { return Plain::epsilon(); }
  static Real dummy_precision() { return Plain::dummy_precision(); }
  static int digits10() { return Plain::digits10(); }
};

template <class X, wengert::scalar::detail::Within<X> Inner, class Operation>
struct ScalarBinaryOpTraits<X, Inner, Operation> {
  using ReturnType = X;
};

template <class Inner, class X, class Operation>
requires wengert::scalar::detail::Within<Inner, X>
struct ScalarBinaryOpTraits<Inner, X, Operation> {
  using ReturnType = X;
};

namespace internal {

/// Eigen's blocked products take one type of element, and gain nothing on these.
template <class Lhs, class Rhs>
requires wengert::scalar::detail::HasLayeredElements<Lhs> || wengert::scalar::detail::HasLayeredElements<Rhs>
struct product_type<Lhs, Rhs> {
  enum {
    value = traits<std::remove_cvref_t<Lhs>>::RowsAtCompileTime == 1 &&
                    traits<std::remove_cvref_t<Rhs>>::ColsAtCompileTime == 1
                ? InnerProduct
                : CoeffBasedProductMode,
    ret = value,
  };
};

}  // namespace internal
}  // namespace Eigen
