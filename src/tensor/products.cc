#include "wengert/tensor/products.h"

#include "graph/graph.h"
#include "tensor/reduction.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

void check_inner_lengths(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail(ErrorKind::shape, "cannot multiply {} by {}.\n  A scalar is no matrix: use a * b.", a.spec(),
         b.spec());
  }
  const std::int64_t columns = a.shape().back(), rows = b.shape()[std::max(b.rank() - 2, 0)];
  if (columns == rows) return;
  const char* fix = b.rank() == 2 && b.shape()[1] == columns
                        ? "\n  The right operand fits if transposed: matmul(a, transpose(b))."
                    : a.rank() == 2 && a.shape()[0] == rows
                        ? "\n  The left operand fits if transposed: matmul(transpose(a), b)."
                        : "";
  fail(ErrorKind::shape,
       "cannot multiply {} by {}.\n  The left operand has {} columns, but the right has {} rows.{}", a.spec(),
       b.spec(), columns, rows, fix);
}

void require_vectors(const Tensor& a, const Tensor& b) {
  if (a.rank() == 1 && b.rank() == 1) return;
  fail(ErrorKind::shape, "expected two vectors, not {} and {}.\n  For other ranks, use matmul or einsum.",
       a.spec(), b.spec());
}

// The kernels are for f32 and f64; other types are expressed through them, or through a sum of products.
Tensor product_of_any_type(const Tensor& a, const Tensor& b) {
  const DType dtype = a.dtype();
  if (dtype == f32 || dtype == f64) return apply_one(prim::Matmul{}, {a, b});
  if (is_floating(dtype)) return cast(product_of_any_type(widened(a), widened(b)), dtype);
  if (is_complex(dtype)) {
    const auto formula = [](const Tensor& x, const Tensor& y) {
      const auto times = product_of_any_type;
      const Tensor x_real = real(x), x_imag = imag(x), y_real = real(y), y_imag = imag(y);
      return make_complex(times(x_real, y_real) - times(x_imag, y_imag),
                          times(x_real, y_imag) + times(x_imag, y_real));
    };
    return detail::fused({}, formula, a, b);
  }
  return cast(sum(unsqueeze(a, -1) * unsqueeze(b, -3), -2), dtype);
}

Shape with_matrix(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

Tensor product_of_matrices(const Tensor& a, const Tensor& b) {
  if (a.rank() == 2 && b.rank() == 2) return product_of_any_type(a, b);
  const std::int64_t rows = a.size(-2), inner = a.size(-1), columns = b.size(-1);
  const Shape batch = broadcast_shapes(a.shape().range(0, a.rank() - 2), b.shape().range(0, b.rank() - 2));
  // One tall product is faster than many short ones, and so is its gradient.
  if (b.rank() == 2)
    return reshape(product_of_any_type(flatten(a, 0, -2), b), with_matrix(batch, rows, columns));
  return product_of_any_type(broadcast_to(a, with_matrix(batch, rows, inner)),
                             broadcast_to(b, with_matrix(batch, inner, columns)));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Caller caller) {
  CallScope scope("matmul", caller);
  check_inner_lengths(a, b);
  require_same_type(a, b);
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  return product_of_matrices(a, b);
}

Tensor dot(const Tensor& a, const Tensor& b, Caller caller) {
  CallScope scope("dot", caller);
  require_vectors(a, b);
  if (a.size() != b.size()) fail(ErrorKind::shape, "{} and {} differ in length.", a.spec(), b.spec());
  const auto formula = [](const Tensor& x, const Tensor& y) { return sum(accumulable(x) * accumulable(y)); };
  return cast(detail::fused({}, formula, a, b), promote(a.dtype(), b.dtype()));
}

Tensor outer(const Tensor& a, const Tensor& b, Caller caller) {
  CallScope scope("outer", caller);
  require_vectors(a, b);
  return unsqueeze(a, 1) * b;
}

}  // namespace wengert
