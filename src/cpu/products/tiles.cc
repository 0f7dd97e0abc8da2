// The register tile: the one inner loop of matrix products and convolutions.

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/products/tiles.cc"
#include <hwy/foreach_target.h>

#include "cpu/products/registers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE::products {
namespace {

// A tile of C stays in registers for the whole depth, beside a row of B and one broadcast of A. Six rows of
// four vectors take 24 + 4 + 1 of 32 registers; with 16, two vectors fit. Narrower tiles are taller, up to
// the nine row pointers that x86 has general registers for.
constexpr int panel_vectors = vector_registers / 8;
constexpr int tallest(int vectors) { return std::min(9, (vector_registers - vectors - 1) / vectors); }

/// Some columns of a product: a whole number of vectors, the last of which has `last_lanes` in use.
struct Panel {
  Index column, b_offset, last_lanes;
};

template <int Height, class T>
HWY_INLINE void locate(T* origin, const Rows& rows, Index first, T* (&starts)[Height]) {
  if (rows.table != nullptr) {
    const Index* const offsets = rows.table + first;
    WG_UNROLLED for (int row = 0; row < Height; ++row) starts[row] = origin + offsets[row];
  } else {
    starts[0] = origin + first * rows.stride;
    WG_UNROLLED for (int row = 1; row < Height; ++row) starts[row] = starts[row - 1] + rows.stride;
  }
}

template <class T>
HWY_NOINLINE void write_edges(const Vector<T>* sums, T* const* to, int rows, Index count, bool accumulate) {
  const Edge<T> edge(count);
  for (int row = 0; row < rows; ++row) {
    edge.store(accumulate ? hn::Add(sums[row], edge.load(to[row])) : sums[row], to[row]);
  }
}

template <bool Accumulate, class T, int Height, int Vectors>
HWY_INLINE void write_tile(const Vector<T> (&sums)[Height][Vectors], T* const (&c)[Height],
                           const Edge<T>& edge) {
  const Tag<T> d;
  constexpr int last = Vectors - 1;
  const auto write = [&](int row, int v) HWY_ATTR {
    T* to = c[row] + v * width<T>;
    hn::StoreU(Accumulate ? hn::Add(sums[row][v], hn::LoadU(d, to)) : sums[row][v], d, to);
  };
  if (edge.all()) {
    WG_UNROLLED for (int row = 0; row < Height; ++row) {
      WG_UNROLLED for (int v = 0; v < Vectors; ++v) write(row, v);
    }
  } else if constexpr (has_masks) {
    WG_UNROLLED for (int row = 0; row < Height; ++row) {
      WG_UNROLLED for (int v = 0; v < last; ++v) write(row, v);
      T* to = c[row] + last * width<T>;
      const Vector<T> sum = sums[row][last];
      edge.store(Accumulate ? hn::Add(sum, edge.load(to)) : sum, to);
    }
  } else {
    Vector<T> edges[Height];
    T* to[Height];
    WG_UNROLLED for (int row = 0; row < Height; ++row) {
      WG_UNROLLED for (int v = 0; v < last; ++v) write(row, v);
      edges[row] = sums[row][last];
      to[row] = c[row] + last * width<T>;
    }
    write_edges(edges, to, Height, edge.count, Accumulate);
  }
}

/// Computes the rows from `first` to `end` of a panel, `Height` at a time.
template <class T, int Height, int Vectors>
HWY_FLATTEN void multiply_tiles(const Product<T>& product, const Panel& panel, Index first, Index end) {
  const Tag<T> d;
  constexpr int last = Vectors - 1;
  const Edge<T> edge(panel.last_lanes);
  const Index a_step = product.a_step, b_stride = product.b_stride;
  const T* const b = product.b + panel.b_offset;

  const Index run_span = product.run_length * b_stride;
  const T* const b_end = b + std::ssize(product.runs) * run_span - b_stride + last * width<T> + edge.count;

  for (; first < end; first += Height) {
    const T* a[Height];
    locate(product.a, product.a_rows, first, a);
    Vector<T> sums[Height][Vectors];
    WG_UNROLLED for (int row = 0; row < Height; ++row) {
      WG_UNROLLED for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::Zero(d);
    }

    const T* b_row = b;
    const Index* run = product.runs.data();
    do {
      Index along = *run;
      const T* const run_end = b_row + run_span;
      do {
        Vector<T> right[Vectors];
        WG_UNROLLED for (int v = 0; v < last; ++v) right[v] = hn::LoadU(d, b_row + v * width<T>);
        right[last] = edge.load(b_row + last * width<T>, b_end);
        WG_UNROLLED for (int row = 0; row < Height; ++row) {
          const Vector<T> left = hn::Set(d, a[row][along]);
          WG_UNROLLED for (int v = 0; v < Vectors; ++v) sums[row][v] =
              hn::MulAdd(left, right[v], sums[row][v]);
        }
        along += a_step;
        b_row += b_stride;
      } while (b_row != run_end);
    } while (++run != product.runs.data() + product.runs.size());

    T* c[Height];
    locate(product.c + panel.column, product.c_rows, first, c);
    if (product.accumulate) {
      write_tile<true>(sums, c, edge);
    } else {
      write_tile<false>(sums, c, edge);
    }
  }
}

template <class T, int Vectors, int... Below>
constexpr auto list_tiles(std::integer_sequence<int, Below...>) {
  return std::array{&multiply_tiles<T, Below + 1, Vectors>...};
}
template <class T, int Vectors>
constexpr auto by_height = list_tiles<T, Vectors>(std::make_integer_sequence<int, tallest(Vectors)>());

/// Uses tiles of nearly equal heights, since a short one at the end would wait on its own sums.
template <class T, int Vectors>
void multiply_panel(const Product<T>& product, const Panel& panel) {
  constexpr int most = tallest(Vectors);
  const auto& tiles = by_height<T, Vectors>;
  const Index rows = product.rows;
  if (rows <= most) return tiles[rows - 1](product, panel, 0, rows);
  const Index count = (rows + most - 1) / most, height = rows / count;
  const Index in_taller = rows % count * (height + 1);
  if (in_taller > 0) tiles[height](product, panel, 0, in_taller);
  tiles[height - 1](product, panel, in_taller, rows);
}

template <class T, int Vectors = panel_vectors>
HWY_INLINE void multiply_columns(const Product<T>& product, Index column, Index b_offset) {
  const Index last_lanes = product.columns - column - (Vectors - 1) * width<T>;
  if constexpr (Vectors > 1) {
    if (last_lanes <= 0) return multiply_columns<T, Vectors - 1>(product, column, b_offset);
  }
  multiply_panel<T, Vectors>(product, {column, b_offset, std::min<Index>(last_lanes, width<T>)});
}

template <class T>
void multiply(const Product<T>& product) {
  // A few rows more than a tile has take narrower tiles, so that B is read once. It must not be packed.
  constexpr int fewer = std::max(panel_vectors - 1, 1);
  if (fewer > 1 && product.rows > tallest(panel_vectors) && product.rows <= tallest(fewer) &&
      product.b_panel == panel_vectors * width<T>) {
    for (Index column = 0; column < product.columns; column += fewer * width<T>)
      multiply_columns<T, fewer>(product, column, column);
    return;
  }
  for (Index column = 0, b_offset = 0; column < product.columns; column += panel_vectors * width<T>) {
    multiply_columns(product, column, b_offset);
    b_offset += product.b_panel;
  }
}

template <class T>
constexpr Multipliers<T> table = {width<T>, panel_vectors* width<T>, multiply<T>};

}  // namespace
}  // namespace wengert::kernels::HWY_NAMESPACE::products

namespace wengert::kernels::HWY_NAMESPACE {
std::tuple<Multipliers<float>, Multipliers<double>> both_multipliers() {
  return {products::table<float>, products::table<double>};
}
}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(both_multipliers);

template <class T>
Multipliers<T> multipliers() {
  return std::get<Multipliers<T>>(HWY_DYNAMIC_DISPATCH(both_multipliers)());
}
template Multipliers<float> multipliers();
template Multipliers<double> multipliers();

}  // namespace wengert::kernels
#endif
