#pragma once

#include <algorithm>

#include "cpu/caches.h"
#include "cpu/products/routines.h"

namespace wengert::kernels {

/// For a cache line that one core writes and another reads, measured between two Zen 5 cores.
inline constexpr double cycles_to_hand_over = 50;

/// Costs are estimated in cycles of a core that starts two vector multiply-adds in each.
inline int parts_for_cycles(double cycles, Index pieces, int threads) {
  constexpr double cycles_per_nanosecond = 3.5;
  return parts_for(cycles / cycles_per_nanosecond, pieces, threads);
}

/// The size of the fewest equal blocks that cover `length`: a multiple of `unit`, and about `limit` at most.
inline Index even_block(Index length, Index limit, Index unit = 1) {
  if (length <= limit) return length;
  return round_up(ceil_div(length, ceil_div(length, std::max(limit, unit))), unit);
}

/// What matrix products and convolutions have in common: routines, scratch, packing and partial results.
template <class T>
class ProductKernel : public Kernel {
 protected:
  /// Room in the scratch for one array, or for one for each part.
  struct Region {
    Index offset = 0, pitch = 0;

    T* in(const Task& task, int part) const {
      return reinterpret_cast<T*>(task.scratch + offset + part * pitch);
    }
  };

  Region reserve(Index elements, int parts_sharing) {
    const Index bytes = round_up(elements * sizeof(T), memory_alignment);
    const Index gap = parts_sharing > 1 ? gap_after(bytes) : 0;
    const Region region = {scratch_bytes, bytes + gap};
    scratch_bytes += region.pitch * parts_sharing;
    return region;
  }

  /// Asks for an operand in the order that it lies in, where the arithmetic takes it in one that the hardware
  /// cannot foresee. Left out of line, GCC takes this for a function without effect and drops the call.
  [[gnu::always_inline]] static void prefetch(const T* data, Range elements) {
    for (Index i = elements.begin; i < elements.end; i += line) __builtin_prefetch(data + i, 0, 2);
  }

  // A packed matrix is its panels of columns one after another, each with aligned rows and no gaps.

  Index packed_stride(Index columns) const {
    return std::min(multipliers_.panel, (columns + multipliers_.lanes - 1) & -multipliers_.lanes);
  }
  Index packed_size(Index rows, Index columns) const {
    return rows * round_up(columns, packed_stride(columns));
  }
  void pack(const Matrix<const T>& from, T* to, Index rows, Index columns, Index stride) const {
    for (Index column = 0; column < columns; column += stride) {
      movers_.copy(from.from(0, column), {to + column * rows, stride}, rows,
                   std::min(stride, columns - column));
    }
  }

  /// Each part of a convolution rearranges the weights it uses, which is quicker than fetching them from
  /// another core. When they are large, or outnumber the `rows` they meet, the `workers` therefore share out
  /// the `panels` of columns as well as the rows. Returns into how many groups: a divisor of `workers`.
  static int column_groups(int workers, Index rows, Index depth, Index columns, Index panels) {
    int groups =
        depth * columns > l2 || columns > rows ? static_cast<int>(std::min<Index>(workers, panels)) : 1;
    while (workers % groups != 0 || (panels % groups != 0 && panels < 4 * groups)) --groups;
    return groups;
  }

  // When the parts of a phase each sum some of the terms of a dense result, the first writes to the result
  // and the others to the scratch. One more phase adds them up.

  /// The most parts that gain by sharing `cycles` of work on a result of `count` elements.
  static int most_summing_parts(double cycles, Index count, int threads) {
    return static_cast<int>(
        std::clamp<double>(cycles / (cycles_to_hand_over * ceil_div(count, line)), 1, threads));
  }
  /// Call this after adding the phase that sums.
  void add_up_afterwards(Index count, int threads) {
    partial_count_ = count;
    partials_ = parts.back() - 1;
    if (partials_ == 0) return;
    partial_results_ = reserve(count, partials_);
    parts.push_back(
        parts_for_cycles(cycles_to_hand_over * partials_ * count / line, ceil_div(count, line), threads));
  }
  T* partial_result(const Task& task) const {
    return task.part == 0 ? task.operand<T>(2) : partial_results_.in(task, task.part - 1);
  }
  void add_up(const Task& task) const {
    const Range lines = share(ceil_div(partial_count_, line), task.part, parts.back());
    const Index begin = lines.begin * line, count = std::min(lines.end * line, partial_count_) - begin;
    for (int i = 0; i < partials_; ++i) {
      movers_.add(partial_results_.in(task, i) + begin, task.operand<T>(2) + begin, count);
    }
  }

  static constexpr Index line = memory_alignment / sizeof(T);
  static constexpr Index l1 = l1_bytes / sizeof(T), l2 = l2_bytes / sizeof(T);

  const Multipliers<T> multipliers_ = multipliers<T>();
  const Movers<T> movers_ = movers<T>();

 private:
  Region partial_results_;
  Index partial_count_ = 0;
  int partials_ = 0;
};

}  // namespace wengert::kernels
