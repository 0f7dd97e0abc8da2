#pragma once

#include <cstdint>
#include <string_view>

// The arithmetic that a device provides, as X(name, operand count). Every other pointwise function, and all
// complex arithmetic, reaches it as a formula in these. Operands and result share one type: f32, f64 or i64.
// Where nothing else is said, an opcode means what <cmath> means by it, at zeros, infinities and NaN too.
// clang-format off

// For all three types. Integers wrap around.
#define WG_ARITHMETIC_OPCODES(X)                                                                        \
  X(add, 2) X(subtract, 2) X(multiply, 2) X(negative, 1) X(abs, 1)                                      \
  X(minimum, 2) X(maximum, 2)                         /* NaN if either is. */                           \
  X(floor_divide, 2) X(remainder, 2)                  /* As NumPy: an integer over zero gives 0. */     \
  X(pow, 2)                                           /* Integers: the true value, truncated. */        \
  X(equal, 2) X(not_equal, 2) X(less, 2) X(less_equal, 2) /* 1 or 0. */                                 \
  X(where, 3)                                         /* a != 0 ? b : c */

// For f32 and f64.
#define WG_FLOATING_OPCODES(X)                                                                          \
  X(divide, 2)                                                                                          \
  X(multiply_add, 3)                                  /* a * b + c, rounded once or twice. */           \
  X(chain, 2)                                         /* a * b, but zero if either is, even with NaN. */\
  X(copysign, 2) X(floor, 1) X(ceil, 1) X(trunc, 1)                                                     \
  X(round, 1)                                         /* Ties to even. */                               \
  X(sqrt, 1) X(cbrt, 1) X(hypot, 2)                                                                     \
  X(exp, 1) X(exp2, 1) X(expm1, 1) X(log, 1) X(log2, 1) X(log10, 1) X(log1p, 1)                         \
  X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1) X(atan, 1) X(atan2, 2)                            \
  X(sinh, 1) X(cosh, 1) X(tanh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1)                                  \
  X(erf, 1) X(erfc, 1) X(lgamma, 1)                                                                     \
  X(polygamma, 2)                                     /* (order, x); order 0 is digamma. */

// For i64.
#define WG_INTEGER_OPCODES(X)                                                                           \
  X(shift_right, 2)                                   /* Shifts zeros in. 0 unless by 0 to 63. */       \
  X(random_bits, 2)                                   /* Threefry-2x32-20 of (key, counter), low word first. */

#define WG_OPCODES(X) WG_ARITHMETIC_OPCODES(X) WG_FLOATING_OPCODES(X) WG_INTEGER_OPCODES(X)
// clang-format on

namespace wengert {

enum class Opcode : std::uint8_t {
#define WG_ROW(name, arity) name,
  WG_OPCODES(WG_ROW)
#undef WG_ROW
};

constexpr int arity(Opcode opcode) {
#define WG_ROW(name, arity) arity,
  constexpr int arities[] = {WG_OPCODES(WG_ROW)};
#undef WG_ROW
  return arities[static_cast<int>(opcode)];
}

constexpr std::string_view name(Opcode opcode) {
#define WG_ROW(name, arity) #name,
  constexpr std::string_view names[] = {WG_OPCODES(WG_ROW)};
#undef WG_ROW
  return names[static_cast<int>(opcode)];
}

}  // namespace wengert
