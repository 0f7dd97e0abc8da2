#include "cpu/linalg/dense.h"

namespace wengert::kernels {
namespace {

void multiply(const Matrix<double>& c, const Matrix<const double>& a, const Matrix<const double>& b,
              Index rows, Index depth, Index columns, bool accumulate) {
  const Multipliers<double> routines = multipliers<double>();
  routines.multiply(matrix_product(a, b, c, rows, depth, columns, routines.panel, accumulate));
}

Matrix<double> parts_of(Matrix<Complex> z) { return {reinterpret_cast<double*>(z.data), 2 * z.row_stride}; }
Matrix<const double> parts_of(Matrix<const Complex> z) {
  return {reinterpret_cast<const double*>(z.data), 2 * z.row_stride};
}
Complex times_i(Complex z) { return {-z.imag(), z.real()}; }

/// A B is Re(A) B + i Im(A) B. The factor i goes to B or to the product, whichever has fewer rows.
void multiply(Matrix<Complex> c, Matrix<const Complex> a, Matrix<const Complex> b, Index rows, Index depth,
              Index columns, bool accumulate) {
  Dense<Complex> storage(rows > depth ? 2 * depth : rows, columns);
  const Matrix<Complex> spare = {storage[0], storage.stride};
  if (rows > depth) {
    for (Index k = 0; k < depth; ++k) {
      std::copy_n(b.from(k, 0).data, columns, storage[2 * k]);
      std::transform(storage[2 * k], storage[2 * k] + columns, storage[2 * k + 1], times_i);
    }
    return multiply(parts_of(c), parts_of(a), parts_of(spare), rows, 2 * depth, 2 * columns, accumulate);
  }
  const Matrix<const double> real = {parts_of(a).data, 2 * a.row_stride, 2},
                             imag = {real.data + 1, real.row_stride, 2};
  multiply(parts_of(spare), imag, parts_of(b), rows, depth, 2 * columns, false);
  multiply(parts_of(c), real, parts_of(b), rows, depth, 2 * columns, accumulate);
  for (Index i = 0; i < rows; ++i) {
    Complex* const row = c.from(i, 0).data;
    std::transform(row, row + columns, storage[i], row, [](Complex x, Complex y) { return x + times_i(y); });
  }
}

Index length(Range range) { return range.end - range.begin; }

// Up to here plain loops beat a call of the vector kernel, whose masked stores delay the next step's loads.
template <class Scalar>
bool is_tiny(const Dense<Scalar>& matrix) {
  return std::is_same_v<Scalar, double> && matrix.rows <= 8 && matrix.columns <= 8;
}

}  // namespace

template <class Scalar>
void add_product(Dense<Scalar>& c, const Dense<Scalar>& a, const Dense<Scalar>& b, Range rows, Range depth,
                 Range columns) {
  if (length(rows) <= 0 || length(columns) <= 0) return;
  if (is_tiny(a) && is_tiny(c)) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index j = columns.begin; j < columns.end; ++j) {
        Scalar total = c[i][j];
        for (Index k = depth.begin; k < depth.end; ++k) total += a[i][k] * b[k][j];
        c[i][j] = total;
      }
    }
    return;
  }
  // The rows of B that one pass reads stay in the cache.
  constexpr Index deepest = 256;
  for (Index k = depth.begin; k < depth.end; k += deepest) {
    multiply({c[rows.begin] + columns.begin, c.stride}, {a[rows.begin] + k, a.stride},
             {b[k] + columns.begin, b.stride}, length(rows), std::min(deepest, depth.end - k),
             length(columns), true);
  }
}

template <class Scalar>
void scale_row(Dense<Scalar>& x, std::int64_t row, Range columns, Scalar factor) {
  if (is_tiny(x)) {
    for (Index j = columns.begin; j < columns.end; ++j) x[row][j] *= factor;
    return;
  }
  const Matrix<Scalar> part = {x[row] + columns.begin, x.stride};
  if (length(columns) > 0) multiply(part, {&factor, 1}, part, 1, 1, length(columns), false);
}

template void add_product(Dense<double>&, const Dense<double>&, const Dense<double>&, Range, Range, Range);
template void add_product(Dense<Complex>&, const Dense<Complex>&, const Dense<Complex>&, Range, Range, Range);
template void scale_row(Dense<double>&, std::int64_t, Range, double);
template void scale_row(Dense<Complex>&, std::int64_t, Range, Complex);

}  // namespace wengert::kernels
