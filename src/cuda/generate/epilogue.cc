#include "cuda/generate/epilogue.h"

#include <algorithm>

#include "cuda/generate/loop_body.h"

namespace wengert::gpu {
namespace {

/// The index of the input that is all of `result` in order, if no other touches it.
std::optional<int> sole_reader(const LoopStep& step, const View& result) {
  const auto touches = [&](const View& input) { return input.overlaps(result); };
  if (std::count_if(step.inputs.begin(), step.inputs.end(), touches) != 1) return {};
  const auto input = std::find_if(step.inputs.begin(), step.inputs.end(), touches);
  const bool whole = input->base == result.base && input->offset == result.offset &&
                     input->layout.dtype == result.layout.dtype &&
                     input->layout.count() == result.layout.count();
  if (!whole || !is_row_major(input->layout)) return {};
  return input - step.inputs.begin();
}

/// The reductions of `step`, reading back what its other results store instead of computing that again.
LoopStep reductions_of(LoopStep step) {
  for (int index = 0; index < std::ssize(step.outputs); ++index) {
    const Loop::Result& result = step.loop.results[index];
    const View& output = step.outputs[index];
    Instruction& instruction = step.loop.body[result.value];
    if (result.reduction || output.replaces || output.layout.dtype != instruction.type) continue;
    const int input = std::ssize(step.inputs);
    instruction = {.kind = Instruction::Kind::load, .type = instruction.type, .arguments = {input}};
    step.inputs.push_back(output);
  }
  return pruned(step, [&](int result) { return step.loop.results[result].reduction.has_value(); });
}

/// Adds a result that stores the `input` where it would be loaded from.
void store_input(LoopStep& step, int input) {
  const std::vector<Instruction>& body = step.loop.body;
  const auto load = std::find_if(body.begin(), body.end(), [&](const Instruction& instruction) {
    return instruction.kind == Instruction::Kind::load && instruction.arguments[0] == input;
  });
  step.loop.results.push_back({.value = static_cast<int>(load - body.begin())});
  step.outputs.push_back(step.inputs[input]);
}

}  // namespace

std::optional<Fusion> fuse(const Operands& product, const LoopStep& next, bool read_later) {
  const View& result = product.outputs[0];
  if (any_overlap(next.outputs, product.inputs)) return {};

  LoopStep stores = pruned(next, [&](int index) { return !next.loop.results[index].reduction; });
  const std::optional<int> given = sole_reader(stores, result);
  if (!given) return {};

  std::optional<LoopStep> reductions;
  if (stores.outputs.size() < next.outputs.size()) {
    if (any_overlap(next.outputs, next.inputs)) return {};
    reductions = reductions_of(next);
    read_later |= any_overlap(reductions->inputs, product.outputs);
  }
  if (read_later && any_overlap(next.outputs, product.outputs)) return {};
  if (read_later) store_input(stores, *given);
  return Fusion{{std::move(stores), *given}, std::move(reductions)};
}

std::optional<LibraryEpilogue> library_epilogue(const Operands& matmul, const LoopStep& next) {
  const Layout& result = matmul.outputs[0].layout;
  const std::int64_t columns = result.shape.back();
  const std::optional<int> given = sole_reader(next, matmul.outputs[0]);
  if (!given || next.inputs.size() > 2 || next.outputs.size() != 1 || next.loop.results[0].reduction)
    return {};
  // With one row or one column, cuBLASLt might take the matrix the other way round.
  if (!is_row_major(result) || result.shape[result.rank() - 2] == 1 || columns == 1) return {};
  View output = next.outputs[0];
  if (output.layout.dtype != result.dtype || !is_row_major(output.layout) || output.replaces) return {};
  output.layout = result;
  LibraryEpilogue both{{matmul.inputs, {output}}};

  const std::vector<Instruction>& body = next.loop.body;
  const auto computes = [](const Instruction& instruction, Opcode opcode) {
    return instruction.kind == Instruction::Kind::compute && instruction.opcode == opcode;
  };
  const auto is_load = [&](int value) { return body[value].kind == Instruction::Kind::load; };
  int value = next.loop.results[0].value;
  if (computes(body[value], Opcode::maximum)) {
    const Instruction& floor = body[body[value].arguments[1]];
    if (floor.kind != Instruction::Kind::constant || floor.real != 0) return {};
    both.rectifies = true;
    value = body[value].arguments[0];
  }
  if (next.inputs.size() == 2) {
    const std::array<int, 3>& terms = body[value].arguments;
    const View& bias = next.inputs[1 - *given];
    if (!computes(body[value], Opcode::add) || !is_load(terms[0]) || !is_load(terms[1]) ||
        terms[0] == terms[1])
      return {};
    if (bias.layout != Layout{result.dtype, {result.count() / columns, columns}, {0, 1}} ||
        bias.alignment() < vector_bytes)
      return {};
    both.operands.inputs.push_back(bias);
  } else if (!both.rectifies || !is_load(value)) {
    return {};
  }
  if (any_overlap(both.operands.outputs, both.operands.inputs)) return {};
  return both;
}

}  // namespace wengert::gpu
