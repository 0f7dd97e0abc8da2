// Reflections bring a Hermitian matrix to the form M^H T M, with T real and tridiagonal. Shifted QR steps
// then make T diagonal, and each of their rotations also turns the rows of M.

#include "cpu/linalg/eigh.h"

#include <limits>
#include <numeric>

#include "cpu/linalg/rotations.h"

namespace wengert::kernels {
namespace {

// The matrix is scaled so that its largest entry is about 1. Smaller entries than this count as zeros, and
// the squares of larger ones do not underflow.
constexpr double negligible = 1e-140;

template <class Scalar>
Dense<Scalar> zeros(Index rows, Index columns) {
  Dense<Scalar> x(rows, columns);
  std::fill_n(x[0], rows * x.stride, 0);
  return x;
}

/// A negligible number keeps its phase too: beside others as small, it decides whether a reflection is one.
template <class Scalar>
Scalar phase_of(Scalar x) {
  return is_below_normal(x) ? 1 : x / std::abs(x);
}

struct Tridiagonal {
  RecycledVector<double> diagonal, beside;
};

/// Applies I - u^H u, for a row u that is zero before some column.
template <class Scalar>
class Reflector {
 public:
  explicit Reflector(Index size) : size_(size), u_(1, size), left_(size, 2), right_(2, size) {}

  /// To both sides of the Hermitian block of `a` from `first` on.
  void apply_to_both_sides(const Scalar* u, Dense<Scalar>& a, Index first) {
    Scalar* const w = times(u, a, first);
    double excess = 0;
    for (Index j = first; j < size_; ++j) excess += std::real(w[j] * conjugate(u[j])) / 2;
    for (Index j = first; j < size_; ++j) {
      w[j] -= excess * u[j];
      left_[j][1] = -conjugate(w[j]);
      right_[1][j] = u[j];
    }
    add_product(a, left_, right_, {first, size_}, {0, 2}, {first, size_});
  }

  void apply_on_the_left(const Scalar* u, Dense<Scalar>& a, Index first) {
    times(u, a, first);
    add_product(a, left_, right_, {first, size_}, {0, 1}, {first, size_});
  }

 private:
  /// Leaves -u^H in the first column on the left, and u a in the first row on the right, which it returns.
  Scalar* times(const Scalar* u, const Dense<Scalar>& a, Index first) {
    for (Index j = first; j < size_; ++j) u_[0][j] = u[j], left_[j][0] = -conjugate(u[j]), right_[0][j] = 0;
    add_product(right_, u_, a, {0, 1}, {first, size_}, {first, size_});
    return right_[0];
  }

  Index size_;
  Dense<Scalar> u_, left_, right_;
};

/// Overwrites `x` with the u whose reflection takes it to a multiple of (1, 0, ...), and returns the
/// multiple.
template <class Scalar>
Scalar make_reflection(std::span<Scalar> x) {
  double rest = 0;
  for (const Scalar entry : x.subspan(1)) rest += std::real(entry * conjugate(entry));
  const Scalar first = x[0];
  if (rest < negligible * negligible) {
    std::ranges::fill(x, 0);
    return first;
  }
  const double length = std::sqrt(rest + std::norm(first));
  x[0] += phase_of(first) * length;
  const double factor = 1 / std::sqrt(length * (length + std::abs(first)));
  for (Scalar& entry : x) entry *= factor;
  return -phase_of(first) * length;
}

/// Returns T, and leaves M in `a`.
template <class Scalar>
Tridiagonal tridiagonalize(Dense<Scalar>& a) {
  const Index size = a.rows;
  Tridiagonal t;
  Reflector<Scalar> reflector(size);
  Dense<Scalar> basis = zeros<Scalar>(size, size);  // It starts as the phases that make T real.
  basis[0][0] = 1;
  for (Index k = 0; k + 1 < size; ++k) {
    const Scalar beside = make_reflection<Scalar>({a[k] + k + 1, a[k] + size});
    reflector.apply_to_both_sides(a[k], a, k + 1);
    t.beside.push_back(std::abs(beside));
    basis[k + 1][k + 1] = basis[k][k] * conjugate(phase_of(beside));
  }
  for (Index k = 0; k < size; ++k) t.diagonal.push_back(std::real(a[k][k]));
  for (Index k = size - 2; k >= 0; --k) reflector.apply_on_the_left(a[k], basis, k + 1);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) a[i][j] = conjugate(basis[j][i]);
    std::fill(a[i] + size, a[i] + a.stride, 0);
  }
  return t;
}

