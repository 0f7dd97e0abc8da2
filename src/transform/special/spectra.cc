// Derivatives of eigenvalues, singular values and their vectors, by first-order perturbation theory. In the
// basis of the vectors, the diagonal of a change moves the values, and the rest turns the vectors.
//
// At equal or zero values the vectors have no derivative, and 0 / 0 shows that as NaN.

#include <limits>

#include "tensor/operands.h"
#include "transform/kinds.h"
#include "transform/special/rules.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/matrices.h"
#include "wengert/tensor/products.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

Tensor over(const Tensor& x, const Tensor& divisor) { return x * reciprocal(divisor); }

// x[i, j] / (row[j] - row[i]), with zeros on the diagonal.
Tensor over_gaps(const Tensor& x, const Tensor& row) {
  const Tensor on_diagonal = eye(row.size(-1), bool_, row.device());
  return over(x, where(on_diagonal, std::numeric_limits<double>::infinity(), row - transpose(row, -1, -2)));
}

// x[i, j] / (row[j] + row[i])
Tensor over_sums(const Tensor& x, const Tensor& row) { return over(x, row + transpose(row, -1, -2)); }

Tensor hermitian_part(const Tensor& x) { return 0.5 * (x + adjoint(x)); }
Tensor skew_part(const Tensor& x) { return 0.5 * (x - adjoint(x)); }

Tensor diagonal_as_row(const Tensor& x) { return unsqueeze(real(diagonal(x)), -2); }

// The cotangent of a matrix from that of its `diagonal_as_row`, which may hold nothing.
Tensor row_as_diagonal(const Tensor& row, DType dtype) {
  return row.defined() ? cast(diag_embed(squeeze(row, -2)), dtype) : row;
}

// The part of the columns of `x` that lies outside the span of `basis`, over the singular values. Nothing if
// the basis is complete.
Tensor outside(const Tensor& basis, const Tensor& x, const Tensor& s) {
  if (basis.size(-2) == basis.size(-1)) return {};
  return over(x - matmul(basis, matmul(adjoint(basis), x)), s);
}

}  // namespace

Tensors tangents_of(const prim::Eigh& /*op*/, const Duals& in, const Tensors& results) {
  const Tensor &values = results[0], &v = results[1];
  const Tensor change = matmul(adjoint(v), matmul(in.tangents[0], v));
  return {diagonal_as_row(change), matmul(v, over_gaps(change, values))};
}

Tensors cotangents_of(const prim::Eigh& /*op*/, const Backward& back) {
  const Tensor &values = back.results[0], &v = back.results[1], &of_v = back.cotangents[1];
  Tensor of_change = row_as_diagonal(back.cotangents[0], v.dtype());
  if (of_v.defined()) accumulate(of_change, over_gaps(skew_part(matmul(adjoint(v), of_v)), values));
  return {matmul(v, matmul(of_change, adjoint(v)))};
}

// The Hermitian part of the change turns u and v together, and the skew part turns them against each other.
Tensors tangents_of(const prim::Svd& /*op*/, const Duals& in, const Tensors& results) {
  const Tensor &u = results[0], &s = results[1], &v = results[2];
  const Tensor on_v = matmul(in.tangents[0], v), change = matmul(adjoint(u), on_v);
  const Tensor together = over_gaps(hermitian_part(change), s), against = over_sums(skew_part(change), s);
  Tensor du = matmul(u, together + against), dv = matmul(v, together - against);
  accumulate(du, outside(u, on_v, s));
  accumulate(dv, outside(v, matmul(adjoint(in.tangents[0]), u), s));
  return {du, diagonal_as_row(change), dv};
}

Tensors cotangents_of(const prim::Svd& /*op*/, const Backward& back) {
  const Tensor &u = back.results[0], &s = back.results[1], &v = back.results[2];
  Tensor of_change = row_as_diagonal(back.cotangents[1], u.dtype());
  if (!back.cotangents[0].defined() && !back.cotangents[2].defined())
    return {matmul(u, matmul(of_change, adjoint(v)))};

  const Tensor of_u = or_zeros(back.cotangents[0], u.spec()), of_v = or_zeros(back.cotangents[2], v.spec());
  const Tensor turn_u = skew_part(matmul(adjoint(u), of_u)), turn_v = skew_part(matmul(adjoint(v), of_v));
  accumulate(of_change, over_gaps(turn_u + turn_v, s) + over_sums(turn_u - turn_v, s));
  Tensor on_v = matmul(u, of_change);
  accumulate(on_v, outside(u, of_u, s));
  Tensor total = matmul(on_v, adjoint(v));
  if (const Tensor beyond_v = outside(v, of_v, s); beyond_v.defined())
    total = total + matmul(u, adjoint(beyond_v));
  return {total};
}

}  // namespace wengert
