#include <numbers>

#include "operations/known.h"

namespace wengert::testing {
namespace {

class Linalg : public ::testing::Test {
 protected:
  Rng rng = seeded(5);
};

Tensor one_to_nine() { return values({1, 2, 3, 4, 5, 6, 7, 8, 9}, {3, 3}); }
Tensor identity_like(const Tensor& x) {
  return broadcast_to(eye(x.size(-1), x.dtype(), device()), x.shape());
}
void expect_orthonormal(const Tensor& columns, double tolerance) {
  const Tensor gram = matmul(adjoint(columns), columns);
  expect_close(gram, identity_like(gram), tolerance);
}

void expect_svd_of(const Tensor& a, double tolerance) {
  const auto [u, s, vh] = svd(a);
  expect_close(matmul(u * unsqueeze(s, -2), vh), a, tolerance);
  expect_close(s, sort(abs(s), -1, descending), 0);
  expect_orthonormal(u, tolerance);
  expect_orthonormal(adjoint(vh), tolerance);
}

TEST_F(Linalg, GivesKnownValues) {
  const Tensor a = values({4, 2, 2, 10}, {2, 2});
  expect_value(OF_X(solve(x, values({8, 22}))), a, values({1, 2}));
  expect_value(OF_X(36 * inverse(x)), a, values({10, -2, -2, 4}, {2, 2}));
  expect_value(OF_X(cholesky(x)), a, values({2, 0, 1, 3}, {2, 2}));
  expect_value(OF_X(det(flip(x, 0))), a, scalar(-36));
  expect_value(OF_X(logdet(1e200 * x)), a, scalar(std::log(36) + 400 * std::log(10)));
  expect_value(OF_X(logdet(x)), values({-1, 0}, {2, 1, 1}), values({nan, -inf}));
  expect_value(OF_X(eigh(x).values), values({2, 1, 1, 2}, {2, 2}), values({1, 3}));
  expect_value(OF_X(svd(x).s), values({0, 3, 0, -4, 0, 0}, {2, 3}), values({4, 3}));
  expect_value(OF_X(det(x)), zeros({2, 0, 0}, f64, device()), values({1, 1}));
  expect_value(OF_X(svd(x).u), zeros({3, 0}, f64, device()), zeros({3, 0}, f64, device()));
}

TEST_F(Linalg, ReadsOnlyTheTriangleNamed) {
  const Tensor a = values({2, nan, 3, 4}, {2, 2}), b = values({2, 11});
  expect_value(OF_X(solve_triangular(x, b)), a, values({1, 2}));
  expect_value(OF_X(solve_triangular(transpose(x), b, {.upper = true, .unit_diagonal = true})), a,
               values({-31, 11}));
  expect_gradient(OF_X(solve_triangular(x, b, {.unit_diagonal = true})), a, values({0, 0, -2, 0}, {2, 2}));
}

TEST_F(Linalg, FactorsMultiplyBackInEveryType) {
  for (const DType dtype : {f32, f64, c64, c128}) {
    const double tolerance = real_type(dtype) == f32 ? 1e-4 : 1e-11;
    const Tensor a = rng.normal({2, 1, 20, 20}, dtype), b = rng.normal({3, 20, 2}, dtype);
    const Tensor positive = matmul(a, adjoint(a)) / 20 + eye(20, dtype, device());
    expect_close(matmul(positive, solve(positive, b)), broadcast_to(b, {2, 3, 20, 2}), tolerance);
    expect_close(matmul(positive[{0, 0}], solve(positive[{0, 0}], b)), b, tolerance);
    const Tensor l = cholesky(positive);
    expect_close(matmul(l, adjoint(l)), positive, tolerance);
    const auto [w, v] = eigh(positive);
    expect_close(matmul(v * unsqueeze(w, -2), adjoint(v)), positive, tolerance);
    expect_orthonormal(v, tolerance);
    expect_close(logdet(positive), sum(log(w), -1), tolerance);
    expect_close(exp(logdet(cast(a, complex_type(dtype)))), det(a), tolerance);
    for (const Tensor& any : {a, b, adjoint(b)}) expect_svd_of(any, tolerance);
  }
}

TEST_F(Linalg, EliminatesAcrossSeveralBlocks) {
  for (const DType dtype : {f64, c128}) {
    const Tensor a = rng.normal({37, 37}, dtype), b = rng.normal({37, 35}, dtype);
    expect_close(matmul(a, solve(a, b)), b, 1e-9);
    const Tensor dominant = a / 37 + eye(37, dtype, device());
    expect_close(matmul(tril(dominant), solve_triangular(dominant, b)), b, 1e-11);
    expect_close(matmul(triu(dominant), solve_triangular(dominant, b, {.upper = true})), b, 1e-11);
    // The rows of a matrix are orthogonal to the cofactors of the others.
    const Tensor shuffled = roll(dominant, 5, 0);
    const Tensor cofactors = grad([](const Tensor& x) { return real(det(x)); })(shuffled);
    expect_close(matmul(shuffled, adjoint(cofactors)), det(shuffled) * eye(37, dtype, device()), 1e-11);
  }
}

TEST_F(Linalg, EighCopesWithClustersGradingAndExtremeScales) {
  constexpr std::int64_t size = 45;
  const Tensor steps = arange(size, f64, device()),
               path = diag(ones({size - 1}, f64, device()), 1) + diag(ones({size - 1}, f64, device()), -1);
  expect_close(eigh(path).values, -2 * cos((steps + 1) * (std::numbers::pi / (size + 1))), 1e-13);
  for (const DType dtype : {f64, c128}) {
    const Tensor noise = rng.normal({size, size}, dtype), dense = noise + adjoint(noise);
    const Tensor thin = rng.normal({size, 2}, dtype), grades = outer(pow(1e-4, steps), pow(1e-4, steps));
    for (const Tensor& a : {dense, dense * grades, flip(dense * grades), matmul(thin, adjoint(thin)),
                            ones_like(dense), zeros_like(dense), eye(size, dtype, device()) + 1e-17 * dense,
                            cast(diag(abs(steps - 22)) + path, dtype)}) {
      for (const double scale : {1e-290, 1.0, 1e290}) {
        const auto [w, v] = eigh(a * scale);
        expect_close(matmul(v * (w / scale), adjoint(v)), a, 1e-11);
        expect_close(w, sort(w), 0);
        expect_orthonormal(v, 1e-13);
      }
    }
  }
}

TEST_F(Linalg, TinyCouplingsOfEverySizeLeaveTheSpectrumAlone) {
  const Tensor spectrum = values({1, 2, 3, 4, 5, 6}), sizes = pow(10, -linspace(20, 330, 621, f64, device()));
  for (const DType dtype : {f64, c128}) {
    const Tensor couplings = rng.normal({sizes.size(), 6, 6}, dtype) * reshape(sizes, {-1, 1, 1});
    const Tensor a = diag(spectrum) + couplings, expected = broadcast_to(spectrum, {sizes.size(), 6});
    const auto [w, v] = eigh(a);
    expect_close(w, expected, 1e-13);
    expect_orthonormal(v, 1e-13);
    expect_close(svd(a).s, flip(expected, 1), 1e-13);
  }
}

TEST_F(Linalg, DeterminantOverflowsOnlyIfItsValueDoes) {
  const Tensor scales = values({1e200, 1e200, 1e-200, 1e-200});
  for (const DType dtype : {f64, c128}) {
    for (const Tensor& pivots : {scales, flip(scales)}) {
      const Tensor a = cast(diag(pivots), dtype);
      expect_close(det(a), ones({}, dtype, device()), 1e-14);
      const Tensor cofactors = grad([](const Tensor& x) { return real(det(x)); })(a);
      expect_close(cofactors * pivots, eye(4, dtype, device()), 1e-14);
    }
  }
  expect_value(OF_X(det(diag(x))), values({1e200, 1e200, 0}), scalar(0));
  expect_value(OF_X(det(diag(x))), values({1e200, -1e200}), scalar(-inf));
  if (device() == cpu) {
    for (const Tensor& pivots :
         {values({1e-100, 1e-100, 1e250, 1, 1e70}), values({1e100, 1e100, 1e-260, 1, 1e-70})}) {
      const Tensor slopes = grad([](const Tensor& x) { return det(diag(x)); })(pivots);
      expect_close(slopes / (prod(pivots) / pivots), ones({5}, f64), 1e-13);
    }
  }
  // No one pivot is extreme here.
  expect_value(OF_X(det(diag(x))),
               concat({full({40}, 0x1p30, f64, device()), full({40}, 0x1p-30, f64, device())}), scalar(1));
}

TEST_F(Linalg, DividesByPivotsWhoseReciprocalsOverflow) {
  if (device() != cpu) GTEST_SKIP() << "cuSOLVER promises nothing for subnormal pivots.";
  constexpr double tiny = 0x1p-1030;
  for (const DType dtype : {f64, c128}) {
    const Tensor a = cast(values({2, 1, 1, 2}, {2, 2}) * tiny, dtype), b = values({4, 5}) * tiny;
    expect_close(solve(a, b), cast(values({1, 2}), dtype), 1e-12);
    expect_close(solve_triangular(a, b), cast(values({2, 1.5}), dtype), 1e-12);
    expect_close(real(logdet(a)), scalar(std::log(3) + 2 * std::log(tiny)), 1e-12);
  }
}

TEST_F(Linalg, SvdCopesWithLowRankAndExtremeScales) {
  for (const Tensor& a :
       {ones({70, 50}, f64, device()), zeros({3, 4}, c128, device()), eye(30, f64, device())})
    expect_svd_of(a, 1e-12);
  const Tensor s = values({1, 1e-4, 1e-9, 1e-12}), q = svd(rng.normal({4, 4}, f64)).u;
  for (const double scale : {1e-200, 1.0, 1e200})
    expect_close(svd(matmul(q * s * scale, adjoint(q))).s / scale, s, 1e-14);
}

TEST_F(Linalg, NanSpreads) {
  const Tensor a = values({nan, 1, 1, 2}, {2, 2});
  for (const Tensor& result : {inverse(a), det(a), logdet(a), diag(cholesky(a)), eigh(a).values, svd(a).u})
    EXPECT_TRUE(all(isnan(result)).item<bool>());
  EXPECT_TRUE(all(isnan(inverse(values({0, 1, nan, 1}, {2, 2})))).item<bool>());  // Under a zero pivot.
}

TEST_F(Linalg, DeterminantHasAGradientAtSingularMatrices) {
  expect_gradient(OF_X(det(x)), one_to_nine(), values({-3, 6, -3, 6, -12, 6, -3, 6, -3}, {3, 3}));
  expect_gradient(OF_X(det(x)), values({0, 2, 0, 5}, {2, 2}), values({5, 0, -2, 0}, {2, 2}));
  expect_gradient(OF_X(det(x)), ones({3, 3}, f64, device()), zeros({3, 3}, f64, device()));
  expect_gradient(OF_X(det(x)), zeros({1, 1}, f64, device()), ones({1, 1}, f64, device()));
}

TEST_F(Linalg, RepeatedValuesKeepTheirGradient) {
  expect_gradient(OF_X(eigh(x).values), eye(3, f64, device()), eye(3, f64, device()));
  expect_gradient(OF_X(square(svd(x).s)), eye(2, 3, f64, device()), 2 * eye(2, 3, f64, device()));
}

TEST_F(Linalg, RejectsWhatHasNoAnswer) {
  WG_EXPECT_ERROR(inverse(one_to_nine()), value, "inverse: the matrix is singular");
  WG_EXPECT_ERROR(solve(stack({eye(3, f64, device()), ones({3, 3}, f64, device())}), values({1, 2, 3})),
                  value, "at [1] in the batch");
  WG_EXPECT_ERROR(solve_triangular(zeros({1, 1}, f64, device()), values({1})), value, "zero on its diagonal");
  WG_EXPECT_ERROR(cholesky(values({1, 2, 2, 1}, {2, 2})), value, "not positive definite");
  WG_EXPECT_ERROR(det(zeros({2, 3}).to(device())), shape, "must be square");
  WG_EXPECT_ERROR(solve(eye(2).to(device()), zeros({3}).to(device())), shape, "must be [2]");
  WG_EXPECT_ERROR(svd(eye(2, i64, device())), type, "floating-point");
  expect_close(inverse(diag(values({1e-100, 1e100}))), diag(values({1e100, 1e-100})));
}

TEST_F(Linalg, AFailedStepChangesNoState) {
  const auto step = compile([](Tensor& state, const Tensor& a) {
    state += 1;
    return inverse(a);
  });
  Tensor state = zeros({3}, f64, device());
  WG_EXPECT_ERROR(step(state, one_to_nine()).to(cpu), value, "linalg_test.cc");
  expect_close(state, values({0, 0, 0}));
  step(state, eye(3, f64, device()));
  expect_close(state, values({1, 1, 1}));
}

// Each function ignores the phases of the vectors, which are arbitrary.
TEST_F(Linalg, ComplexDerivativesMatchDifferencesToSecondOrder) {
  const auto positive = [](const Tensor& x) { return x + 6 * eye(3, f64, device()); };
  const auto polar = [](const Svd& parts) { return matmul(parts.u * sin(parts.s), parts.vh); };
  const Unary functions[] = {OF_X(solve(x, square(x))),
                             OF_X(solve_triangular(x, square(x), {.upper = true})),
                             OF_X(cholesky(positive(x))),
                             OF_X(det(x)),
                             OF_X(logdet(positive(x))),
                             OF_X(abs2(eigh(x).vectors) * eigh(x).values),
                             OF_X(polar(svd(x))),
                             OF_X(polar(svd(x[slice(1)]))),
                             OF_X(polar(svd(transpose(x[slice(1)])))),
                             OF_X(cumprod(x, 0) + prod(x))};
  const Tensor at = rng.normal({3, 3}, c128);
  for (const Unary& function : functions) {
    SCOPED_TRACE(&function - functions);
    EXPECT_NO_THROW(check_gradient(function, at));
    EXPECT_NO_THROW(check_gradient(gradient_of(OF_X(abs2(function(x) + 1))), at));
  }
}

}  // namespace
}  // namespace wengert::testing