/// One QR step on the rows from `first` to `last`, shifted by the eigenvalue of the last two that is nearer
/// to the corner. The first rotation makes a bulge beside the band, and the others chase it out.
void take_step(Tridiagonal& t, Index first, Index last, RecycledVector<Rotation>& rotations) {
  auto& [diagonal, beside] = t;
  const double gap = (diagonal[last - 1] - diagonal[last]) / 2, link = beside[last - 1];
  const double shift = diagonal[last] - link * link / (gap + std::copysign(std::hypot(gap, link), gap));
  double kept = diagonal[first] - shift, bulge = beside[first];
  rotations.clear();
  for (Index k = first; k < last; ++k) {
    double length = std::sqrt(kept * kept + bulge * bulge);
    if (length < negligible) length = std::hypot(kept, bulge);
    const auto [cosine, sine] = rotations.emplace_back(length < std::numeric_limits<double>::min()
                                                           ? Rotation{1, 0}
                                                           : Rotation{kept / length, bulge / length});
    if (k > first) beside[k - 1] = length;
    const double moved = sine * (diagonal[k + 1] - diagonal[k]) + 2 * cosine * beside[k];
    diagonal[k] += sine * moved;
    diagonal[k + 1] -= sine * moved;
    kept = beside[k] = cosine * moved - beside[k];
    if (k + 1 == last) break;
    bulge = sine * beside[k + 1];
    beside[k + 1] *= cosine;
  }
}

/// Returns whether it converged. `rows` are those of M, as real numbers.
bool diagonalize(Tridiagonal& t, double* rows, Index stride) {
  // An eigenvalue takes about two steps. One that is slow is settled to the precision of the largest.
  constexpr int patience = 15, most_steps = 100;
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  RecycledVector<Rotation> rotations;
  int steps = 0;
  const auto is_linked = [&](Index k) {
    const double rounding = epsilon * (std::abs(t.diagonal[k]) + std::abs(t.diagonal[k + 1]));
    if (std::abs(t.beside[k]) <= std::max(rounding, steps < patience ? negligible : epsilon)) t.beside[k] = 0;
    return t.beside[k] != 0;
  };
  for (Index last = std::ssize(t.beside); last > 0; --last) {
    for (steps = 0; is_linked(last - 1); ++steps) {
      if (steps == most_steps) return false;
      Index first = last - 1;
      while (first > 0 && is_linked(first - 1)) --first;
      take_step(t, first, last, rotations);
      rotate_rows(rows + first * stride, stride, rotations);
    }
  }
  return true;
}

/// The largest size of a real or imaginary part, or infinity if one is not finite.
template <class Scalar>
double largest_part(const Dense<Scalar>& a) {
  double largest = 0;
  for (Index i = 0; i < a.rows; ++i) {
    for (const Scalar entry : std::span(a[i], a.columns)) {
      for (const double part : {std::real(entry), std::imag(entry)})
        largest =
            std::isnan(part) ? std::numeric_limits<double>::infinity() : std::max(largest, std::abs(part));
    }
  }
  return largest;
}

}  // namespace

template <class Scalar>
Eigensystem<Scalar> eigensystem(const BatchItem& item, Dense<Scalar> a) {
  const Index size = a.rows;
  // A power of two changes no digit.
  const double scale = std::exp2(std::logb(std::max(largest_part(a), std::numeric_limits<double>::min())));
  for (Index i = 0; i < size; ++i) scale_row<Scalar>(a, i, {0, size}, 1 / scale);
  Tridiagonal t = tridiagonalize(a);
  const Matrix<double> parts = parts_of(a.view());
  if (!diagonalize(t, parts.data, parts.row_stride))
    item.reject("has eigenvalues that the iteration does not converge to.");

  RecycledVector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index k) { return std::pair(t.diagonal[k], k); });
  Eigensystem<Scalar> system = {{1, size}, {size, size}};
  for (Index j = 0; j < size; ++j) {
    system.values[0][j] = t.diagonal[order[j]] * scale;
    for (Index i = 0; i < size; ++i) system.vectors[i][j] = conjugate(a[order[j]][i]);
  }
  return system;
}

template Eigensystem<double> eigensystem(const BatchItem&, Dense<double>);
template Eigensystem<Complex> eigensystem(const BatchItem&, Dense<Complex>);

std::unique_ptr<Kernel> make_kernel(const prim::Eigh& /*op*/, const Request& request) {
  return make_matrix_kernel(request, [](const BatchItem& item, auto a) {
    if (std::isinf(largest_part(a))) return item.write_nans();
    const auto system = eigensystem(item, std::move(a));
    item.write(0, system.values);
    item.write(1, system.vectors);
  });
}

}  // namespace wengert::kernels
