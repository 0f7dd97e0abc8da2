#include "bridge/expressions.h"

#include <algorithm>
#include <bit>

#include "bridge/values.h"
#include "graph/function_traits.h"
#include "tensor/operands.h"
#include "wengert/scalar/memory.h"

namespace wengert::bridge {
namespace {

using Type = Step::Type;

Step named_by_bits(Step::Kind kind, Type type, std::uint64_t bits) {
  return {kind, type, {}, 0, {static_cast<Id>(bits), static_cast<Id>(bits >> 32)}};
}

}  // namespace

std::size_t Expressions::Hash::operator()(const Step& step) const noexcept {
  auto hash = static_cast<std::uint64_t>(step.function);
  for (const Id operand : step.operands) hash = (hash + operand + 1) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32);
}

Id Expressions::find_or_add(const Step& name, const Step& step) {
  const auto [entry, is_new] = known_.try_emplace(name, steps_.size());
  if (is_new) {
    constexpr std::size_t step_bytes = 128;  // With its entry in the table, its path's and its value.
    if (steps_.size() > std::min<std::size_t>(scalar::memory_limit() / step_bytes, INT32_MAX)) {
      fail(ErrorKind::memory,
           "the function has taken {} steps, which is all that memory holds.\n"
           "  Does a loop in it never end for some element, such as NaN?",
           steps_.size());
    }
    steps_.push_back(step);
  }
  if (log != nullptr) log->push_back(entry->second);
  return entry->second;
}

Id Expressions::input(const Tensor& tensor) {
  const Type type = tensor.dtype() == bool_      ? Type::boolean
                    : is_complex(tensor.dtype()) ? Type::complex
                                                 : Type::real;
  const DType dtype = type == Type::boolean ? bool_
                      : type == Type::real  ? precision
                                            : complex_type(precision);
  const auto index = static_cast<Id>(inputs_.size());
  const auto address = reinterpret_cast<std::uintptr_t>(&Access::data(tensor));
  const Id id =
      find_or_add(named_by_bits(Step::Kind::input, type, address), {Step::Kind::input, type, {}, 0, {index}});
  if (steps_[id].operands[0] == index) {
    originals_.push_back(tensor);
    inputs_.push_back(convert(tensor, dtype, tensor.device()));
    are_inputs_readable_ = are_inputs_readable_ && is_readable(tensor);
  }
  return id;
}

Id Expressions::constant(double value, Type type) {
  const auto index = static_cast<Id>(constants_.size());
  const Id id = find_or_add(named_by_bits(Step::Kind::constant, type, std::bit_cast<std::uint64_t>(value)),
                            {Step::Kind::constant, type, {}, 0, {index}});
  if (steps_[id].operands[0] == index) constants_.push_back(value);
  return id;
}

Id Expressions::call(Function function, std::span<const Id> operands) {
  const FunctionTraits& traits = traits_of(function);
  if (traits.integers == table::Integers::required)
    fail(ErrorKind::type, "{} takes integers, and the elements are floating-point.", name(function));
  const auto is_boolean = [&](Id id) { return steps_[id].type == Type::boolean; };
  const bool is_logic = traits.integers == table::Integers::made_boolean ||
                        (function == Function::where && is_boolean(operands[1]) && is_boolean(operands[2]));
  Step step{Step::Kind::call, Type::boolean, function, static_cast<std::uint8_t>(operands.size())};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const bool takes_boolean = is_logic || (function == Function::where && k == 0);
    step.operands[k] = takes_boolean ? as_boolean(operands[k]) : as_number(operands[k]);
    step.type = std::max(step.type, steps_[step.operands[k]].type);
  }
  if (step.type == Type::complex && !traits.takes_complex && function != Function::sign)
    fail(ErrorKind::type, "{} is not defined for complex numbers.\n  Take abs or real first.",
         name(function));
  if (traits.yields == table::Yields::boolean) step.type = Type::boolean;
  if (traits.yields == table::Yields::real) step.type = Type::real;
  if (traits.yields == table::Yields::complex) step.type = Type::complex;
  return find_or_add(step, step);
}

Id Expressions::as_number(Id id) {
  return steps_[id].type == Type::boolean ? call(Function::where, {id, constant(1), constant(0)}) : id;
}

Id Expressions::as_boolean(Id id) {
  return steps_[id].type == Type::boolean ? id : call(Function::not_equal, {id, constant(0)});
}

Tensors Expressions::leaves_of(const Formula& formula, const Tensors& inputs) const {
  Tensors values;
  values.reserve(formula.leaves().size());
  for (const Id leaf : formula.leaves()) {
    const Step& step = steps_[leaf];
    values.push_back(step.kind == Step::Kind::input ? inputs[step.operands[0]]
                                                    : constant_of(step, constants_, precision));
  }
  return values;
}

}  // namespace wengert::bridge
