#pragma once

// Gaussian elimination with row exchanges, P a = L U, and substitution with its factors.

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "cpu/linalg/dense.h"

namespace wengert::kernels {

template <class Scalar>
struct Lu {
  /// By Crout's order, in which each entry takes all its updates from the earlier blocks at once.
  explicit Lu(Dense<Scalar> a) : factors(std::move(a)), size(factors.rows), origins(size) {
    std::iota(origins.begin(), origins.end(), 0);
    for (Index first = 0; first < size; first += factorization_block) {
      const Index end = std::min(first + factorization_block, size);
      update({first, size}, {0, first}, {first, end});
      for (Index k = first; k < end; ++k) {
        eliminate(k);
        update({k + 1, size}, {k, k + 1}, {k + 1, end});
      }
      update({first, end}, {0, first}, {end, size});
      for (Index k = first; k < end; ++k) update({k, k + 1}, {first, k}, {end, size});
    }
  }

  Dense<Scalar> factors;  ///< U, and below the diagonal -L, so that products only add.
  Index size;
  RecycledVector<Index> origins;  ///< The row of a that each row came from.
  double sign = 1;                ///< The determinant of P.

 private:
  void update(Range rows, Range depth, Range columns) {
    add_product(factors, factors, factors, rows, depth, columns);
  }

  void eliminate(Index k) {
    Index best = k;
    double largest = size_of_entry(factors[k][k]);
    for (Index i = k + 1; i < size; ++i) {
      if (const double each = size_of_entry(factors[i][k]); each > largest) best = i, largest = each;
    }
    if (largest == 0) {
      // The search passes over a NaN, which must not leave the matrix looking singular.
      for (Index i = k + 1; i < size; ++i) factors[k][k] += factors[i][k];
      return;
    }
    if (best != k) {
      std::swap_ranges(factors[k], factors[k] + size, factors[best]);
      std::swap(origins[k], origins[best]);
      sign = -sign;
    }
    // A real quotient is quick, and leaves exact zeros in more singular matrices than a reciprocal does.
    const Scalar divisor = -factors[k][k], factor = 1.0 / divisor;
    const bool divides = std::is_same_v<Scalar, double> || is_below_normal(divisor);
    for (Index i = k + 1; i < size; ++i)
      factors[i][k] = divides ? factors[i][k] / divisor : factors[i][k] * factor;
  }
};

template <class Scalar>
void divide_row(Dense<Scalar>& x, Index row, Scalar divisor) {
  if (!is_below_normal(divisor)) return scale_row(x, row, {0, x.columns}, 1.0 / divisor);
  for (Scalar& entry : std::span(x[row], x.columns)) entry /= divisor;
}

/// Sets x[i] = (x[i] + the sum of t[i, j] x[j] off the diagonal) / divisor(i), from the triangle's tip
/// onwards.
template <class Scalar>
void substitute(const Dense<Scalar>& t, prim::Solve::Part part, Dense<Scalar>& x, const auto& divisor) {
  const Index size = t.rows;
  const Range columns = {0, x.columns};
  const auto from_tip = [&](Index begin, Index end) {
    return part == prim::Solve::Part::lower ? Range{begin, end} : Range{size - end, size - begin};
  };
  for (Index first = 0; first < size; first += factorization_block) {
    const Index end = std::min(first + factorization_block, size);
    add_product(x, t, x, from_tip(first, end), from_tip(0, first), columns);
    for (Index step = first; step < end; ++step) {
      const Range row = from_tip(step, step + 1);
      add_product(x, t, x, row, from_tip(first, step), columns);
      if (const Scalar by = divisor(row.begin); by != 1.0) divide_row(x, row.begin, by);
    }
  }
}

inline constexpr auto unscaled = [](Index /*row*/) { return 1.0; };

}  // namespace wengert::kernels
