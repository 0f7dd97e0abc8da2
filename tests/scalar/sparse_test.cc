#include <random>

#include "support.h"

namespace wengert::scalar {
namespace {

using VarVector = std::vector<Var<double>>;

Numbers ramp(int size) {
  Numbers x;
  for (int i = 0; i < size; ++i) x.push_back(1 + i % 13);
  return x;
}

TEST(Sparse, FindsRandomPatterns) {
  std::mt19937 random(1);
  Sparsity sparsity;
  for (int trial = 0; trial < 100; ++trial) {
    const int rows = 1 + random() % 50, cols = 1 + random() % 50;
    Matrix<double> weights(rows, cols);
    std::size_t entries = 0;
    for (int i = 0; i < rows; ++i) {
      const unsigned rarity = random() % 5 == 0 ? 1 + random() % 2 : 12;
      for (int j = 0; j < cols; ++j)
        entries += (weights(i, j) = random() % rarity == 0 ? 1 + random() % 9 : 0) != 0;
    }
    const auto f = [&](const VarVector& x) {
      VarVector y(rows);
      for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < cols; ++j) y[i] += weights(i, j) == 0 ? 0 : weights(i, j) * square(x[j]);
      }
      return y;
    };
    const Numbers x = ramp(cols);
    const SparseMatrix<double> matrix = sparse_jacobian(f, x, sparsity);
    ASSERT_EQ(matrix.values.size(), entries);
    for (int i = 0; i < rows; ++i) {
      ASSERT_TRUE(std::is_sorted(matrix.columns.begin() + matrix.row_starts[i],
                                 matrix.columns.begin() + matrix.row_starts[i + 1]));
      for (int j = 0; j < cols; ++j) ASSERT_EQ(matrix(i, j), 2 * weights(i, j) * x[j]);
    }
  }
}

TEST(Sparse, FollowsSharedValuesSmallAndLarge) {
  const auto running_sums = [](VarVector x) {
    for (std::size_t i = 1; i < x.size(); ++i) x[i] += x[i - 1];
    return x;
  };
  const auto both = value_and_sparse_jacobian(running_sums, Numbers(50, 1));
  const auto& sums = std::get<0>(both);
  const auto& matrix = std::get<1>(both);
  EXPECT_EQ(sums.back(), 50);
  EXPECT_EQ(matrix.values, Numbers(50 * 51 / 2, 1));
  EXPECT_EQ(matrix(40, 41), 0);
  WG_EXPECT_ERROR(matrix(50, 0), index, "no such element");
}

TEST(Sparse, NeedsFewColoursForAnArrowhead) {
  constexpr int size = 20'000;
  const auto f = [](const auto& x) {
    auto sum = x[0];
    for (int i = 1; i < size; ++i) sum += x[0] * square(x[i]);
    return sum;
  };
  const Numbers x = ramp(size);
  Sparsity sparsity;
  const SparseMatrix<double> matrix = sparse_hessian(f, x, sparsity);
  EXPECT_EQ(sparsity.colours(), 3);
  EXPECT_EQ(matrix.values.size(), 3 * (size - 1));
  for (const int i : {1, 77, size - 1})
    EXPECT_THAT((Numbers{matrix(0, i), matrix(i, 0), matrix(i, i)}),
                ElementsAre(2 * x[i], 2 * x[i], 2 * x[0]));
}

TEST(Sparse, KeepsEntriesThatAreZeroAtThePoint) {
  const auto f = [](const auto& x) { return x[0] * x[1] * x[2] + where(x[3] > 0, square(x[3]), 0); };
  EXPECT_EQ(sparse_hessian(f, Numbers(4)).values, Numbers(7, 0));
}

TEST(Sparse, NoticesAnotherBranch) {
  const auto f = [](const VarVector& x) { return std::array{x[0] * (x[0] > 0 ? x[1] : x[2])}; };
  Sparsity sparsity;
  EXPECT_THAT(sparse_jacobian(f, Numbers{1, 2, 3}, sparsity).columns, ElementsAre(0, 1));
  EXPECT_THAT(sparse_jacobian(f, Numbers{4, 5, 6}, sparsity).values, ElementsAre(5, 4));
  EXPECT_THAT(sparse_jacobian(f, Numbers{-1, 2, 3}, sparsity).columns, ElementsAre(0, 2));
}

}  // namespace
}  // namespace wengert::scalar
