#pragma once

#include <string_view>

#include "wengert/tensor/tensor.h"

namespace wengert {

/// The text of an `einsum`. Converting to one captures the line, which cannot follow a list of operands.
struct Subscripts {
  template <std::convertible_to<std::string_view> Text>
  Subscripts(const Text& text, Caller caller = {}) : text(text), caller(caller) {}

  std::string_view text;
  Caller caller;
};

/// Sums of products in Einstein's notation, as in NumPy.
///
///     einsum("bij,bjk->bik", a, b);  // a batch of matrix products
///     einsum("...ii", a);            // the trace of each matrix
///
/// A letter that is not after the arrow is summed over, and one repeated in an operand takes its diagonal.
/// Without an arrow, the result has the letters that occur once, in alphabetical order. "..." stands for the
/// remaining axes. Axes of length 1 broadcast, and types promote. The operands are multiplied in pairs, the
/// pair that shrinks most first.
Tensor einsum(Subscripts subscripts, const std::vector<Tensor>& operands);

/// The same with the operands one by one.
template <std::convertible_to<Tensor>... Rest>
Tensor einsum(Subscripts subscripts, const Tensor& first, const Rest&... rest) {
  return einsum(subscripts, std::vector<Tensor>{first, rest...});
}

}  // namespace wengert
