// A narrow feature axis leaves vector lanes idle, and makes shuffles of broadcasts and sums. In a tile, whose
// intermediates nothing else sees, the rows can be innermost instead.

#include "compiler/rows_in_lanes.h"

#include <algorithm>

#include "compiler/lower.h"
#include "compiler/options.h"

namespace wengert {
namespace {

bool is_plain_matmul(const Step& step, const Split& split, std::int64_t rows) {
  return step.is<prim::Matmul>() && step.outputs[0].layout.rank() == 2 && split.length == rows;
}

// Makes the first axis of a loop that of the rows alone. False if it has too many axes already.
bool separate_rows(Step& loop, std::int64_t rows) {
  const Shape shape = loop.outputs[0].layout.shape;
  if (shape[0] == rows) return true;
  if (shape.size() == max_rank) return false;
  const Shape separate = shape.with(0, shape[0] / rows).with_inserted(0, rows);
  loop.for_each_operand([&](Operand& operand) { operand.layout = *reshaped(operand.layout, separate); });
  return true;
}

// Moves a loop's first axis to the end, and merges it with those before as far as all strides allow.
void run_along_rows(Step& loop) {
  AxisOrder order = row_major_order(loop.outputs[0].layout.rank());
  std::rotate(order.begin(), order.begin() + 1, order.end());
  loop.for_each_operand([&](Operand& operand) { operand.layout = transposed(operand.layout, order); });
  for (Shape shape = loop.outputs[0].layout.shape; shape.size() > 1;) {
    shape = shape.without(shape.size() - 1).with(shape.size() - 2, shape.back() * shape[shape.size() - 2]);
    bool merges = true;
    loop.for_each_operand(
        [&](const Operand& operand) { merges = merges && reshaped(operand.layout, shape); });
    if (!merges) return;
    loop.for_each_operand([&](Operand& operand) { operand.layout = *reshaped(operand.layout, shape); });
  }
}

// A loop would transpose an input again wherever it is broadcast. This gives it a copy that is made once.
void transpose_broadcast_inputs(Schedule& tile) {
  std::vector<Step> copies;
  for (Step& step : tile.plan.steps) {
    for (Operand& input : step.inputs) {
      const Layout& layout = input.layout;
      if (!std::holds_alternative<Loop>(step.work) || input.place != Operand::Place::input ||
          std::abs(layout.strides.back()) <= 1 || distinct_bytes(input) == layout.bytes())
        continue;
      Operand source = input;
      for (int axis = 0; axis < layout.rank(); ++axis) {
        if (layout.strides[axis] == 0) source.layout.shape[axis] = 1;
      }
      auto copy = std::ranges::find_if(
          copies, [&](const Step& each) { return each.inputs[0].same_elements(source); });
      if (copy == copies.end()) {
        const Operand target = tile.add_intermediate(row_major_layout(layout.dtype, source.layout.shape));
        copy = copies.insert(copy, copy_step(source, target));
      }
      const Layout spread = broadcast(copy->outputs[0].layout, layout.shape);
      (input = copy->outputs[0]).layout = spread;
    }
  }
  tile.plan.steps.insert(tile.plan.steps.begin(), copies.begin(), copies.end());
}

class Turner {
 public:
  Turner(const Schedule& tile, std::span<const Split> splits, std::int64_t rows, int vector_bytes)
      : steps_(tile.plan.steps),
        intermediate_bytes_(tile.intermediate_bytes),
        splits_(splits),
        rows_(rows),
        vector_bytes_(vector_bytes),
        can_turn_(tile.intermediate_bytes.size(), true) {
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      Step& step = steps_[index];
      const Loop* loop = std::get_if<Loop>(&step.work);
      if (loop != nullptr ? !loop->has(Instruction::Kind::lookup) && separate_rows(step, rows)
                          : is_plain_matmul(step, splits[index], rows))
        continue;
      step.for_each_operand([&](const Operand& operand) {
        if (operand.place == Operand::Place::arena) can_turn_[operand.index] = false;
      });
    }
  }

  /// Roughly, in cycles for each row.
  double saving() const {
    double cycles = 0;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      const Step& step = steps_[index];
      if (!turns(step)) continue;
      cycles += std::holds_alternative<Loop>(step.work) ? shuffles_saved(step)
                                                        : idle_lanes_saved(step, splits_[index]);
      for_each_split_operand(step, splits_[index], [&](const Operand& operand, int axis, bool /*is_output*/) {
        if (axis != Split::whole && !turns(operand) && operand.layout.strides[axis] != 0 &&
            width_of(operand) > 1)
          cycles -= cycles_to_transpose * vectors(width_of(operand), operand);
      });
    }
    return cycles;
  }

