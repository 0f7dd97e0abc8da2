#include <algorithm>
#include <unordered_set>

#include "compiler/lower.h"
#include "compiler/may_throw.h"
#include "compiler/passes.h"

namespace wengert {
namespace {

using Place = Operand::Place;

// Whether `step` is a Scatter from the whole of input `replaced`, and no other part of it, to `output`.
bool scatters_over(const Step& step, int output, int replaced) {
  const auto is_replaced = [&](const Operand& input) { return input.same_buffer({Place::input, replaced}); };
  return step.is<prim::Scatter>() && is_replaced(step.inputs[0]) &&
         std::ranges::count_if(step.inputs, is_replaced) == 1 &&
         step.outputs[0].same_elements({Place::output, output, step.inputs[0].offset, step.inputs[0].layout});
}

// If `loop` reads input `replaced` only where it writes `output`, element by element, notes so and returns
// true.
bool try_overwrite(Step& step, int output, int replaced) {
  auto* loop = std::get_if<Loop>(&step.work);
  if (loop == nullptr) return scatters_over(step, output, replaced);
  std::vector<std::pair<int, int>> pairs;
  for (int input = 0; input < std::ssize(step.inputs); ++input) {
    Operand partner = step.inputs[input];
    if (partner.place != Place::input || partner.index != replaced) continue;
    partner.place = Place::output;
    partner.index = output;
    const auto result =
        std::ranges::find_if(step.outputs, [&](const Operand& each) { return each.same_elements(partner); }) -
        step.outputs.begin();
    if (result == std::ssize(step.outputs) || loop->results[result].reduction) return false;
    pairs.emplace_back(result, input);
  }
  for (const auto& [result, input] : pairs) loop->results[result].overwrites = input;
  return true;
}

// Moves to the end each Scatter into an output that nothing waits for. It then follows every check and every
// read of the old values, and so can work in place where it would have cost two copies of the whole.
void delay_scatters(std::vector<Step>& steps) {
  const auto is_scatter_to_output = [](const Step& step) {
    return step.is<prim::Scatter>() && step.outputs[0].place == Place::output;
  };
  if (std::ranges::none_of(steps, is_scatter_to_output)) return;

  std::unordered_set<std::int64_t> read_later, written_later;  // By the steps that stay where they are.
  std::vector<Step> delayed, others;                           // Both from last to first.
  for (auto step = steps.end(); step != steps.begin();) {
    --step;
    if (is_scatter_to_output(*step) && !any_in(step->outputs, read_later) &&
        !any_in(step->outputs, written_later) && !any_in(step->inputs, written_later)) {
      delayed.push_back(std::move(*step));
      continue;
    }
    for (const Operand& input : step->inputs) read_later.insert(input.buffer());
    for (const Operand& output : step->outputs) written_later.insert(output.buffer());
    others.push_back(std::move(*step));
  }
  std::move(delayed.rbegin(), delayed.rend(), std::move(others.rbegin(), others.rend(), steps.begin()));
}

Step flat_copy(Operand source, Operand target) {
  source.layout = target.layout = row_major_layout(source.layout.dtype, {source.layout.count()});
  return copy_step(source, target);
}

}  // namespace

void commit_state(Schedule& schedule) {
  Plan& plan = schedule.plan;
  delay_scatters(plan.steps);
  const int step_count = static_cast<int>(plan.steps.size());
  std::vector<int> last_read(plan.inputs.size(), -1), first_write(plan.outputs.size(), step_count);
  int last_check = -1;
  for (int index = 0; index < step_count; ++index) {
    if (step_may_throw(plan.steps[index])) last_check = index;
    plan.steps[index].for_each_operand([&](const Operand& operand) {
      if (operand.place == Place::input) last_read[operand.index] = index;
      if (operand.place == Place::output)
        first_write[operand.index] = std::min(first_write[operand.index], index);
    });
  }

  plan.first_commit = step_count;
  std::vector<std::optional<Operand>> deferred(plan.outputs.size());
  for (int output = 0; output < std::ssize(plan.outputs); ++output) {
    const std::optional<int> replaced = plan.outputs[output].replaces;
    const int write = first_write[output];
    if (!replaced || write == step_count) continue;
    const int read = last_read[*replaced];
    if (write > last_check &&
        (read < write || (read == write && try_overwrite(plan.steps[write], output, *replaced)))) {
      plan.first_commit = std::min(plan.first_commit, write);
    } else {
      deferred[output] = schedule.add_intermediate(plan.outputs[output].layout);
    }
  }

  for (Step& step : plan.steps) {
    step.for_each_operand([&](Operand& operand) {
      if (operand.place != Place::output || !deferred[operand.index]) return;
      operand.place = Place::arena;
      operand.index = deferred[operand.index]->index;
    });
  }
  for (int output = 0; output < std::ssize(plan.outputs); ++output) {
    if (deferred[output]) plan.steps.push_back(flat_copy(*deferred[output], {Place::output, output}));
  }
}

}  // namespace wengert
