// A loop that is the only reader of some rows of a table looks them up itself, a block at a time. They then
// pass through L1 alone, where a Gather would write them all out.

#include <algorithm>
#include <unordered_map>

#include "compiler/options.h"
#include "compiler/passes.h"

namespace wengert {
namespace {

bool gathers_dense_rows(const Step& step) {
  if (!step.is<prim::Gather>() || std::get<prim::Gather>(std::get<Op>(step.work)).axis != 0) return false;
  const Layout &table = step.inputs[0].layout, &indices = step.inputs[1].layout;
  Layout row = table;
  row.shape[0] = 1;
  return step.outputs[0].place == Operand::Place::arena && !is_complex(table.dtype) && table.shape[0] > 1 &&
         is_row_major(row) && table.strides[0] >= row.count() &&
         distinct_count(indices) <= indices.shape[0] && indices.strides[0] != 0;
}

// Makes input `which` of `reader` a lookup, unless it takes the rows in another way than each once, along its
// last axis.
bool look_up_in(Step& reader, int which, const Step& gather) {
  const Operand rows = reader.inputs[which];
  const Shape& shape = rows.layout.shape;
  Operand table = gather.inputs[0], indices = gather.inputs[1];
  const std::int64_t pitch = table.layout.strides[0], index_stride = indices.layout.strides[0];
  const std::int64_t width = table.layout.count() / table.layout.shape[0];
  table.layout.shape = indices.layout.shape = shape;
  table.layout.strides = indices.layout.strides = Dims::filled(shape.size(), 0);
  std::int64_t reach = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t stride = rows.layout.strides[axis];
    if (shape[axis] == 1) continue;
    if (stride <= 0) return false;
    if (stride % width == 0) {
      indices.layout.strides[axis] = stride / width * index_stride;
    } else {
      reach += (shape[axis] - 1) * (table.layout.strides[axis] = stride);
    }
  }
  if (rows.offset != 0 || reach >= width || table.layout.strides.back() != 1 ||
      indices.layout.strides[0] == 0)
    return false;

  for (Instruction& instruction : std::get<Loop>(reader.work).body) {
    if (instruction.kind != Instruction::Kind::load || instruction.arguments[0] != which) continue;
    instruction.kind = Instruction::Kind::lookup;
    instruction.arguments[1] = static_cast<int>(reader.inputs.size());
    instruction.integer = pitch;
  }
  reader.inputs[which] = table;
  reader.inputs.push_back(indices);
  return true;
}

}  // namespace

void fuse_lookups(Schedule& schedule) {
  std::vector<Step>& steps = schedule.plan.steps;
  if (!compiler_options().fuse_lookups || steps.size() < 2 || std::ranges::none_of(steps, gathers_dense_rows))
    return;
  std::unordered_map<std::int64_t, int> uses, last_write;
  for (Step& step : steps) step.for_each_operand([&](const Operand& operand) { ++uses[operand.buffer()]; });

  std::vector<bool> is_fused(steps.size());
  for (int index = 0; index < std::ssize(steps); ++index) {
    Step& step = steps[index];
    for (const Operand& output : step.outputs) last_write[output.buffer()] = index;
    if (!std::holds_alternative<Loop>(step.work)) continue;
    for (int which = std::ssize(step.inputs) - 1; which >= 0; --which) {
      const auto writer = last_write.find(step.inputs[which].buffer());
      if (writer == last_write.end() || uses[writer->first] != 2) continue;
      const int gather = writer->second;
      const auto has_changed = [&](const Operand& input) {
        return last_write.contains(input.buffer()) && last_write[input.buffer()] > gather;
      };
      if (gathers_dense_rows(steps[gather]) && std::ranges::none_of(steps[gather].inputs, has_changed))
        is_fused[gather] = look_up_in(step, which, steps[gather]);
    }
  }
  std::erase_if(steps, [&](const Step& step) -> bool { return is_fused[&step - steps.data()]; });
}

}  // namespace wengert
