#pragma once

// How kernels lay out and share their scratch, for the sake of the caches.

#include <algorithm>

#include "base/memory.h"
#include "cpu/kernel.h"

namespace wengert::kernels {

/// The bytes to leave untouched after each part's own `bytes`. A core prefetches many strides past the end of
/// its memory, and would take the start of the next from its writer. Without the gap, two Zen 5 cores lose up
/// to a third of their speed.
constexpr std::int64_t gap_after(std::int64_t bytes) {
  return std::clamp<std::int64_t>(2 * round_up(bytes, memory_alignment), 4 << 10, 128 << 10);
}

/// A stride for rows of `count` elements. An odd number of lines spreads a column over all the cache's sets.
template <class T>
constexpr std::int64_t odd_lines(std::int64_t count) {
  constexpr std::int64_t line = memory_alignment / sizeof(T);
  return (ceil_div(count, line) | 1) * line;
}

/// No hardware prefetcher can guess which row of a table is next. This many short ones take about as long to
/// move as memory takes to answer.
inline constexpr std::int64_t rows_ahead = 16;

/// Asks for the start of a row. The prefetcher follows a long one by itself, after about a kilobyte.
// Left out of line, GCC takes it for a function without effect and drops the call.
[[gnu::always_inline]] inline void prefetch_row(const std::byte* row, std::int64_t bytes) {
  for (std::int64_t offset = 0; offset < std::min<std::int64_t>(bytes, 1024); offset += memory_alignment)
    __builtin_prefetch(row + offset);
}

/// Into how many parts to divide the merging of `copies` of some totals, each left by another core.
inline int parts_to_merge(int copies, std::int64_t bytes_each, int threads) {
  constexpr double bytes_per_nanosecond = 16;
  return parts_for(static_cast<double>(copies * bytes_each) / bytes_per_nanosecond, copies, threads);
}

}  // namespace wengert::kernels
