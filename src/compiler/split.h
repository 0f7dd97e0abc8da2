#pragma once

#include "compiler/plan.h"

namespace wengert {

/// A way to do a step in pieces, each on a range of one of its axes.
struct Split {
  /// An input that every piece needs all of, or an output that is the sum of the pieces'.
  static constexpr int whole = -1;

  std::int64_t length = 0;
  std::vector<int> axes;  ///< For each input and then each output, where it has that axis.
};

/// The ways to split `step`, the most natural first.
std::vector<Split> splits_of(const Step& step);

/// Calls `visit(operand, axis, is_output)` for each of a step's operands.
template <class AnyStep, class Visit>
void for_each_split_operand(AnyStep& step, const Split& split, Visit visit) {
  auto axis = split.axes.begin();
  for (auto& input : step.inputs) visit(input, *axis++, false);
  for (auto& output : step.outputs) visit(output, *axis++, true);
}

/// How far `operand` moves from one of `rows` equal pieces of `axis` to the next.
std::int64_t bytes_per_row(const Operand& operand, int axis, std::int64_t rows);

/// Leaves `step` only the first `length` entries of the split axis.
void shorten(Step& step, const Split& split, std::int64_t length);

/// Whether entry i of `operand` along `axis` lies within the i-th of equal bands of a buffer of
/// `buffer_bytes`.
bool is_banded(const Operand& operand, int axis, std::int64_t buffer_bytes);

}  // namespace wengert
