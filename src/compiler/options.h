#pragma once

#include <cstdint>

namespace wengert {

/// Switches for the passes that only add speed. Tests compare results with each on and off.
struct CompilerOptions {
  bool simplify = true;  ///< Algebra and moving work past broadcasts and pooling.
  bool fuse = true;
  bool recompute = true;
  bool deinterleave = true;
  bool fuse_lookups = true;
  bool tile = true;
  bool transpose = true;  ///< Putting a tile's rows in the vector lanes.
  bool split_scan = true;
  bool overlap = true;   ///< Starting messages to other ranks early.
  bool generate = true;  ///< Machine code for the simple arithmetic in loops.
  /// If not 0, every run of steps that can be tiled is, this many rows at a time, and every tile and scan is
  /// transposed or split if it can be, whatever that costs.
  std::int64_t forced_tile_rows = 0;
};

/// The options on this thread. `WENGERT_DISABLE`, a list such as "fuse,tile", sets their first values.
CompilerOptions& compiler_options();

}  // namespace wengert
