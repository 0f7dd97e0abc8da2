// Determinants, and the cofactors that are their derivatives.

#include <limits>

#include "cpu/linalg/elimination.h"
#include "cpu/linalg/matrix_kernel.h"

namespace wengert::kernels {
namespace {

// A product of many pivots may leave the range of a double on its way to a result within it. So a power of
// two, which changes no digit, is set aside whenever it gets a quarter of the way there.
int exponent_to_set_aside(double size) {
  const bool is_extreme = size < 0x1p-256 || size > 0x1p256;
  return is_extreme && size != 0 && std::isfinite(size) ? std::ilogb(size) : 0;
}

double shifted(double x, int exponent) { return exponent == 0 ? x : std::ldexp(x, exponent); }
Complex shifted(Complex z, int exponent) {
  return {shifted(z.real(), exponent), shifted(z.imag(), exponent)};
}

/// mantissa 2^exponent
template <class Scalar>
struct LongProduct {
  Scalar mantissa;
  int exponent = 0;

  void operator*=(Scalar factor) { mantissa = moderated(mantissa * moderated(factor)); }

 private:
  Scalar moderated(Scalar x) {
    const int aside = exponent_to_set_aside(size_of_entry(x));
    exponent += aside;
    return shifted(x, -aside);
  }
};

template <class Scalar>
Scalar determinant(const Lu<Scalar>& lu) {
  LongProduct<Scalar> product = {lu.sign};
  for (Index k = 0; k < lu.size; ++k) product *= lu.factors[k][k];
  return shifted(product.mantissa, product.exponent);
}

template <class Scalar>
Scalar log_determinant(const Lu<Scalar>& lu) {
  Scalar sign = lu.sign;
  double logarithm = 0;
  for (Index k = 0; k < lu.size; ++k) {
    const Scalar pivot = lu.factors[k][k];
    if (pivot == Scalar(0)) return -std::numeric_limits<double>::infinity();
    if (std::isfinite(std::abs(pivot))) sign *= pivot / std::abs(pivot);
    logarithm += std::log(std::abs(pivot));
  }
  return logarithm + std::log(sign);
}

template <class Scalar>
void write_determinant(const prim::Determinant& op, const BatchItem& item, Dense<Scalar> a) {
  const auto is_nan = [](Scalar x) { return std::isnan(size_of_entry(x)); };
  for (Index i = 0; i < a.rows; ++i) {
    if (std::any_of(a[i], a[i] + a.columns, is_nan)) return item.write_nans();
  }
  const Lu<Scalar> lu(std::move(a));
  Dense<Scalar> result(1, 1);
  result[0][0] = op.logarithm ? log_determinant(lu) : determinant(lu);
  item.write(0, result);
}

// det(P) det(U) inverse(U), transposed, by back substitution that multiplies through by each pivot instead of
// dividing.
template <class Scalar>
Dense<Scalar> cofactors_of_upper(const Lu<Scalar>& lu) {
  const Dense<Scalar>& u = lu.factors;
  Dense<Scalar> cofactors(lu.size, lu.size);
  const auto is_extreme = [](Scalar x) { return exponent_to_set_aside(size_of_entry(x)) != 0; };
  bool has_extreme_entry = false;
  for (Index i = 0; i < lu.size; ++i) has_extreme_entry |= std::any_of(u[i] + i, u[i] + lu.size, is_extreme);
  LongProduct<Scalar> later_pivots = {lu.sign};
  for (Index j = lu.size - 1; j >= 0; later_pivots *= u[j][j], --j) {
    Scalar* const row = cofactors[j];
    std::fill_n(row, lu.size, 0);
    row[j] = later_pivots.mantissa;
    int exponent = later_pivots.exponent;
    for (Index i = j - 1; i >= 0; --i) {
      int of_pivot_row = 0;
      if (has_extreme_entry) {
        const auto by_size = [](Scalar x) { return size_of_entry(x); };
        of_pivot_row =
            exponent_to_set_aside(by_size(*std::ranges::max_element(u[i] + i, u[i] + j + 1, {}, by_size)));
      }
      const Scalar pivot = shifted(u[i][i], -of_pivot_row);
      Scalar sum = 0;
      double largest = 0;
      for (Index k = i + 1; k <= j; ++k) {
        sum -= shifted(u[i][k], -of_pivot_row) * row[k];
        row[k] *= pivot;
        largest = std::max(largest, size_of_entry(row[k]));
      }
      row[i] = sum;
      const int aside = exponent_to_set_aside(std::max(largest, size_of_entry(sum)));
      for (Index k = i; aside != 0 && k <= j; ++k) row[k] = shifted(row[k], -aside);
      exponent += aside + of_pivot_row;
    }
    for (Index k = 0; exponent != 0 && k <= j; ++k) row[k] = shifted(row[k], exponent);
  }
  return cofactors;
}

// The transpose of the adjugate, adj(U) inverse(L) P det(P).
template <class Scalar>
Dense<Scalar> cofactors(const Lu<Scalar>& lu) {
  Dense<Scalar> x = cofactors_of_upper(lu), result(lu.size, lu.size), l_transposed(lu.size, lu.size);
  for (Index i = 0; i < lu.size; ++i) {
    for (Index j = 0; j < i; ++j) l_transposed[j][i] = lu.factors[i][j];
  }
  substitute(l_transposed, prim::Solve::Part::upper, x, unscaled);
  for (Index i = 0; i < lu.size; ++i) std::copy_n(x[i], lu.size, result[lu.origins[i]]);
  return result;
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const prim::Determinant& op, const Request& request) {
  return make_matrix_kernel(
      request, [op](const BatchItem& item, auto a) { write_determinant(op, item, std::move(a)); });
}

std::unique_ptr<Kernel> make_kernel(const prim::Cofactors& /*op*/, const Request& request) {
  return make_matrix_kernel(request, []<class Scalar>(const BatchItem& item, Dense<Scalar> a) {
    item.write(0, cofactors(Lu<Scalar>(std::move(a))));
  });
}

}  // namespace wengert::kernels
