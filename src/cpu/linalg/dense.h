#pragma once

#include <complex>
#include <limits>

#include "cpu/caches.h"
#include "cpu/products/routines.h"

namespace wengert::kernels {

using Complex = std::complex<double>;

inline double conjugate(double x) { return x; }
inline Complex conjugate(Complex z) { return std::conj(z); }

/// Within a factor of two of the absolute value, and far quicker.
inline double size_of_entry(double x) { return std::abs(x); }
inline double size_of_entry(Complex z) { return std::abs(z.real()) + std::abs(z.imag()); }

/// Zero, or so small that it has lost digits and its reciprocal may overflow.
template <class Scalar>
bool is_below_normal(Scalar x) {
  return size_of_entry(x) < std::numeric_limits<double>::min();
}

/// A row-major matrix of double or Complex, whose rows start on cache lines.
template <class Scalar>
class Dense {
 public:
  /// Uninitialised.
  Dense(std::int64_t rows, std::int64_t columns)
      : rows(rows),
        columns(columns),
        stride(odd_lines<Scalar>(columns)),
        data_(RecycledAllocator<Scalar>().allocate(rows * stride)) {}
  Dense(Dense&& other) noexcept
      : rows(other.rows),
        columns(other.columns),
        stride(other.stride),
        data_(std::exchange(other.data_, nullptr)) {}
  ~Dense() {
    if (data_ != nullptr) RecycledAllocator<Scalar>().deallocate(data_, rows * stride);
  }

  Scalar* operator[](std::int64_t row) { return data_ + row * stride; }
  const Scalar* operator[](std::int64_t row) const { return data_ + row * stride; }
  Matrix<Scalar> view() { return {data_, stride}; }
  Matrix<const Scalar> view() const { return {data_, stride}; }

  const std::int64_t rows, columns, stride;

 private:
  Scalar* data_;
};

// Factorizations take this many rows or columns through one product, and finish each alone.
inline constexpr std::int64_t factorization_block = 16;

/// The real numbers of a matrix with contiguous rows.
template <class Scalar>
auto parts_of(Matrix<Scalar> z) {
  using Part = std::conditional_t<std::is_const_v<Scalar>, const double, double>;
  constexpr Index parts = std::is_same_v<const Scalar, const Complex> ? 2 : 1;
  return Matrix<Part>{reinterpret_cast<Part*>(z.data), parts * z.row_stride};
}

/// Up to here plain loops beat a call of the vector kernel, whose masked stores delay the next step's loads.
inline constexpr Index most_tiny_entries = 144;

template <class Scalar>
bool is_tiny(const Dense<Scalar>& matrix) {
  return std::is_same_v<Scalar, double> && matrix.rows * matrix.columns <= most_tiny_entries;
}

template <class Scalar>
void add_product_in_vectors(Dense<Scalar>& c, const Dense<Scalar>& a, const Dense<Scalar>& b, Range rows,
                            Range depth, Range columns);
template <class Scalar>
void scale_row_in_vectors(Dense<Scalar>& x, Index row, Range columns, Scalar factor);

/// c[rows, columns] += a[rows, depth] b[depth, columns]. The three may be separate parts of one matrix.
template <class Scalar>
[[gnu::always_inline]] inline void add_product(Dense<Scalar>& c, const Dense<Scalar>& a,
                                               const Dense<Scalar>& b, Range rows, Range depth,
                                               Range columns) {
  if (rows.begin >= rows.end || depth.begin >= depth.end || columns.begin >= columns.end) return;
  if (!is_tiny(b) || !is_tiny(c)) return add_product_in_vectors(c, a, b, rows, depth, columns);
  for (Index i = rows.begin; i < rows.end; ++i) {
    for (Index j = columns.begin; j < columns.end; ++j) {
      Scalar total = c[i][j];
      for (Index k = depth.begin; k < depth.end; ++k) total += a[i][k] * b[k][j];
      c[i][j] = total;
    }
  }
}

template <class Scalar>
[[gnu::always_inline]] inline void scale_row(Dense<Scalar>& x, Index row, Range columns, Scalar factor) {
  if (!is_tiny(x)) return scale_row_in_vectors(x, row, columns, factor);
  for (Index j = columns.begin; j < columns.end; ++j) x[row][j] *= factor;
}

}  // namespace wengert::kernels
