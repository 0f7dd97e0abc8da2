#include "cuda/generate/loop_body.h"

#include <fmt/ranges.h>

#include <bit>

#include "base/element.h"
#include "base/fail.h"

namespace wengert::gpu {
namespace {

using Kind = Instruction::Kind;

std::string expression(KernelWriter& writer, const Instruction& instruction, const Shape& shape) {
  const DType type = instruction.type;
  const int first = instruction.arguments[0];
  switch (instruction.kind) {
    case Kind::load: return fmt::format("convert<{}>(loaded{}[lane])", type, first);
    case Kind::lookup: fail(ErrorKind::internal, "a GPU's loop has a lookup.");
    case Kind::constant:
      if (type == i64) return writer.constant(instruction.integer);
      return fmt::format("__longlong_as_double({})",
                         writer.constant(std::bit_cast<std::int64_t>(instruction.real)));
    case Kind::index: return writer.offset(row_major_layout(i64, shape)) + " + lane";
    case Kind::convert: return fmt::format("convert<{}>(value{})", type, first);
    case Kind::narrow:
      return fmt::format("convert<{}>(convert<{}>(value{}))", type, instruction.storage, first);
    case Kind::compute: break;
  }
  const auto arguments = std::span(instruction.arguments).first(instruction.value_count());
  return fmt::format("op::{}(value{})", name(instruction.opcode), fmt::join(arguments, ", value"));
}

}  // namespace

LoopStep pruned(const LoopStep& step, const std::function<bool(int result)>& keep) {
  const std::vector<Instruction>& body = step.loop.body;
  LoopStep part;
  std::vector<char> needed(body.size());
  for (int index = 0; index < std::ssize(step.outputs); ++index) {
    if (!keep(index)) continue;
    const Loop::Result& result = step.loop.results[index];
    part.loop.results.push_back({result.value, result.reduction});
    part.outputs.push_back(step.outputs[index]);
    needed[result.value] = 1;
  }
  for (int index = std::ssize(body) - 1; index >= 0; --index) {
    if (!needed[index]) continue;
    for (int slot = 0; slot < body[index].value_count(); ++slot) needed[body[index].arguments[slot]] = 1;
  }

  std::vector<int> renumbered(body.size());
  for (int index = 0; index < std::ssize(body); ++index) {
    if (!needed[index]) continue;
    renumbered[index] = std::ssize(part.loop.body);
    Instruction& instruction = part.loop.body.emplace_back(body[index]);
    for (int& argument : std::span(instruction.arguments).first(instruction.value_count())) {
      argument = renumbered[argument];
    }
    if (instruction.kind == Kind::load) {
      part.inputs.push_back(step.inputs[instruction.arguments[0]]);
      instruction.arguments[0] = std::ssize(part.inputs) - 1;
    }
  }
  for (Loop::Result& result : part.loop.results) result.value = renumbered[result.value];
  return part;
}

LoopStep copy_loop(const View& source, const View& target, std::optional<Reduction> reduction) {
  const Instruction load{.kind = Kind::load, .type = compute_type(source.layout.dtype)};
  return {{{source}, {target}}, {{load}, {{.reduction = reduction}}}};
}

Layout flat_parts(const Layout& layout) {
  const DType part = real_type(layout.dtype);
  return row_major_layout(part, {layout.bytes() / size_of(part)});
}

LoopStep flat_copy(View source, View target) {
  source.layout = target.layout = flat_parts(source.layout);
  return copy_loop(source, target);
}

std::string_view device_name(Reduction reduction) {
  constexpr std::string_view names[] = {"Sum", "Prod", "Max", "Min"};
  return names[static_cast<int>(reduction)];
}

void write_body(KernelWriter& writer, const LoopStep& step, int width, std::optional<int> given) {
  const Loop& loop = step.loop;
  // Every load comes before the first store, as an output may be an input's memory.
  for (int index = 0; index < std::ssize(step.inputs); ++index) {
    writer.line("const auto loaded{} = {};", index,
                index == given ? "given" : writer.load(step.inputs[index], width));
  }
  for (int index = 0; index < std::ssize(loop.results); ++index) {
    writer.line("Pack<{}, {}> result{};", loop.body[loop.results[index].value].type, width, index);
  }
  writer.line("WG_EACH(lane, {}) {{", width);
  for (int index = 0; index < std::ssize(loop.body); ++index) {
    const Instruction& instruction = loop.body[index];
    writer.line("const {} value{} = {};", instruction.type, index,
                expression(writer, instruction, step.shape()));
  }
  for (int index = 0; index < std::ssize(loop.results); ++index) {
    writer.line("result{}[lane] = value{};", index, loop.results[index].value);
  }
  writer.line("}}");
  for (int index = 0; index < std::ssize(loop.results); ++index) {
    if (const auto reduction = loop.results[index].reduction) {
      writer.line("accumulate<{0}>(totals{1}, result{1});", device_name(*reduction), index);
    } else {
      writer.store(step.outputs[index], fmt::format("result{}", index), width);
    }
  }
}

}  // namespace wengert::gpu
