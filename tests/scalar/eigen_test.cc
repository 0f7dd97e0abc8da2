#include "wengert/scalar/eigen.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "support.h"

namespace wengert::scalar {
namespace {

using Eigen::MatrixXd, Eigen::VectorXd;
using Vars = Eigen::VectorX<Var<double>>;

// Past the sizes that Eigen unrolls, or multiplies without blocks.
constexpr int size = 20;

MatrixXd filled(int rows, int cols) {
  return MatrixXd::NullaryExpr(
      rows, cols, [](Eigen::Index i, Eigen::Index j) { return std::sin(1.0 + i * i + 3 * j * (i + 1)); });
}
const MatrixXd a = filled(size, size) * filled(size, size).transpose() + MatrixXd::Identity(size, size);
const MatrixXd inverse = a.inverse();
const VectorXd x = filled(size, 1);

#define EXPECT_CLOSE(actual, expected) EXPECT_LT((MatrixXd(actual) - MatrixXd(expected)).norm(), 1e-9)

TEST(Eigen, MixesWithPlainMatrices) {
  const auto [y, slopes, curvature] =
      value_gradient_and_hessian([](const auto& v) { return v.dot(a * v) / 2; }, x);
  EXPECT_NEAR(y, x.dot(a * x) / 2, 1e-11);
  EXPECT_CLOSE(slopes, a * x);
  EXPECT_CLOSE(curvature, a);
  EXPECT_CLOSE(gradient([](const Vars& v) { return v.transpose() * a * v; }, x), 2 * a * x);
  EXPECT_CLOSE(jacobian([](const Vars& v) { return 2 * (a * v) - v * 0.5 + x; }, x),
               2 * a - 0.5 * MatrixXd::Identity(size, size));
  const auto trace = [](const Vars& v) {
    const Eigen::MatrixX<Var<double>> outer = v * x.transpose(), left = a * outer, both = left * a;
    return both.trace();
  };
  EXPECT_CLOSE(gradient(trace, x), a * a * x);
}

TEST(Eigen, KeepsFixedSizes) {
  const Eigen::Vector3d point(2, 3, 6);
  const auto length = [](const auto& v) { return v.norm(); };
  const Eigen::Vector3d direction = gradient(length, point);
  EXPECT_CLOSE(direction, point / 7);
  EXPECT_CLOSE(record(length, Eigen::Vector3d::Ones()).gradient(point), point / 7);
  EXPECT_CLOSE(gradient([](const Vars& v) { return v.array().sin().sum(); }, x.head(size)),
               x.array().cos().matrix());
}

TEST(Eigen, SolvesWhereValuesAreZero) {
  const VectorXd zero = VectorXd::Zero(size);
  const Eigen::MatrixX<Var<double>> lifted = a.cast<Var<double>>();
  EXPECT_CLOSE(jacobian([&](const Vars& b) -> Vars { return lifted.partialPivLu().solve(b); }, zero),
               inverse);
  EXPECT_CLOSE(jacobian([](const Vars& b) -> Vars { return a.partialPivLu().solve(b); }, zero), inverse);
  EXPECT_CLOSE(jacobian([](const Vars& b) -> Vars { return a.llt().solve(b); }, zero), inverse);
}

TEST(Eigen, DifferentiatesItsSolversInTheMatrix) {
  const auto shifted = []<class T>(const T& shift) {
    Eigen::MatrixX<T> m = a.cast<T>();
    m.diagonal().array() += shift;
    return m;
  };
  const VectorXd expected = -inverse * inverse * x;
  const Vars b = x.cast<Var<double>>();
  const Eigen::Vector<double, 1> zero(0.0);
  EXPECT_CLOSE(jacobian([&](const auto& s) -> Vars { return shifted(s[0]).llt().solve(b); }, zero), expected);
  EXPECT_CLOSE(jacobian([&](const auto& s) -> Vars { return shifted(s[0]).ldlt().solve(b); }, zero),
               expected);

  EXPECT_CLOSE(derivative([&](auto s) { return (shifted(s).inverse() * x).eval(); }, 0.0), expected);
  EXPECT_NEAR(gradient([&](const auto& s) { return log(shifted(s[0]).determinant()); }, zero)[0],
              inverse.trace(), 1e-10);
}

TEST(Eigen, TakesSparseResults) {
  const auto steps = [](const Vars& v) -> Vars { return v.tail(size - 1) - v.head(size - 1); };
  const Eigen::SparseMatrix<double> matrix = to_eigen(sparse_jacobian(steps, x));
  EXPECT_EQ(matrix.nonZeros(), 2 * (size - 1));
  EXPECT_CLOSE(matrix * x, x.tail(size - 1) - x.head(size - 1));
}

}  // namespace
}  // namespace wengert::scalar
