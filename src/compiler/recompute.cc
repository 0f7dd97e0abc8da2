#include "compiler/recompute.h"

#include <algorithm>

#include "compiler/options.h"

#include "wengert/scalar/functions.h"

namespace wengert {
namespace {

// About what a store and a load cost, once they miss L1.
constexpr int most_operations = 6;
// After this much other work, a value has left the shared cache.
constexpr std::int64_t long_wait_bytes = 8 << 20;

bool is_simple(const Step& step) {
  constexpr Function simple[] = {Function::add,    Function::subtract, Function::multiply, Function::chain,
                                 Function::square, Function::negative, Function::maximum,  Function::minimum,
                                 Function::relu,   Function::abs};
  const auto* pointwise = std::get_if<prim::Pointwise>(&std::get<Op>(step.work));
  return pointwise != nullptr && std::ranges::count(simple, pointwise->function) > 0;
}

bool is_small(const Operand& input, const Step& step) {
  return 4 * distinct_bytes(input) <= step.outputs[0].layout.bytes() || input.layout.count() == 1;
}

}  // namespace

Recomputation::Recomputation(const std::vector<Step>& steps) : bytes_before_(1) {
  for (int index = 0; index < std::ssize(steps); ++index) {
    const Step& step = steps[index];
    const bool is_kernel = !is_elementwise(std::get<Op>(step.work));
    const auto use = [&](const Operand& operand) -> Facts& {
      Facts& facts = buffers_[operand.buffer()];
      facts.is_in_memory |= is_kernel || operand.place != Operand::Place::arena;
      facts.uses.push_back(index);
      return facts;
    };
    std::ranges::for_each(step.inputs, use);
    bytes_before_.push_back(bytes_before_.back());
    for (const Operand& output : step.outputs) {
      Facts& facts = use(output);
      facts.writer = &step;
      ++facts.writes;
      if (is_kernel) bytes_before_.back() += output.layout.bytes();
    }
  }
  for (const Step& step : steps) {
    const auto is_large = [&](const Operand& input) { return !is_small(input, step); };
    if (!is_simple(step) || std::ranges::count_if(step.inputs, is_large) != 1) continue;
    const std::int64_t source = std::ranges::find_if(step.inputs, is_large)->buffer();
    const Facts& parent = buffers_.at(source);
    Facts& facts = buffers_.at(step.outputs[0].buffer());
    Facts& origin =
        buffers_.at(*(facts.origin = parent.is_in_memory ? source : parent.origin.value_or(source)));
    origin.last_need =
        std::max({origin.last_need, origin.uses.back(), facts.is_in_memory ? 0 : facts.uses.back()});
  }
}

const Step* Recomputation::recipe_for(const Operand& value, int now) const {
  if (!compiler_options().recompute || value.layout.count() == 1) return nullptr;
  const Facts& facts = buffers_.at(value.buffer());
  Cost cost;
  return (!facts.is_in_memory || is_worth_forgetting(facts, now)) && add_cost(facts, now, cost) ? facts.writer
                                                                                                : nullptr;
}

bool Recomputation::is_worth_forgetting(const Facts& value, int now) const {
  const auto next = std::ranges::lower_bound(value.uses, now);
  if (!value.origin || next == value.uses.begin() || buffers_.at(*value.origin).last_need < now) return false;
  return compiler_options().forced_tile_rows > 0 ||
         bytes_before_[now] - bytes_before_[next[-1]] >= long_wait_bytes;
}

bool Recomputation::add_cost(const Facts& value, int now, Cost& cost) const {
  if (value.writes != 1 || !is_simple(*value.writer) || ++cost.operations > most_operations) return false;
  const Step& step = *value.writer;
  return std::ranges::all_of(step.inputs, [&](const Operand& input) {
    const Facts& source = buffers_.at(input.buffer());
    if (source.writes > 1) return false;  // It may have changed since.
    if (is_small(input, step)) return true;
    const bool is_stored_for_others =
        source.uses.back() > now && source.writer != nullptr && !is_simple(*source.writer);
    if (!source.is_in_memory && !is_stored_for_others) return add_cost(source, now, cost);
    const bool is_read_in_order = is_dense(input.layout, memory_order(step.outputs[0].layout));
    if (!is_read_in_order || cost.large_operand.value_or(input.buffer()) != input.buffer()) return false;
    cost.large_operand = input.buffer();
    return true;
  });
}

}  // namespace wengert
