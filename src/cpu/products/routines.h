#pragma once

// The vector code under every product. It is small and built for each instruction set; the kernels that
// arrange calls to it are plain C++, built once.

#include <cstdint>
#include <span>

namespace wengert::kernels {

/// A count of elements, or a distance in elements.
using Index = std::int64_t;

/// Where the rows of a matrix start: at the offsets in `table`, or without one, `stride` apart.
struct Rows {
  Index stride = 0;
  const Index* table = nullptr;
};

inline constexpr Index one_run[] = {0};

/// C = A B, or C += A B, where A need not exist as a matrix.
///
/// A row of A is a series of runs: element i of run j of row r is `a[a_rows(r) + runs[j] + i * a_step]`. That
/// describes a matrix in either order, and also the patches of an image or their transpose.
template <class T>
struct Product {
  Index rows, columns;

  const T* a;
  Rows a_rows;
  std::span<const Index> runs = one_run;
  Index run_length;
  Index a_step = 1;

  const T* b;
  Index b_stride;  ///< From one row to the next. Positive.
  Index b_panel;   ///< From one panel of columns to the next: the panel's width, unless B is packed.

  T* c;
  Rows c_rows;  ///< May overlap when accumulating.
  bool accumulate = false;
};

template <class T>
struct Multipliers {
  Index lanes;
  Index panel;  ///< How many columns one pass over A computes.
  void (*multiply)(const Product<T>&);
};

/// Elements at `data[row * row_stride + column * column_stride]`.
template <class T>
struct Matrix {
  T* data;
  Index row_stride, column_stride = 1;

  Matrix from(Index row, Index column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
  operator Matrix<const T>() const { return {data, row_stride, column_stride}; }
};

/// The Product of three matrices. The rows of B and C are contiguous.
template <class T>
Product<T> matrix_product(const Matrix<const T>& a, const Matrix<const T>& b, const Matrix<T>& c, Index rows,
                          Index depth, Index columns, Index b_panel, bool accumulate) {
  return {.rows = rows,
          .columns = columns,
          .a = a.data,
          .a_rows = {a.row_stride},
          .run_length = depth,
          .a_step = a.column_stride,
          .b = b.data,
          .b_stride = b.row_stride,
          .b_panel = b_panel,
          .c = c.data,
          .c_rows = {c.row_stride},
          .accumulate = accumulate};
}

/// C = A B, or C += A B.
template <class T>
struct ThinProduct {
  Index rows, columns, depth;
  Matrix<const T> a, b;
  Matrix<T> c;
  bool accumulate;
};

template <class T>
struct ThinMultipliers {
  /// The rows of A and the columns of B are contiguous. The vector lanes hold the depth.
  void (*dots)(const ThinProduct<T>&);
  /// C is one contiguous row, and the rows of B are contiguous.
  void (*row)(const ThinProduct<T>&);
};

template <class T>
struct Movers {
  /// The rows of `to` are contiguous, and either the rows or the columns of `from`.
  void (*copy)(const Matrix<const T>& from, const Matrix<T>& to, Index rows, Index columns);
  void (*add)(const T* from, T* to, Index count);
};

// For the instruction set in use. T is float or double.
template <class T>
Multipliers<T> multipliers();
template <class T>
ThinMultipliers<T> thin_multipliers();
template <class T>
Movers<T> movers();

}  // namespace wengert::kernels
