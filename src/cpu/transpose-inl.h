// Included once for each instruction set.
#if defined(WG_CPU_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WG_CPU_TRANSPOSE_INL_H
#undef WG_CPU_TRANSPOSE_INL_H
#else
#define WG_CPU_TRANSPOSE_INL_H
#endif

#include <algorithm>

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {

/// Parting even from odd elements rotates the bits of an element's position by one, so doing it once for each
/// bit of a lane number swaps lane and vector.
template <class T>
HWY_INLINE void transpose_square([[maybe_unused]] Vector<T> (&square)[width<T>]) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int half = width<T> / 2, rounds = hwy::CeilLog2(width<T>);
  WG_UNROLLED for (int round = 0; round < rounds; ++round) {
    Vector<T> parted[width<T>];
    WG_UNROLLED for (int i = 0; i < half; ++i) {
      parted[i] = hn::ConcatEven(Tag<T>(), square[2 * i + 1], square[2 * i]);
      parted[half + i] = hn::ConcatOdd(Tag<T>(), square[2 * i + 1], square[2 * i]);
    }
    WG_UNROLLED for (int i = 0; i < width<T>; ++i) square[i] = parted[i];
  }
#endif
}

/// A transposition of at most `width<T>` rows and columns. `down` loads a column and `across` stores a row.
template <class T, class Lanes>
HWY_INLINE void transpose_tile(T* to, std::int64_t row_stride, const T* from, std::int64_t column_stride,
                               std::int64_t rows, std::int64_t columns, Lanes down, Lanes across) {
  Vector<T> square[width<T>];
  WG_UNROLLED for (int i = 0; i < width<T>; ++i) {
    square[i] = i < columns ? down.load(from + i * column_stride) : hn::Zero(Tag<T>());
  }
  transpose_square<T>(square);
  WG_UNROLLED for (int i = 0; i < width<T>; ++i) {
    if (i < rows) across.store(square[i], to + i * row_stride);
  }
}

/// Copies a matrix `from` dense columns `to` dense rows. `Partial` is the FirstLanes for its edges.
template <class Partial, class T>
void transpose(T* to, std::int64_t row_stride, const T* from, std::int64_t column_stride, std::int64_t rows,
               std::int64_t columns) {
  for (std::int64_t column = 0; column < columns; column += width<T>) {
    for (std::int64_t row = 0; row < rows; row += width<T>) {
      T* const target = to + row * row_stride + column;
      const T* const source = from + column * column_stride + row;
      if (row + width<T> <= rows && column + width<T> <= columns) {
        transpose_tile(target, row_stride, source, column_stride, width<T>, width<T>, AllLanes<T>(),
                       AllLanes<T>());
      } else {
        const Partial down(std::min(width<T>, rows - row)), across(std::min(width<T>, columns - column));
        transpose_tile(target, row_stride, source, column_stride, down.count, across.count, down, across);
      }
    }
  }
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
