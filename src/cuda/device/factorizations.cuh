// The work around cuSOLVER's factorizations. As on the CPU, it is done in f64 or c128.

#include "indexing.cuh"

WG_DEVICE c128 operator-(c128 a, c128 b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
WG_DEVICE c128 operator*(c128 a, f64 b) { return {a.real * b, a.imaginary * b}; }
WG_DEVICE c128 operator/(c128 a, f64 b) { return {a.real / b, a.imaginary / b}; }
WG_DEVICE c128 operator*(c128 a, c128 b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// clang-format off
WG_DEVICE f64 conjugate(f64 x) { return x; }
WG_DEVICE c128 conjugate(c128 z) { return {z.real, -z.imaginary}; }
WG_DEVICE f64 modulus(f64 x) { return fabs(x); }
WG_DEVICE f64 modulus(c128 z) { return hypot(z.real, z.imaginary); }
/// Within a factor of two of the modulus, and NaN if either part is.
WG_DEVICE f64 rough_size(f64 x) { return fabs(x); }
WG_DEVICE f64 rough_size(c128 z) { return fabs(z.real) + fabs(z.imaginary); }
template <class T> WG_DEVICE bool is_nan(T x) { return isnan(rough_size(x)); }
template <class T> WG_DEVICE bool is_not_finite(T x) { return is_nan(x * 0.0); }
template <class T> WG_DEVICE T not_a_number() { return T{1} * nan(""); }
WG_DEVICE f64 logarithm(f64 sign, f64 of_modulus) { return of_modulus + log(sign); }
WG_DEVICE c128 logarithm(c128 sign, f64 of_modulus) { return {of_modulus, atan2(sign.imaginary, sign.real)}; }
WG_DEVICE f64 shifted(f64 x, int exponent) { return scalbn(x, exponent); }
WG_DEVICE c128 shifted(c128 z, int exponent) { return {scalbn(z.real, exponent), scalbn(z.imaginary, exponent)}; }
// clang-format on

WG_DEVICE c128 operator/(c128 a, c128 b) { return a * conjugate(b / modulus(b)) / modulus(b); }

/// Between the two real types, or the two complex ones.
template <class To, class From>
WG_DEVICE To with_precision(From x) {
  if constexpr (is_same<To, c64> || is_same<To, c128>) {
    return {decltype(To::real)(x.real), decltype(To::real)(x.imaginary)};
  } else {
    return To(x);
  }
}

template <class T>
struct Square {
  const T* first;
  Index size, row_stride, column_stride;

  WG_DEVICE T operator()(Index row, Index column) const {
    return first[row * row_stride + column * column_stride];
  }
  WG_DEVICE Square transposed() const { return {first, size, column_stride, row_stride}; }
};

/// Matrix `index` of a batch that is stored by columns.
template <class T>
WG_DEVICE Square<T> square_at(const T* batch, Index index, Index size) {
  return {batch + index * size * size, size, 1, size};
}

/// A whole block replaces the column `x` by the y for which `triangle` y = x.
template <class T>
WG_DEVICE void substitute(const Square<T>& triangle, bool is_lower, bool unit_diagonal, T* x) {
  const auto from_tip = [&](Index step) { return is_lower ? step : triangle.size - 1 - step; };
  for (Index step = 0; step < triangle.size; ++step) {
    const Index k = from_tip(step);
    __syncthreads();
    const T solved = unit_diagonal ? x[k] : x[k] / triangle(k, k);
    __syncthreads();
    if (threadIdx.x == 0) x[k] = solved;
    for (Index later = step + 1 + threadIdx.x; later < triangle.size; later += blockDim.x) {
      const Index row = from_tip(later);
      x[row] = x[row] - triangle(row, k) * solved;
    }
  }
}

/// Whether pivot `k` of an LU factorization is no larger than the rounding error of the sum that left it.
template <class T>
WG_DEVICE bool is_lost_in_rounding(const Square<T>& lu, Index k) {
  f64 subtracted = 0;
  for (Index j = 0; j < k; ++j) subtracted += rough_size(lu(k, j)) * rough_size(lu(j, k));
  return isfinite(subtracted) && rough_size(lu(k, k)) <= lu.size * 0x1p-52 * subtracted;
}

// At step k, elimination exchanged row k with row `exchanges[k] - 1`.

WG_DEVICE f64 sign_of(const i64* exchanges, Index size) {
  f64 sign = 1;
  for (Index k = 0; k < size; ++k) sign = exchanges[k] - 1 == k ? sign : -sign;
  return sign;
}

WG_DEVICE Index destination(const i64* exchanges, Index size, Index row) {
  for (Index k = 0; k < size; ++k) {
    const Index other = exchanges[k] - 1;
    row = row == k ? other : row == other ? k : row;
  }
  return row;
}

WG_DEVICE int exponent_of(f64 size) { return size != 0 && isfinite(size) ? ilogb(size) : 0; }

/// mantissa 2^exponent, since a product of pivots may leave the range of an f64 on its way to a result in it.
template <class T>
struct LongProduct {
  T mantissa;
  int exponent = 0;

  WG_DEVICE void operator*=(T factor) { mantissa = near_one(mantissa * near_one(factor)); }
  WG_DEVICE T near_one(T x) {
    const int aside = exponent_of(rough_size(x));
    exponent += aside;
    return shifted(x, -aside);
  }
};

template <class T>
WG_DEVICE T determinant(const Square<T>& lu, const i64* exchanges) {
  LongProduct<T> product{T{sign_of(exchanges, lu.size)}};
  for (Index k = 0; k < lu.size; ++k) product *= lu(k, k);
  return shifted(product.mantissa, product.exponent);
}

template <class T>
WG_DEVICE T log_determinant(const Square<T>& lu, const i64* exchanges) {
  T sign{sign_of(exchanges, lu.size)};
  f64 total = 0;
  for (Index k = 0; k < lu.size; ++k) {
    const f64 size = modulus(lu(k, k));
    if (size == 0) return T{-infinity()};
    if (isfinite(size)) sign = sign * (lu(k, k) / size);
    total += log(size);
  }
  return logarithm(sign, total);
}

/// Row `j` of U's cofactors times the exchanges' sign, into a matrix stored by columns. Back substitution
/// multiplies through by each pivot, so none need be regular.
template <class T>
WG_DEVICE void cofactors_of_upper(const Square<T>& lu, const i64* exchanges, Index j, T* cofactors) {
  const auto entry = [&](Index column) -> T& { return cofactors[column * lu.size + j]; };
  LongProduct<T> later_pivots{T{sign_of(exchanges, lu.size)}};
  for (Index k = lu.size - 1; k > j; --k) {
    later_pivots *= lu(k, k);
    entry(k) = T{};
  }
  entry(j) = later_pivots.mantissa;
  int exponent = later_pivots.exponent;
  for (Index i = j - 1; i >= 0; --i) {
    T sum{};
    f64 largest = 0;
    for (Index k = i + 1; k <= j; ++k) {
      sum = sum - lu(i, k) * entry(k);
      entry(k) = entry(k) * lu(i, i);
      largest = fmax(largest, rough_size(entry(k)));
    }
    entry(i) = sum;
    const int aside = exponent_of(fmax(largest, rough_size(sum)));
    for (Index k = i; k <= j; ++k) entry(k) = shifted(entry(k), -aside);
    exponent += aside;
  }
  for (Index k = 0; k <= j; ++k) entry(k) = shifted(entry(k), exponent);
}
