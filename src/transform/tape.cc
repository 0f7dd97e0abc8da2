#include "transform/tape.h"

#include <algorithm>

#include "tensor/faults.h"
#include "tensor/operands.h"
#include "transform/control/rules.h"
#include "transform/lasting.h"

namespace wengert::detail {
namespace {

struct Variable final : TensorData {
  Variable(std::shared_ptr<Level> tape, const Tensor& primal, Tape::Slot slot)
      : TensorData(primal.spec(), std::move(tape)),
        primal(Access::with_weakness(primal, false)),
        slot(slot) {}

  std::array<const Tensor*, 2> parts() const override { return {&primal}; }

  const Tensor primal;
  const Tape::Slot slot;
};

const Variable& as_variable(const Tensor& tensor) {
  return static_cast<const Variable&>(Access::data(tensor));
}

// For plans and for FiniteCheck.
Site in_backward_pass(const Site& site) {
  constexpr const char* suffix = ", backward pass";
  if (site.operation == nullptr || std::string_view(site.operation).ends_with(suffix)) return site;
  return {lasting(std::string(site.operation) + suffix), site.caller};
}

}  // namespace

Tensor Tape::new_variable(const Tensor& primal) {
  specs_.push_back(primal.spec());
  return Access::with_weakness(Access::make<Variable>(shared_from_this(), primal, slot_count() - 1),
                               primal.is_weak());
}

Tape::Slot Tape::slot_of(const Tensor& tensor) const {
  return owns(tensor) ? as_variable(tensor).slot : no_slot;
}

Tensor Tape::primal_of(const Tensor& tensor) const {
  return owns(tensor) ? Access::with_weakness(as_variable(tensor).primal, tensor.is_weak()) : tensor;
}

Tensors Tape::process(const Op& op, std::span<const Tensor> operands) {
  Entry entry{.op = op, .site = CallScope::current()};
  entry.operands.reserve(operands.size());
  entry.operand_slots.reserve(operands.size());
  for (const Tensor& operand : operands) {
    entry.operands.push_back(primal_of(operand));
    entry.operand_slots.push_back(slot_of(operand));
  }
  if (const auto* control = std::get_if<prim::Control>(&op))
    return process_control(*control, std::move(entry));
  entry.results = apply_all(op, entry.operands);
  const auto has_gradient = [](const Tensor& tensor) {
    return tensor.defined() && is_inexact(tensor.dtype());
  };
  if (std::holds_alternative<prim::StopGradient>(op) || std::ranges::none_of(entry.results, has_gradient))
    return entry.results;

  Tensors variables = entry.results;
  for (Tensor& result : variables) {
    if (has_gradient(result)) result = new_variable(result);
    entry.result_slots.push_back(slot_of(result));
  }
  if (!needs_values(op)) {
    std::ranges::replace_if(entry.operands, has_gradient, Tensor());
    std::ranges::replace_if(entry.results, has_gradient, Tensor());
  }
  entries_.push_back(std::move(entry));
  return variables;
}

// Only the results that a variable reaches become variables, and the rules need none of their values.
Tensors Tape::process_control(const prim::Control& op, Entry entry) {
  Mask is_variable;
  for (const Slot slot : entry.operand_slots) is_variable.push_back(slot != no_slot);
  Linearized linearized = linearize(op, entry.operands, is_variable);
  Tensors& results = linearized.results;
  for (const int index : values_in(linearized.is_variable)) results[index] = new_variable(results[index]);
  for (const Tensor& result : results) entry.result_slots.push_back(slot_of(result));
  entry.saved = std::move(linearized.saved);
  entries_.push_back(std::move(entry));
  return std::move(results);
}

void Tape::pull(const Entry& entry, Cotangents& cotangents) const {
  const SiteScope scope(tracing.level != nullptr || is_checking_finite() ? in_backward_pass(entry.site)
                                                                         : entry.site);
  cotangents.pass_patches(entry.op, entry.result_slots[0], entry.operand_slots[0]);
  Tensors incoming;
  incoming.reserve(entry.result_slots.size());
  for (const Slot slot : entry.result_slots)
    incoming.push_back(slot == no_slot ? Tensor() : cotangents.take(slot));
  // Another rank may have used the result, and its cotangent must reach this one's operand.
  if (is_one_of<prim::Collective>(entry.op) && !incoming[0].defined())
    incoming[0] = repeated(0, specs_[entry.result_slots[0]]);
  if (std::ranges::none_of(incoming, &Tensor::defined)) return;

  std::vector<const Spec*> wanted;
  wanted.reserve(entry.operand_slots.size());
  for (const Slot slot : entry.operand_slots) wanted.push_back(slot == no_slot ? nullptr : &specs_[slot]);
  Tensors outgoing =
      reverse_rule(entry.op, {entry.operands, entry.results, incoming, wanted, entry.saved.get()});
  for (std::size_t position = 0; position < wanted.size(); ++position) {
    if (wanted[position] != nullptr)
      cotangents.add(entry.operand_slots[position], std::move(outgoing[position]));
  }
}

void Tape::sweep(Tensors& cotangents) const {
  Cotangents sums(cotangents, specs_);
  for (auto index = std::ssize(entries_) - 1; index >= 0; --index) pull(entries_[index], sums);
  sums.settle_all();
}

void Tape::sweep_and_clear(Tensors& cotangents) {
  Cotangents sums(cotangents, specs_);
  for (; !entries_.empty(); entries_.pop_back()) pull(entries_.back(), sums);
  sums.settle_all();
}

}  // namespace wengert::detail
