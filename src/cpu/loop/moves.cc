#include "cpu/loop/moves.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/loop/moves.cc"
#include <hwy/foreach_target.h>

#include "cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {
namespace {

using Axis = Move::Axis;

// Each of the functions below copies one plane of rows and columns. Elements are moved as unsigned integers.
template <class T>
using PlaneFunction = void (*)(T* to, const T* from, Axis rows, Axis columns);

template <class T>
HWY_INLINE void copy_elements(T* to, const T* from, Axis rows, Axis columns) {
  for (std::int64_t row = 0; row < rows.length; ++row) {
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns.length; ++column) {
      // The elements are of any type of this size.
      std::memmove(to + row * rows.to + column * columns.to, from + row * rows.from + column * columns.from,
                   sizeof(T));
    }
  }
}

template <class T>
HWY_INLINE void copy_long_rows(T* to, const T* from, Axis rows, Axis columns) {
  for (std::int64_t row = 0; row < rows.length; ++row) {
    std::memmove(to + row * rows.to, from + row * rows.from, columns.length * sizeof(T));
  }
}

#if HWY_TARGET != HWY_SCALAR

// Fills a row of at least one vector with `source(column)`. The last vector overlaps the one before it.
template <class T, class Source>
HWY_INLINE void write_row(T* to, std::int64_t length, const Source& source) {
  const std::int64_t last = length - width<T>;
  for (std::int64_t column = 0; column < last; column += width<T>) {
    hn::StoreU(source(column), Tag<T>(), to + column);
  }
  hn::StoreU(source(last), Tag<T>(), to + last);
}

template <class T>
HWY_INLINE Vector<T> load_repeated(const T* from) {
  T element;
  std::memcpy(&element, from, sizeof(T));
  return hn::Set(Tag<T>(), element);
}

// Rows of at least one vector, from a source whose columns are `step` apart.
template <class T, int step>
HWY_INLINE void copy_rows(T* to, const T* from, Axis rows, Axis columns) {
  const Tag<T> d;
  for (std::int64_t row = 0; row < rows.length; ++row, to += rows.to, from += rows.from) {
    if constexpr (step == 0) {
      const Vector<T> repeated = load_repeated(from);
      write_row(to, columns.length, [&](std::int64_t) HWY_ATTR { return repeated; });
    } else if constexpr (step == 1) {
      write_row(to, columns.length,
                [&](std::int64_t column) HWY_ATTR { return hn::LoadU(d, from + column); });
    } else if constexpr (step == -1) {
      write_row(to, columns.length, [&](std::int64_t column) HWY_ATTR {
        return hn::Reverse(d, hn::LoadU(d, from - column - (width<T> - 1)));
      });
    } else {
      // Two whole vectors end one element past the last one wanted, so the row's last vector starts early. So
      // do all but the first for imaginary parts, whose loads would otherwise span two cache lines.
      const bool is_odd = reinterpret_cast<std::uintptr_t>(from) / sizeof(T) % 2 != 0;
      const std::int64_t last = is_odd ? 1 : columns.length - width<T>;
      write_row(to, columns.length, [&](std::int64_t column) HWY_ATTR {
        const T* pairs = from + 2 * column;
        return column < last ? hn::ConcatEven(d, hn::LoadU(d, pairs + width<T>), hn::LoadU(d, pairs))
                             : hn::ConcatOdd(d, hn::LoadU(d, pairs + width<T> - 1), hn::LoadU(d, pairs - 1));
      });
    }
  }
}

// Rows shorter than a vector, from a source whose columns are 0 or 1 apart.
template <class T, int step>
HWY_INLINE void copy_short_rows(T* to, const T* from, Axis rows, Axis columns) {
  const FirstLanes<T> lanes(columns.length);
  for (std::int64_t row = 0; row < rows.length; ++row, to += rows.to, from += rows.from) {
    lanes.store(step == 0 ? load_repeated(from) : lanes.load(from), to);
  }
}

// `(first + lane) / divisor` in each lane, for dividends under 1024 and divisors up to 64.
template <class T>
HWY_INLINE Vector<T> lane_quotients(std::int64_t first, std::int64_t divisor) {
  const Tag<T> d;
  const std::uint32_t reciprocal = 65536U / static_cast<std::uint32_t>(divisor) + 1;
  return hn::ShiftRight<16>(hn::Mul(hn::Iota(d, first), hn::Set(d, reciprocal)));
}

