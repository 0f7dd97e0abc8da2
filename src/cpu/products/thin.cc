// Products whose results are too thin to fill a register tile.

#include <algorithm>
#include <tuple>

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/products/thin.cc"
#include <hwy/foreach_target.h>

#include "cpu/products/registers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE::products {
namespace {

constexpr int widest = vector_registers / 8;

/// Sums the lanes of each vector. Each round adds neighbouring lanes, and packs two vectors into one.
template <int Remaining, class T, int Count>
HWY_INLINE void sum_each(const Vector<T> (&vectors)[Count], T* sums) {
  const Tag<T> d;
  if constexpr (Remaining == 1) {
    WG_UNROLLED for (int i = 0; i < Count; ++i) hn::StoreU(vectors[i], d, sums + i * width<T>);
  } else {
#if HWY_TARGET != HWY_SCALAR
    Vector<T> folded[(Count + 1) / 2];
    WG_UNROLLED for (int i = 0; i < Count; i += 2) {
      const Vector<T> low = vectors[i], high = vectors[std::min(i + 1, Count - 1)];
      folded[i / 2] = hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
    }
    sum_each<Remaining / 2>(folded, sums);
#endif
  }
}

/// Computes `Width` columns of `rows` rows. Up to `Height`, it repeats the last row and drops the result.
template <class T, int Height, int Width>
HWY_INLINE void dot_tile(const ThinProduct<T>& product, Index first_row, Index rows, Index first_column) {
  const Tag<T> d;

  const T *a[Height], *b[Width];
  WG_UNROLLED for (int row = 0; row < Height; ++row) {
    a[row] = product.a.from(first_row + std::min<Index>(row, rows - 1), 0).data;
  }
  WG_UNROLLED for (int j = 0; j < Width; ++j) b[j] = product.b.from(0, first_column + j).data;
  Vector<T> partial[Height * Width];
  WG_UNROLLED for (int i = 0; i < Height * Width; ++i) partial[i] = hn::Zero(d);

  const auto step = [&](auto load) HWY_ATTR {
    Vector<T> right[Width];
    WG_UNROLLED for (int j = 0; j < Width; ++j) right[j] = load(b[j]);
    WG_UNROLLED for (int row = 0; row < Height; ++row) {
      const Vector<T> left = load(a[row]);
      WG_UNROLLED for (int j = 0; j < Width; ++j) {
        partial[row * Width + j] = hn::MulAdd(left, right[j], partial[row * Width + j]);
      }
    }
  };
  const Index depth = product.depth;
  Index k = 0;
  for (; k + width<T> <= depth; k += width<T>)
    step([&](const T* row) HWY_ATTR { return hn::LoadU(d, row + k); });
  if (k < depth) step([&](const T* row) HWY_ATTR { return Edge<T>(depth - k).load(row + k); });

  T sums[Height * Width + width<T>];
  sum_each<width<T>>(partial, sums);
  const Matrix<T> c = product.c.from(first_row, first_column);
  if (Width == 1 && Height <= width<T> && c.row_stride == 1) {
    const Edge<T> used(rows);
    return used.store(
        product.accumulate ? hn::Add(used.load(c.data), hn::LoadU(d, sums)) : hn::LoadU(d, sums), c.data);
  }
  for (Index row = 0; row < rows; ++row) {
    WG_UNROLLED for (int j = 0; j < Width; ++j) {
      T& element = *c.from(row, j).data;
      element = product.accumulate ? element + sums[row * Width + j] : sums[row * Width + j];
    }
  }
}

template <class T, int Width = widest>
HWY_INLINE void dot_columns(const ThinProduct<T>& product, Index row, Index column) {
  if constexpr (Width > 1) {
    if (product.columns - column < Width) return dot_columns<T, Width - 1>(product, row, column);
  }
  dot_tile<T, 4, Width>(product, row, std::min<Index>(4, product.rows - row), column);
}

template <class T>
HWY_FLATTEN void multiply_dots(const ThinProduct<T>& given) {
  const ThinProduct<T> product = given;  // A copy, which no store can alias.
  Index row = 0;
  if (product.columns == 1) {
    // Two pipes with a latency of four cycles need eight sums.
    for (; row + 8 <= product.rows; row += 8) dot_tile<T, 8, 1>(product, row, 8, 0);
  }
  for (; row < product.rows; row += 4) {
    for (Index column = 0; column < product.columns; column += widest) dot_columns(product, row, column);
  }
}

/// Computes `Vectors` vectors of a result of one row, the last of which has `edge` in use.
template <class T, int Vectors>
HWY_INLINE void row_tile(const ThinProduct<T>& product, Index column, const Edge<T>& edge) {
  const Tag<T> d;
  constexpr int last = Vectors - 1,
                chains = std::max(8 / Vectors, 1);  // Steps along the depth take the chains in turn.
  Vector<T> sums[chains][Vectors];
  WG_UNROLLED for (auto& chain : sums) { WG_UNROLLED for (Vector<T>& sum : chain) sum = hn::Zero(d); }
  const T* const b_end = product.b.from(product.depth - 1, product.columns).data;
  const auto step = [&](Index k, Vector<T>(&chain)[Vectors]) HWY_ATTR {
    const Vector<T> left = hn::Set(d, *product.a.from(0, k).data);
    const T* const b = product.b.from(k, 0).data + column;
    WG_UNROLLED for (int v = 0; v < last; ++v) chain[v] =
        hn::MulAdd(left, hn::LoadU(d, b + v * width<T>), chain[v]);
    chain[last] = hn::MulAdd(left, edge.load(b + last * width<T>, b_end), chain[last]);
  };
  Index k = 0;
  for (; k + chains <= product.depth; k += chains) {
    WG_UNROLLED for (int i = 0; i < chains; ++i) step(k + i, sums[i]);
  }
  for (; k < product.depth; ++k) step(k, sums[0]);
  WG_UNROLLED for (int v = 0; v < Vectors; ++v) {
    const Edge<T> used = v == last ? edge : Edge<T>(width<T>);
    T* const c = product.c.data + column + v * width<T>;
    WG_UNROLLED for (int i = 1; i < chains; ++i) sums[0][v] = hn::Add(sums[0][v], sums[i][v]);
    used.store(product.accumulate ? hn::Add(used.load(c), sums[0][v]) : sums[0][v], c);
  }
}

template <class T>
HWY_FLATTEN void multiply_row(const ThinProduct<T>& given) {
  const ThinProduct<T> product = given;
  Index column = 0;
  constexpr int most = vector_registers / 2;
  for (; column + most * width<T> <= product.columns; column += most * width<T>)
    row_tile<T, most>(product, column, Edge<T>(width<T>));
  for (; column + 4 * width<T> <= product.columns; column += 4 * width<T>)
    row_tile<T, 4>(product, column, Edge<T>(width<T>));
  for (; column < product.columns; column += 2 * width<T>) {
    const Index rest = std::min<Index>(product.columns - column, 2 * width<T>);
    rest > width<T> ? row_tile<T, 2>(product, column, Edge<T>(rest - width<T>))
                    : row_tile<T, 1>(product, column, Edge<T>(rest));
  }
}

template <class T>
constexpr ThinMultipliers<T> table = {multiply_dots<T>, multiply_row<T>};

}  // namespace
}  // namespace wengert::kernels::HWY_NAMESPACE::products

namespace wengert::kernels::HWY_NAMESPACE {
std::tuple<ThinMultipliers<float>, ThinMultipliers<double>> both_thin_multipliers() {
  return {products::table<float>, products::table<double>};
}
}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(both_thin_multipliers);

template <class T>
ThinMultipliers<T> thin_multipliers() {
  return std::get<ThinMultipliers<T>>(HWY_DYNAMIC_DISPATCH(both_thin_multipliers)());
}
template ThinMultipliers<float> thin_multipliers();
template ThinMultipliers<double> thin_multipliers();

}  // namespace wengert::kernels
#endif
