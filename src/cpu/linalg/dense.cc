#include "cpu/linalg/dense.h"

namespace wengert::kernels {
namespace {

void multiply(const Matrix<double>& c, const Matrix<const double>& a, const Matrix<const double>& b,
              Index rows, Index depth, Index columns, bool accumulate) {
  const Multipliers<double> routines = multipliers<double>();
  routines.multiply(matrix_product(a, b, c, rows, depth, columns, routines.panel, accumulate));
}

Complex times_i(Complex z) { return {-z.imag(), z.real()}; }

/// A B is Re(A) B + i Im(A) B. The factor i goes to B or to the product, whichever has fewer rows.
void multiply(Matrix<Complex> c, Matrix<const Complex> a, Matrix<const Complex> b, Index rows, Index depth,
              Index columns, bool accumulate) {
  Dense<Complex> storage(rows > depth ? 2 * depth : rows, columns);
  const Matrix<Complex> spare = storage.view();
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

}  // namespace

template <class Scalar>
void add_product_in_vectors(Dense<Scalar>& c, const Dense<Scalar>& a, const Dense<Scalar>& b, Range rows,
                            Range depth, Range columns) {
  // The rows of B that one pass reads stay in the cache.
  constexpr Index deepest = 256;
  for (Index k = depth.begin; k < depth.end; k += deepest) {
    multiply({c[rows.begin] + columns.begin, c.stride}, {a[rows.begin] + k, a.stride},
             {b[k] + columns.begin, b.stride}, length(rows), std::min(deepest, depth.end - k),
             length(columns), true);
  }
}

template <class Scalar>
void scale_row_in_vectors(Dense<Scalar>& x, Index row, Range columns, Scalar factor) {
  const Matrix<Scalar> part = {x[row] + columns.begin, x.stride};
  if (length(columns) > 0) multiply(part, {&factor, 1}, part, 1, 1, length(columns), false);
}

template void add_product_in_vectors(Dense<double>&, const Dense<double>&, const Dense<double>&, Range, Range,
                                     Range);
template void add_product_in_vectors(Dense<Complex>&, const Dense<Complex>&, const Dense<Complex>&, Range,
                                     Range, Range);
template void scale_row_in_vectors(Dense<double>&, std::int64_t, Range, double);
template void scale_row_in_vectors(Dense<Complex>&, std::int64_t, Range, Complex);

}  // namespace wengert::kernels
