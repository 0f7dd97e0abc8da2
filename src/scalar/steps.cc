// Analyses of a recording's steps.

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "wengert/scalar/steps.h"

namespace wengert::scalar::detail {

namespace {

/// Points the users of a repeated call at its first occurrence, which leaves the repeat dead.
void join_repeats(std::vector<Step>& steps, std::vector<std::uint32_t>& outputs) {
  // A table that stays in cache forgets old steps, and so keeps few values alive for long.
  const int bits = std::min<int>(16, std::bit_width(steps.size()) + 2);
  std::vector<std::uint32_t> recent(std::size_t{1} << bits), first(steps.size());
  for (std::uint32_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    first[i] = i;
    for (int k = 0; k < step.arity; ++k) step.operands[k] = first[step.operands[k]];
    if (step.kind != Step::Kind::call) continue;
    auto hash = static_cast<std::uint64_t>(step.function);
    for (const std::uint32_t operand : step.operands)
      hash = (hash ^ hash >> 29 ^ std::uint64_t{operand} << 8) * 0x9E3779B97F4A7C15;
    std::uint32_t& known = recent[hash >> (64 - bits)];
    if (steps[known] != step) known = i;
    first[i] = known;
  }
  for (std::uint32_t& output : outputs) output = first[output];
}

void drop_dead_steps(std::vector<Step>& steps, std::vector<std::uint32_t>& outputs) {
  std::vector<bool> is_live(steps.size());
  for (const std::uint32_t output : outputs) is_live[output] = true;
  for (std::size_t i = steps.size(); i-- > 0;) {
    const Step& step = steps[i];
    if (step.kind == Step::Kind::input || step.kind == Step::Kind::guard) is_live[i] = true;
    for (int k = 0; k < step.arity && is_live[i]; ++k) is_live[step.operands[k]] = true;
  }
  std::vector<std::uint32_t> new_index(steps.size());
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!is_live[i]) continue;
    Step step = steps[i];
    for (int k = 0; k < step.arity; ++k) step.operands[k] = new_index[step.operands[k]];
    new_index[i] = count;
    steps[count++] = step;
  }
  steps.resize(count);
  steps.shrink_to_fit();
  for (std::uint32_t& output : outputs) output = new_index[output];
}

}  // namespace

void simplify(std::vector<Step>& steps, std::vector<std::uint32_t>& outputs) {
  join_repeats(steps, outputs);
  drop_dead_steps(steps, outputs);
}

std::vector<std::uint32_t> last_uses(std::span<const Step> steps, std::span<const std::uint32_t> outputs) {
  std::vector<std::uint32_t> last(steps.size());
  for (std::uint32_t i = 0; i < steps.size(); ++i) {
    last[i] = i;
    for (int k = 0; k < steps[i].arity; ++k) last[steps[i].operands[k]] = i;
  }
  for (const std::uint32_t output : outputs) last[output] = steps.size();
  return last;
}

void fail_guard(const Site& site, std::span<const Step> steps, std::size_t guard) {
  const auto is_guard = [](const Step& step) { return step.kind == Step::Kind::guard; };
  const bool outcome = steps[guard].operands[1] != 0;
  const CallScope scope(site);
  fail(
      ErrorKind::trace,
      "the recording does not hold at this input: its branch {} of {}, on `{}`, was {} and would now be {}.\n"
      "  Record again here, or write the choice with where, which records both sides.",
      std::count_if(steps.begin(), steps.begin() + guard + 1, is_guard),
      std::count_if(steps.begin(), steps.end(), is_guard), name(steps[steps[guard].operands[0]].function),
      outcome, !outcome);
}

}  // namespace wengert::scalar::detail
