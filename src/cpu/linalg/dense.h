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
        buffer_(Buffer::allocate(rows * stride * sizeof(Scalar))) {}
  Dense(Dense&&) noexcept = default;

  Scalar* operator[](std::int64_t row) { return reinterpret_cast<Scalar*>(buffer_.data()) + row * stride; }
  const Scalar* operator[](std::int64_t row) const {
    return reinterpret_cast<const Scalar*>(buffer_.data()) + row * stride;
  }

  const std::int64_t rows, columns, stride;

 private:
  Buffer buffer_;
};

// Factorizations take this many rows or columns through one product, and finish each alone.
inline constexpr std::int64_t factorization_block = 16;

/// c[rows, columns] += a[rows, depth] b[depth, columns]. The three may be separate parts of one matrix.
template <class Scalar>
void add_product(Dense<Scalar>& c, const Dense<Scalar>& a, const Dense<Scalar>& b, Range rows, Range depth,
                 Range columns);

template <class Scalar>
void scale_row(Dense<Scalar>& x, std::int64_t row, Range columns, Scalar factor);

}  // namespace wengert::kernels
