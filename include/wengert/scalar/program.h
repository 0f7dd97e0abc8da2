#pragma once

// A recording, translated for scalar/interpreter.h.
//
// The machine has an accumulator, which holds the last result, and cells. A result goes to a cell only if it
// is needed later than the next instruction, and a cell is used again once its value is dead. So the cells,
// and the adjoints that mirror them, stay in cache however long the program is.

#include <span>
#include <vector>

#include "wengert/base/error.h"
#include "wengert/scalar/steps.h"

// X(form). In a `_from` form the accumulator is on the right. A `_constant` form takes the next constant in
// place of its last cell. The `_product` forms keep a running sum in the accumulator.
// clang-format off
#define WG_FORMS(X)                                                                                    \
  X(add) X(add_constant) X(subtract) X(subtract_constant) X(subtract_from) X(subtract_from_constant)   \
  X(multiply) X(multiply_constant) X(divide) X(divide_constant) X(divide_from) X(divide_from_constant) \
  X(add_product) X(add_product_constant) X(subtract_product) X(subtract_product_constant)              \
  X(negative) X(square) X(call1) X(call2) X(call3) X(complex_call) X(guard)
// clang-format on

namespace wengert::scalar::detail {

enum class Form : std::uint8_t {
#define WG_FORM(form) form,
  WG_FORMS(WG_FORM)
#undef WG_FORM
      end
};

/// An instruction is an opcode and some words, in this order:
///
///   the cell to load the accumulator from, if it `loads`
///   the cells of the other operands
///   for a call, its CallWord; for a guard, twice its step plus its outcome
///   the cell to store the result in, if it `stores`
///
/// A `complex_call` has a CallWord, two cells for each operand and for the result, and the CallWord again.
constexpr std::uint8_t opcode(Form form, bool loads, bool stores) {
  return static_cast<int>(form) * 4 + (loads ? 2 : 0) + (stores ? 1 : 0);
}

struct CallWord {
  Function function;
  std::uint8_t arity;
  std::uint8_t wanted;  ///< A bit for each operand that needs a partial.
  std::uint8_t partials;
};

struct Program {
  /// A real value's `im` is `zero_cell`.
  struct Place {
    std::uint32_t re = 0, im = 0;

    bool is_complex() const { return im != zero_cell; }
  };
  struct Preset {
    std::uint32_t cell, constant;
  };

  /// The first always holds 0. The second takes what nobody reads.
  static constexpr std::uint32_t zero_cell = 0, spare_cell = 1;

  std::vector<std::uint8_t> opcodes;  ///< With `end` at both ends.
  std::vector<std::uint32_t> words;
  std::vector<std::uint32_t> constants;  ///< Those of the `_constant` forms, in their order.
  std::vector<Preset> presets;           ///< The other constants, which start in cells.
  std::vector<Place> inputs, outputs;
  std::uint32_t cells = 2;
  std::size_t partials = 0;  ///< How many the forward sweep leaves for the reverse one.
};

Program translate(std::span<const Step> steps, std::span<const std::uint32_t> outputs);

}  // namespace wengert::scalar::detail
