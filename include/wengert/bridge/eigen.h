#pragma once

// Eigen's matrices as tensors, and back, without a copy. No other header includes this one, which needs
// Eigen.

#include <Eigen/Core>

#include "wengert/bridge/strided_memory.h"
#include "wengert/tensor/create.h"

namespace wengert {

// Without the constraints, `view<float>(pointer, shape)` would instantiate a DenseBase<float>, and fail.

/// Borrows a matrix or array, or a block, map or transpose of one, with its strides. A type that is a vector
/// gives one axis, and any other two. The memory must stay alive and unchanged while the tensor is in use.
template <class Derived>
requires std::is_class_v<Derived> Tensor view(const Eigen::DenseBase<Derived>& matrix, Caller caller = {}) {
  static_assert((Derived::Flags & Eigen::DirectAccessBit) != 0,
                "This expression has no memory to borrow: assign it to a matrix first");
  const Derived& m = matrix.derived();
  if constexpr (Derived::IsVectorAtCompileTime) {
    return view(m.data(), {m.size()}, {m.innerStride()}, caller);
  } else {
    return view(m.data(), {m.rows(), m.cols()}, {m.rowStride(), m.colStride()}, caller);
  }
}
/// The tensor would outlive the matrix: give the matrix a name first.
template <class Derived>
requires std::is_class_v<Derived>
void view(const Eigen::PlainObjectBase<Derived>&& matrix, Caller caller = {}) = delete;

/// Read-only maps of any strides, as `as_matrix` and `as_vector` give.
template <class T>
using MatrixView = Eigen::Map<const Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>,
                              Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;
template <class T>
using VectorView =
    Eigen::Map<const Eigen::Matrix<T, Eigen::Dynamic, 1>, Eigen::Unaligned, Eigen::InnerStride<>>;

/// The elements of `x` where they are, whatever its strides. The map is valid until `x` is destroyed or
/// changed.
///
/// Throws Error unless `x` has two axes and `T`'s type, is on the CPU, and is followed by no transform.
template <Element T>
MatrixView<T> as_matrix(const Tensor& x, Caller caller = {}) {
  const CallScope scope("as_matrix", caller);
  const detail::Memory memory = detail::strided_memory(x, dtype_of<T>, 2);
  return {
      reinterpret_cast<const T*>(memory.first), x.size(0), x.size(1), {memory.strides[0], memory.strides[1]}};
}

/// The same for one axis.
template <Element T>
VectorView<T> as_vector(const Tensor& x, Caller caller = {}) {
  const CallScope scope("as_vector", caller);
  const detail::Memory memory = detail::strided_memory(x, dtype_of<T>, 1);
  return {reinterpret_cast<const T*>(memory.first), x.size(), Eigen::InnerStride<>(memory.strides[0])};
}

/// The map would outlive the tensor: give the tensor a name first.
template <Element T>
void as_matrix(const Tensor&& x, Caller caller = {}) = delete;
template <Element T>
void as_vector(const Tensor&& x, Caller caller = {}) = delete;

}  // namespace wengert