  std::vector<Step> turned() && {
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      Step& step = steps_[index];
      if (!turns(step)) continue;
      for_each_split_operand(step, splits_[index], [&](Operand& operand, int axis, bool /*is_output*/) {
        if (!turns(operand)) return;
        operand.offset *= rows_;
        for (std::int64_t& stride : operand.layout.strides) stride *= rows_;
        operand.layout.strides[axis] = 1;
      });
      if (std::holds_alternative<Loop>(step.work)) run_along_rows(step);
    }
    return std::move(steps_);
  }

 private:
  static constexpr double cycles_to_transpose = 4, cycles_to_shuffle = 2;  // For a vector.

  bool turns(const Operand& operand) const {
    return operand.place == Operand::Place::arena && can_turn_[operand.index];
  }

  // A step whose operands have one element in each row is the same either way.
  bool turns(const Step& step) const {
    const auto is_wide_and_turns = [&](const Operand& operand) {
      return turns(operand) && intermediate_bytes_[operand.index] > rows_ * size_of(operand.layout.dtype);
    };
    return std::ranges::any_of(step.inputs, is_wide_and_turns) ||
           std::ranges::any_of(step.outputs, is_wide_and_turns);
  }

  std::int64_t width_of(const Operand& operand) const { return distinct_count(operand.layout) / rows_; }

  double vectors(std::int64_t length, const Operand& of) const {
    return static_cast<double>(ceil_div(length * size_of(of.layout.dtype), vector_bytes_));
  }

  double shuffles_saved(const Step& loop) const {
    const Layout& whole = loop.outputs[0].layout;
    const std::int64_t length = whole.shape.back(), lanes = ceil_div(vector_bytes_, size_of(whole.dtype));
    const bool is_full = fills_vectors(length, lanes);
    // Rows that fill their vectors stream through memory better as they are, by about a cycle for each.
    double cycles = is_full && whole.rank() > 1 ? -vectors(whole.count() / rows_, loop.outputs[0]) : 0;
    const auto add = [&](const Operand& operand, bool is_output) {
      const bool is_shuffled = is_full ? is_output && operand.layout.strides.back() == 0
                                       : distinct_bytes(operand) < operand.layout.bytes();
      if (is_shuffled && operand.layout.strides[0] != 0)
        cycles +=
            cycles_to_shuffle * static_cast<double>(whole.count()) / static_cast<double>(rows_ * length);
    };
    for (const Operand& input : loop.inputs) add(input, false);
    for (const Operand& output : loop.outputs) add(output, true);
    return cycles;
  }

  // A core starts two multiply-adds in a cycle.
  double idle_lanes_saved(const Step& matmul, const Split& split) const {
    const bool sums_rows = split.axes[2] == Split::whole;
    const Operand& first = matmul.inputs[split.axes[0] == Split::whole ? 1 : 0];
    const Operand& second = sums_rows ? matmul.inputs[1] : matmul.outputs[0];
    const std::int64_t from = width_of(first), to = width_of(second);
    const double elements = static_cast<double>(from * to);
    const double full = elements * size_of(first.layout.dtype) / vector_bytes_ / 2;
    // The sum over rows ends in adding up the lanes of every element of the result.
    if (sums_rows)
      return std::min(from * vectors(to, first), to * vectors(from, first)) / 2 - full - 2 * elements / rows_;
    return std::min(from * vectors(to, first), to * (vectors(from, first) + 2 * cycles_to_shuffle)) / 2 -
           full;
  }

  std::vector<Step> steps_;
  std::span<const std::int64_t> intermediate_bytes_;
  std::span<const Split> splits_;
  std::int64_t rows_;
  int vector_bytes_;
  std::vector<bool> can_turn_;
};

}  // namespace

double put_rows_in_lanes(Schedule& tile, std::span<const Split> splits, std::int64_t rows, int vector_bytes) {
  if (!compiler_options().transpose || rows == 1) return 0;
  Turner turner(tile, splits, rows, vector_bytes);
  const double saving = turner.saving();
  if (compiler_options().forced_tile_rows == 0 && (saving <= 0 || rows < vector_bytes)) return 0;
  tile.plan.steps = std::move(turner).turned();
  transpose_broadcast_inputs(tile);
  return saving;
}

}  // namespace wengert
