#include "compiler/plan.h"

#include "base/fail.h"
#include "graph/graph.h"

namespace wengert {
namespace {

std::string describe(const Loop& loop) {
  std::string text;
  for (const Instruction& instruction : loop.body) {
    if (instruction.kind == Instruction::Kind::lookup) text += " lookup";
    if (instruction.kind == Instruction::Kind::compute) text += fmt::format(" {}", name(instruction.opcode));
  }
  for (const Loop::Result& result : loop.results) {
    if (result.reduction) text += fmt::format(" {}", name(*result.reduction));
  }
  return fmt::format("loop({})", text.empty() ? "copy" : text.substr(1));
}

std::string describe(const Tiled& tiled) {
  return fmt::format("tiles({} of {} rows) {{\n{}}}", tiled.tile_rows, tiled.rows, to_string(*tiled.body));
}

std::string describe(const Op& op) { return to_string(op); }

std::string describe(const std::vector<Operand>& operands) {
  constexpr std::string_view places[] = {"in", "out", "const", "t"};
  std::string text;
  for (const Operand& operand : operands) {
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", places[static_cast<int>(operand.place)],
                        operand.index);
    if (!is_row_major(operand.layout)) text += fmt::format("/{}", operand.layout.strides);
  }
  return text;
}

std::string describe(const std::vector<Plan::Port>& ports, std::string_view place) {
  std::string text;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const Plan::Port& port = ports[index];
    text += fmt::format("{}{}: {}{}\n", place, index, Spec{port.layout.shape, port.layout.dtype, port.device},
                        port.replaces ? fmt::format(", in place of in{}", *port.replaces) : "");
  }
  return text;
}

// The first line of a step's work, and the lines of any plans inside it.
std::pair<std::string, std::string> describe_work(const Step& step) {
  const std::string text = std::visit([](const auto& work) { return describe(work); }, step.work);
  const std::size_t end = std::min(text.find('\n'), text.size());
  std::string inner;
  for (const char letter : text.substr(end)) inner += letter == '\n' ? "\n    " : std::string(1, letter);
  return {text.substr(0, end), inner};
}

}  // namespace

std::string kernel_name(const Step& step) {
  const std::string work = describe_work(step).first;
  return work.substr(0, work.find_first_of("( "));
}

std::string to_string(const Step& step) {
  const auto [work, inner] = describe_work(step);
  std::string text = fmt::format("{:44}  {} = {}", to_string(step.site), describe(step.outputs), work);
  if (!step.outputs.empty())
    text += fmt::format(" {}{}", step.outputs.front().layout.dtype, step.outputs.front().layout.shape);
  if (!step.inputs.empty()) text += " of " + describe(step.inputs);
  return text + inner;
}

std::string to_string(const Plan& plan) {
  std::string text =
      fmt::format("{} steps on {}, arena of {} bytes\n", plan.steps.size(), plan.device, plan.arena_bytes);
  text += describe(plan.inputs, "in") + describe(plan.outputs, "out");
  for (const Step& step : plan.steps) text += to_string(step) + '\n';
  return text;
}

}  // namespace wengert
