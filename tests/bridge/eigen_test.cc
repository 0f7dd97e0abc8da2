#include "wengert/bridge/eigen.h"

#include "support/tensors.h"
#include "wengert/optim/lbfgs.h"

namespace wengert::testing {
namespace {

template <class X>
concept Viewable = requires(X&& x) {
  view(std::forward<X>(x));
};
static_assert(Viewable<Eigen::MatrixXd&> && !Viewable<Eigen::MatrixXd>);

TEST(Eigen, MatricesAreTensorsWithoutACopy) {
  const Eigen::MatrixXd m{{1, 2, 3}, {4, 5, 6}};
  const Eigen::Matrix<float, 2, 3, Eigen::RowMajor> rows = m.cast<float>();
  const Tensor whole = view(m), expected = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  expect_close(whole, expected);
  expect_close(view(rows), expected);
  EXPECT_EQ(view(rows).dtype(), f32);
  expect_close(view(m.transpose()), transpose(expected));
  expect_close(view(m.rightCols(2)), tensor({{2.0, 3.0}, {5.0, 6.0}}));
  expect_close(view(m.row(1)), tensor({4.0, 5.0, 6.0}));
  expect_close(view(rows.col(1)), tensor({2.0, 5.0}));
  EXPECT_EQ(as_matrix<double>(whole).data(), m.data());
  const Eigen::MatrixXd empty(0, 3);
  EXPECT_EQ(view(empty).shape(), Shape({0, 3}));
}

TEST(Eigen, TensorsOfAnyStridesAreMatrices) {
  const Tensor x = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  const Tensor turned = transpose(x), flipped = flip(x), repeated = broadcast_to(x[0], {2, 3}),
               column = x[{slice(), 1}];
  EXPECT_TRUE(as_matrix<double>(turned) == (Eigen::MatrixXd{{1, 4}, {2, 5}, {3, 6}}));
  EXPECT_TRUE(as_matrix<double>(flipped) == (Eigen::MatrixXd{{6, 5, 4}, {3, 2, 1}}));
  EXPECT_TRUE(as_matrix<double>(repeated) == (Eigen::MatrixXd{{1, 2, 3}, {1, 2, 3}}));
  EXPECT_TRUE(as_vector<double>(column) == Eigen::Vector2d(2, 5));
  EXPECT_EQ(as_vector<double>(column).data(), as_matrix<double>(x).data() + 1);
}

TEST(Eigen, RejectsTensorsThatItCannotSee) {
  const Tensor x = tensor({1.0, 2.0});
  WG_EXPECT_ERROR(as_matrix<double>(x), shape, "expected a matrix");
  WG_EXPECT_ERROR(as_vector<float>(x), type, "cannot be seen as f32");
  WG_EXPECT_ERROR(grad([](const Tensor& at) { return tensor(as_vector<double>(at)[0]); })(x), trace,
                  "following");
}

TEST(EigenVector, IsMinimisedByLbfgs) {
  const Eigen::Matrix2d curvature{{3, 1}, {1, 2}};
  const Eigen::Vector2d lowest(1, -2);
  const auto bowl = [&](const Eigen::VectorXd& x) {
    const Eigen::Vector2d slope = curvature * (x - lowest);
    return std::pair{slope.dot(x - lowest) / 2, slope};
  };
  Eigen::VectorXd x = Eigen::VectorXd::Zero(2);
  optim::lbfgs(bowl, x);
  EXPECT_LT((x - lowest).norm(), 1e-7);
  static_assert(!optim::detail::OwnsDoubles<Eigen::Map<Eigen::VectorXd>>);
  static_assert(!optim::detail::OwnsDoubles<std::span<double>>);
}

}  // namespace
}  // namespace wengert::testing
