#pragma once

#include "cpu/instructions.h"
#include "wengert/base/shape.h"

namespace wengert::kernels {

/// A copy of pieces of a table's rows into a dense block.
struct Lookup {
  struct Axis {
    std::int64_t length = 1;
    std::int64_t table = 0;    ///< Bytes.
    std::int64_t indices = 0;  ///< Elements.
  };

  std::int64_t piece_bytes = 0;
  std::int64_t row_pitch = 0;  ///< The bytes from one row of the table to the next.
  /// Which of the loop's pointers are to the block's first i64 index, and to the first of all.
  int indices_pointer = 0, origin_pointer = 0;
  std::int64_t reach = 0;  ///< How many elements lie between the first index of all and the last.
  int rank = 0;
  Axis axes[max_rank];  ///< Those around the piece, innermost first. Those past `rank` have length 1.
};

/// Called as `(to, table, the loop's pointers, &lookup, unused)`.
BlockFunction find_lookup(int element_bytes);

}  // namespace wengert::kernels
