#pragma once

// A number type whose arithmetic writes the body of a Loop. The table's formulas run on it as on any other.

#include <span>
#include <unordered_map>

#include "base/key.h"
#include "compiler/loop.h"
#include "wengert/scalar/functions.h"

namespace wengert::lowering {

/// A list of instructions without repeats.
class Body {
 public:
  int add(const Instruction& instruction);

  std::vector<Instruction> instructions;

 private:
  std::unordered_map<Key, int, Key::Hash> known_;
};

/// A real value in a Body, or a complex one as two.
struct Expression {
  Body* body = nullptr;
  int real_part = -1;
  int imaginary_part = -1;  ///< Negative if the value is known to be real.

  bool is_complex() const { return imaginary_part >= 0; }
  DType type() const { return body->instructions[real_part].type; }
  Expression real() const { return {body, real_part}; }
  Expression imag() const { return is_complex() ? Expression{body, imaginary_part} : constant(0); }
  /// A real constant of the same type.
  Expression constant(double value) const;
  /// Both parts as `target`: f32, f64 or i64.
  Expression converted(DType target) const;
};

inline Expression from_parts(const Expression& real, const Expression& imag) {
  return {real.body, real.real_part, imag.real_part};
}

/// `function` of operands that are all of one type.
Expression call(Function function, std::span<const Expression> operands);
/// a * b + c of real operands, in one instruction.
Expression multiply_add(const Expression& a, const Expression& b, const Expression& c);
/// An opcode with at least one complex operand, in real arithmetic.
Expression call_complex(Opcode opcode, std::span<const Expression> operands);

template <class... Operands>
concept HasExpression = (std::is_same_v<Operands, Expression> || ...);

template <class Row, Function id, class... Operands>
requires HasExpression<Operands...> Expression evaluate(PointwiseFunction<Row, id> /*function*/,
                                                        Caller /*caller*/, const Operands&... operands) {
  const Expression* model = nullptr;
  (..., [&] {
    if constexpr (HasExpression<Operands>) model = &operands;
  }());
  const Expression expressions[] = {[&] {
    if constexpr (HasExpression<Operands>) {
      return operands;
    } else {
      return model->constant(operands);
    }
  }()...};
  return call(id, expressions);
}

#define WG_OPERATOR(symbol, function) \
  template <class A, class B>         \
  requires HasExpression<A, B> Expression operator symbol(const A& a, const B& b) { return function(a, b); }
WG_ARITHMETIC_OPERATORS(WG_OPERATOR)
#undef WG_OPERATOR

inline Expression operator-(const Expression& x) { return call(Function::negative, std::span(&x, 1)); }

}  // namespace wengert::lowering
