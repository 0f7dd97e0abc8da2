#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "compiler/opcode.h"
#include "graph/primitives.h"

namespace wengert {

/// One line of a loop's body. It defines the value with its own index, from earlier ones.
struct Instruction {
  enum class Kind : std::uint8_t {
    load,      ///< The element of input `arguments[0]`, converted to `type`. Each input is loaded once.
    lookup,    ///< On the CPU: a load, moved on by `integer` elements for each unit of i64 input
               ///< `arguments[1]`.
    constant,  ///< `real` for f32 and f64, `integer` for i64.
    index,     ///< The row-major position in the loop's shape, as i64.
    convert,   ///< `arguments[0]` as `type`. To i64 truncates and saturates, and NaN gives 0.
    narrow,    ///< `arguments[0]`, of `type`, as it would be after a store to `storage` and a load back.
    compute,   ///< `opcode` of the arguments, which are all of `type`.
  };

  Kind kind = Kind::constant;
  DType type = f32;  ///< f32, f64 or i64. A boolean is 0 or 1 in any of them.
  Opcode opcode = Opcode::add;
  DType storage = f32;  ///< For `narrow`: f16 or bf16 from f32, u8 or i32 from i64.
  std::array<int, 3> arguments = {};
  double real = 0;
  std::int64_t integer = 0;

  /// How many of the `arguments` are values.
  int value_count() const {
    if (kind == Kind::compute) return arity(opcode);
    return kind == Kind::convert || kind == Kind::narrow ? 1 : 0;
  }
};

/// Whether `op` can be part of a Loop.
inline bool is_elementwise(const Op& op) {
  return is_one_of<prim::Pointwise, prim::Cast, prim::Iota, prim::Reduce>(op);
}

/// Pointwise work and the reductions of its results, fused into one pass over memory.
///
/// Every operand has the loop's shape: at least one axis, no empty axis, and neighbours already merged where
/// all strides allow. The last axis is the one that most operands are dense along. A broadcast input has
/// stride 0. No operand is complex; those come as two real ones of twice the strides.
///
/// An input is loaded as the `compute_type` of its own type, and a result has that of its output, except that
/// a boolean may be loaded as, or stored from, any of the three.
///
/// A lookup's table has stride 1 along the last axis, where its indices have stride 0.
struct Loop {
  struct Result {
    int value = 0;
    /// If set, the output has stride 0 along the axes to reduce, and need not be initialised. Results may
    /// differ in those axes. Rounding error must not grow in proportion to the length: 20 million f32 ones
    /// sum exactly.
    std::optional<Reduction> reduction;
    /// An input of the same layout that may be this output's very memory. Only for results that are not
    /// reduced.
    std::optional<int> overwrites;
  };

  std::vector<Instruction> body;
  std::vector<Result> results;  ///< One for each output.

  bool has(Instruction::Kind kind) const { return std::ranges::count(body, kind, &Instruction::kind) > 0; }
};

}  // namespace wengert
