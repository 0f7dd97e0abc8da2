#pragma once

// The format of a recording.
//
// A recording is a list of steps in the order in which they ran. A step's value is known by the step's index,
// and its operands are earlier steps. There are four kinds:
//
//   input      the input numbered `operands[0]`; inputs are numbered in the order of their steps
//   constant   `constants()[operands[0]]`, which is real; a complex constant is `make_complex` of two
//   call       the table's row `function` of the first `arity` operands
//   guard      has no value: the C++ code branched on the boolean step `operands[0]`, which was `operands[1]`
//
// Each value is boolean, real or complex. Comparisons and logical functions give booleans, and only guards,
// logical functions and the first operand of `where` take them. A call's other operands are all real or all
// complex. Numbers that depend on no input were computed while recording, and appear as constants. Steps that
// repeat recent ones are joined. Steps that lead to no output and no guard are dropped, but for inputs.
// `outputs()` lists the steps that are results.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "wengert/scalar/functions.h"

namespace wengert::scalar {

/// One operation of a recording.
struct Step {
  enum class Kind : std::uint8_t { input, constant, call, guard };
  enum class Type : std::uint8_t { boolean, real, complex };

  Kind kind = Kind::call;
  Type type = Type::real;
  Function function = {};
  std::uint8_t arity = 0;  ///< How many of `operands` are steps.
  std::array<std::uint32_t, 3> operands = {};

  bool operator==(const Step&) const = default;
};

namespace detail {

/// Joins steps that repeat recent ones, and drops those that lead to no output and no guard.
void simplify(std::vector<Step>& steps, std::vector<std::uint32_t>& outputs);

/// For each step, the last one that reads it: itself if none does, and the count of steps for an output.
std::vector<std::uint32_t> last_uses(std::span<const Step> steps, std::span<const std::uint32_t> outputs);

[[noreturn, gnu::cold]] void fail_guard(const Site& site, std::span<const Step> steps, std::size_t guard);

inline bool has_complex_operands(std::span<const Step> steps, const Step& step) {
  return steps[step.operands[step.arity - 1]].type == Step::Type::complex;
}

}  // namespace detail
}  // namespace wengert::scalar
