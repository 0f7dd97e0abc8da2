#include <limits>

#include "cpu/linalg/elimination.h"
#include "cpu/linalg/matrix_kernel.h"
#include "graph/matrix_errors.h"

namespace wengert::kernels {
namespace {

using Part = prim::Solve::Part;

// Whether a pivot is no larger than the rounding error of the sum that left it. Unlike a comparison with the
// largest pivot, this does not mistake a badly scaled matrix for a singular one.
template <class Scalar>
bool is_singular(const Dense<Scalar>& factors) {
  const double precision = static_cast<double>(factors.rows) * std::numeric_limits<double>::epsilon();
  for (Index k = 0; k < factors.rows; ++k) {
    double subtracted = 0;
    for (Index j = 0; j < k; ++j) subtracted += size_of_entry(factors[k][j]) * size_of_entry(factors[j][k]);
    if (std::isfinite(subtracted) && size_of_entry(factors[k][k]) <= precision * subtracted) return true;
  }
  return false;
}

// Substituting with the matrix as it is gives minus the solution, so the right side is negated first.
template <class Scalar>
void solve_triangle(const Dense<Scalar>& t, Part part, bool unit_diagonal, Dense<Scalar>& x) {
  for (Index i = 0; i < x.rows; ++i) scale_row<Scalar>(x, i, {0, x.columns}, -1);
  substitute(t, part, x, [&](Index i) { return unit_diagonal ? Scalar(-1) : -t[i][i]; });
}

template <class Scalar>
void solve(const prim::Solve& op, const BatchItem& item, Dense<Scalar> a) {
  Dense<Scalar> b = item.read<Scalar>(1);
  if (op.part != Part::whole) {
    for (Index i = 0; i < a.rows && !op.unit_diagonal; ++i) {
      if (a[i][i] == 0.0) item.reject(refusal(op));
    }
    solve_triangle(a, op.part, op.unit_diagonal, b);
    return item.write(0, b);
  }
  const Lu<Scalar> lu(std::move(a));
  if (is_singular(lu.factors)) item.reject(refusal(op));
  Dense<Scalar> x(b.rows, b.columns);
  for (Index i = 0; i < x.rows; ++i) std::copy_n(b[lu.origins[i]], x.columns, x[i]);
  substitute(lu.factors, Part::lower, x, unscaled);
  solve_triangle(lu.factors, Part::upper, false, x);
  item.write(0, x);
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const prim::Solve& op, const Request& request) {
  return make_matrix_kernel(request, [op](const BatchItem& item, auto a) { solve(op, item, std::move(a)); });
}

}  // namespace wengert::kernels
