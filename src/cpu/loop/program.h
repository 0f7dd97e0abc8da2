#pragma once

#include <array>
#include <vector>

#include "cpu/generate/code.h"
#include "cpu/instructions.h"
#include "cpu/loop/address.h"
#include "cpu/loop/tiling.h"

namespace wengert::kernels {

/// One call of a BlockFunction.
struct Call {
  BlockFunction function = nullptr;
  Address out;
  std::array<Address, 3> arguments;
  std::int64_t count = 0;
  int nest = -1;  ///< If its function is generated, from which of the routine's nests.
};

using Calls = std::vector<Call>;

/// A loop as calls on whole blocks, with a place for every value.
struct Program {
  /// The calls for blocks of one form.
  struct Routine {
    Calls before_part;  ///< Values that no block changes. Only those of form 0 are run.
    Calls before_run, block, after_run;
    /// For each of `totals`: clears one tile; merges the parts' copies of one tile and stores it.
    std::vector<Calls> clear, merge;
  };

  /// The totals of a reduction that is complete only at the end. Each part has a copy, in tiles of what one
  /// block adds to.
  struct Totals {
    int output;
    Axes kept;            ///< The axes of the grid that tell the tiles apart.
    std::int64_t offset;  ///< Bytes into a part's copy of all totals.
    std::int64_t tile_bytes;
  };

  Program(const Loop& loop, const Request& request, const Tiling& tiling);

  std::vector<Routine> routines;  ///< By form.
  std::vector<Totals> totals;
  int moving_count = 0;  ///< How many pointers follow the block.
  std::vector<std::byte> constants;
  std::vector<std::shared_ptr<const Code>> code;
  /// A part's registers start with the row-major position of the block's first element, if the loop reads it.
  bool reads_position = false;
  std::int64_t register_bytes = 0, totals_bytes = 0;  ///< For each part.
};

}  // namespace wengert::kernels
