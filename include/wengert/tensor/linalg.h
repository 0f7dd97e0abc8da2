#pragma once

// Factorizations, and what follows from them. Matrices lie in the last two axes, and leading axes are a
// batch. The types are f32, f64, c64 and c128; f16 and bf16 are computed in f32. A NaN in a matrix gives
// NaNs.

#include "wengert/tensor/walk.h"

namespace wengert {

/// The x for which `matmul(a, x)` is `b`, which is a vector [n] or matrices [..., n, k]. Batches broadcast.
///
/// Throws Error if `a` is singular: if elimination meets a pivot that is no larger than its own rounding
/// error.
Tensor solve(const Tensor& a, const Tensor& b, Caller caller = {});
/// Throws Error if `a` is singular. To multiply by an inverse, `solve` is faster and more accurate.
Tensor inverse(const Tensor& a, Caller caller = {});

struct TriangularOptions {
  bool upper = false;
  bool unit_diagonal = false;  ///< Take the diagonal to be ones, whatever it holds.
};

/// `solve`, reading only one triangle of `a`: by default the lower. Throws Error for a zero on the diagonal.
Tensor solve_triangular(const Tensor& a, const Tensor& b, const TriangularOptions& options = {},
                        Caller caller = {});

/// The lower triangular l for which `matmul(l, adjoint(l))` is `a`. Throws Error unless `a` is positive
/// definite.
///
/// `a` stands for (a + adjoint(a)) / 2, as in JAX, so its gradient is Hermitian, as in PyTorch.
Tensor cholesky(const Tensor& a, Caller caller = {});

/// The determinant. Its gradient is right at a singular matrix too.
Tensor det(const Tensor& a, Caller caller = {});
/// log(det(a)), without overflow: -infinity if `a` is singular, and NaN if a real determinant is negative.
Tensor logdet(const Tensor& a, Caller caller = {});

/// What `eigh` gives.
struct Eigh {
  Tensor values;   ///< [..., n]: real, ascending.
  Tensor vectors;  ///< [..., n, n]: orthonormal columns.
  WG_FIELDS(values, vectors)
};

/// The eigenvalues and eigenvectors of a Hermitian matrix, which is read as by `cholesky`.
///
/// A vector's sign or phase is arbitrary, so only functions that ignore it have a derivative. The vectors of
/// a repeated value have none.
Eigh eigh(const Tensor& a, Caller caller = {});

/// What `svd` gives.
struct Svd {
  Tensor u;   ///< [..., m, k]: orthonormal columns.
  Tensor s;   ///< [..., k]: real, descending.
  Tensor vh;  ///< [..., k, n]: orthonormal rows.
  WG_FIELDS(u, s, vh)
};

/// The thin singular value decomposition of [..., m, n], with k = min(m, n): a = u diag(s) vh.
///
/// What `eigh` says of the derivatives of vectors holds here too.
Svd svd(const Tensor& a, Caller caller = {});

}  // namespace wengert
