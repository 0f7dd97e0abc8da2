#pragma once

#include <cstdint>

namespace wengert::kernels {

/// Bytes from one of the pointers that a running loop keeps.
struct Address {
  /// The first three pointers stay put, and the third is to the array of them all. Those after them follow
  /// the block: the operands, then the totals that are kept until the end. Last come those same pointers as
  /// they are at the first block.
  enum : int { constants, registers, pointers, first_operand };

  int pointer = constants;
  std::int64_t offset = 0;

  bool operator==(const Address&) const = default;
};

}  // namespace wengert::kernels