// One short row, repeated without gaps: each store writes as many copies as fit in a vector.
template <class T>
HWY_INLINE void repeat_short_row(T* to, const T* from, Axis rows, Axis columns) {
  const Tag<T> d;
  const Vector<T> row_starts = hn::Mul(lane_quotients<T>(0, columns.length), hn::Set(d, columns.length));
  const Vector<T> copies = hn::TableLookupLanes(FirstLanes<T>(columns.length).load(from),
                                                hn::IndicesFromVec(d, hn::Sub(hn::Iota(d, 0), row_starts)));
  const std::int64_t count = rows.length * columns.length;
  const std::int64_t period = width<T> - static_cast<int>(width<T>) % static_cast<int>(columns.length);
  std::int64_t done = 0;
  for (; done + width<T> <= count; done += period) hn::StoreU(copies, d, to + done);
  if (done < count) FirstLanes<T>(count - done).store(copies, to + done);
}

// Dense values, each repeated along a short row. A vector of them makes one whole vector for each column.
template <class T>
HWY_INLINE void spread_over_short_rows(T* to, const T* from, Axis rows, Axis columns) {
  const Tag<T> d;
  const std::int64_t whole = rows.length / width<T> * width<T>;
  for (std::int64_t start = 0; whole > 0 && start < columns.length * width<T>; start += width<T>) {
    const auto sources = hn::IndicesFromVec(d, lane_quotients<T>(start, columns.length));
    for (std::int64_t row = 0; row < whole; row += width<T>) {
      hn::StoreU(hn::TableLookupLanes(hn::LoadU(d, from + row), sources), d, to + row * rows.to + start);
    }
  }
  rows.length -= whole;
  if (columns.length < width<T>)
    return copy_short_rows<T, 0>(to + whole * rows.to, from + whole, rows, columns);
  copy_rows<T, 0>(to + whole * rows.to, from + whole, rows, columns);
}

// Writes every second element, and leaves those between untouched. A masked store across two cache lines is
// slow, so imaginary parts are stored from where their real parts lie.
template <class T, int step>
HWY_INLINE void write_alternate(T* to, const T* from, Axis rows, Axis columns) {
  const Tag<T> d;
  constexpr std::int64_t half = width<T> / 2;
  const Vector<T> lane = hn::Iota(d, 0);
  const std::int64_t parity = reinterpret_cast<std::uintptr_t>(to) / sizeof(T) % 2;
  const auto written = hn::Eq(hn::And(lane, hn::Set(d, 1)), hn::Set(d, parity));
  const auto lower = hn::IndicesFromVec(d, hn::ShiftRight<1>(lane));
  const auto upper = hn::IndicesFromVec(d, hn::Add(hn::ShiftRight<1>(lane), hn::Set(d, half)));
  const std::int64_t whole = columns.length / width<T> * width<T>;
  for (std::int64_t row = 0; row < rows.length; ++row, to += rows.to, from += rows.from) {
    for (std::int64_t column = 0; column < whole; column += width<T>) {
      T* const pairs = to - parity + 2 * column;
      if constexpr (step == 2) {
        const T* const source = from - parity + 2 * column;
        hn::BlendedStore(hn::MaskedLoad(written, d, source), written, d, pairs);
        hn::BlendedStore(hn::MaskedLoad(written, d, source + width<T>), written, d, pairs + width<T>);
      } else {
        const Vector<T> values = step == 0 ? load_repeated(from) : hn::LoadU(d, from + column);
        hn::BlendedStore(hn::TableLookupLanes(values, lower), written, d, pairs);
        hn::BlendedStore(hn::TableLookupLanes(values, upper), written, d, pairs + width<T>);
      }
    }
    copy_elements(to + 2 * whole, from + whole * step, {}, {columns.length - whole, 2, step});
  }
}

// The source is dense down the rows, and the destination along the columns.
template <class T>
HWY_INLINE void copy_transposed(T* to, const T* from, Axis rows, Axis columns) {
  transpose<FirstLanes<T>>(to, rows.to, from, columns.from, rows.length, columns.length);
}

#endif  // HWY_TARGET != HWY_SCALAR

void fill_positions(std::int64_t* to, std::int64_t first, const Move& move, int axis) {
  const Axis along = move.axes[axis];
  if (axis > 0) {
    for (std::int64_t i = 0; i < along.length; ++i) {
      fill_positions(to + i * along.to, first + i * along.from, move, axis - 1);
    }
    return;
  }
  const Tag<std::int64_t> d;
  auto positions = hn::Add(hn::Set(d, first), hn::Mul(hn::Iota(d, 0), hn::Set(d, along.from)));
  for_each_vector<std::int64_t>(along.length, [&](std::int64_t start, auto lanes) HWY_ATTR {
    lanes.store(positions, to + start);
    positions = hn::Add(positions, hn::Set(d, along.from * width<std::int64_t>));
  });
}

void positions(void* out, const void* first, const void* geometry, const void* /*c*/, std::size_t /*count*/) {
  const auto& move = *static_cast<const Move*>(geometry);
  fill_positions(static_cast<std::int64_t*>(out), *static_cast<const std::int64_t*>(first), move,
                 std::max(move.rank - 1, 0));
}

template <class T, PlaneFunction<T> copy_plane>
void copy_planes(T* to, const T* from, const Move& move, int axis) {
  const Axis along = move.axes[axis], rows = move.axes[1], columns = move.axes[0];
  for (std::int64_t i = 0; i < along.length; ++i, to += along.to, from += along.from) {
    if (axis == 2) {
      copy_plane(to, from, rows, columns);
    } else {
      copy_planes<T, copy_plane>(to, from, move, axis - 1);
    }
  }
}

template <class T, PlaneFunction<T> copy_plane>
void copy(void* to, const void* from, const void* geometry, const void* /*c*/, std::size_t /*count*/) {
  const auto& move = *static_cast<const Move*>(geometry);
  copy_planes<T, copy_plane>(static_cast<T*>(to), static_cast<const T*>(from), move,
                             std::max(move.rank - 1, 2));
}

template <class T>
BlockFunction choose_copy(const Move& move) {
  const Axis columns = move.axes[0];
#if HWY_TARGET != HWY_SCALAR
  const Axis rows = move.axes[1];
  if constexpr (sizeof(T) >= 4) {
    if (columns.to == 1) {
      const bool gapless = rows.to == columns.length;
      if (columns.from == 0 && rows.from == 1 && gapless && rows.length >= width<T> &&
          columns.length < 2 * width<T> && columns.length != width<T>) {
        return copy<T, spread_over_short_rows<T>>;
      }
      if (columns.length < width<T>) {
        if (columns.from == 1 && rows.from == 0 && gapless) return copy<T, repeat_short_row<T>>;
        if (columns.from == 1) return copy<T, copy_short_rows<T, 1>>;
        if (columns.from == 0) return copy<T, copy_short_rows<T, 0>>;
      } else {
        if (columns.from == -1) return copy<T, copy_rows<T, -1>>;
        if (columns.from == 2 && columns.length > width<T>) return copy<T, copy_rows<T, 2>>;
      }
      if (rows.from == 1 && std::abs(columns.from) > 1) return copy<T, copy_transposed<T>>;
    }
    // Without AVX-512, a masked store is slower than storing its elements one by one.
    if (!HWY_MEM_OPS_MIGHT_FAULT && columns.to == 2) {
      if (columns.from == 0) return copy<T, write_alternate<T, 0>>;
      if (columns.from == 1) return copy<T, write_alternate<T, 1>>;
      if (columns.from == 2) return copy<T, write_alternate<T, 2>>;
    }
  }
  if (columns.to == 1 && columns.length >= width<T>) {
    if (columns.from == 0) return copy<T, copy_rows<T, 0>>;
    if (columns.from == 1) return copy<T, copy_rows<T, 1>>;
  }
#endif
  if (columns.to == 1 && columns.from == 1 && columns.length >= 8) return copy<T, copy_long_rows<T>>;
  return copy<T, copy_elements<T>>;
}

}  // namespace

BlockFunction choose_move(const Move& move, int element_bytes) {
  switch (element_bytes) {
    case 1: return choose_copy<std::uint8_t>(move);
    case 2: return choose_copy<std::uint16_t>(move);
    case 4: return choose_copy<std::uint32_t>(move);
    default: return choose_copy<std::uint64_t>(move);
  }
}

BlockFunction choose_positions() { return positions; }

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

Move::Move(const Shape& shape, const Dims& to_strides, const Dims& from_strides) {
  int count = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const Axis added = {shape[axis], to_strides[axis], from_strides[axis]};
    int place = count++;
    for (; place > 0 && std::abs(axes[place - 1].to) > std::abs(added.to); --place)
      axes[place] = axes[place - 1];
    axes[place] = added;
  }
  for (int axis = 0; axis < count; ++axis) {
    const Axis next = std::exchange(axes[axis], {});
    Axis& inner = axes[std::max(rank - 1, 0)];
    if (rank > 0 && next.to == inner.to * inner.length && next.from == inner.from * inner.length) {
      inner.length *= next.length;
    } else {
      axes[rank++] = next;
    }
  }
  // A transposition needs the source's dense axis as the rows.
  for (int axis = 2; axis < rank; ++axis) {
    if (std::abs(axes[0].from) > 1 && axes[axis].from == 1) std::swap(axes[1], axes[axis]);
  }
}

HWY_EXPORT(choose_move);
HWY_EXPORT(choose_positions);

BlockFunction find_move(const Move& move, int element_bytes) {
  return HWY_DYNAMIC_DISPATCH(choose_move)(move, element_bytes);
}

BlockFunction find_positions() { return HWY_DYNAMIC_DISPATCH(choose_positions)(); }

}  // namespace wengert::kernels
#endif
