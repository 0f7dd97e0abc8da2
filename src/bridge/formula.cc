#include "bridge/formula.h"

#include <algorithm>

#include "base/bounded_cache.h"
#include "base/number.h"
#include "base/thread_instance.h"
#include "tensor/faults.h"
#include "tensor/operands.h"
#include "tensor/program.h"
#include "tensor/trace.h"
#include "wengert/base/threads.h"

namespace wengert::bridge {
namespace {

// As many as a compiled function keeps for each of four maps.
constexpr std::size_t max_plans = 256;

struct PlanCache : BoundedCache<Program, max_plans> {};

Tensor call(const Step& step, const Tensors& values) {
  std::array<Tensor, 3> operands;
  for (int k = 0; k < step.arity; ++k) operands[k] = values[step.operands[k]];
  return apply_pointwise(step.function, std::span(operands).first(step.arity));
}

std::shared_ptr<const Program> plan(const Formula& formula, const Tensors& values) {
  const auto trace = std::make_shared<Trace>("map");
  Signature signature;
  {
    const TracingScope scope(*trace);
    Tensors inputs;
    for (const Tensor& value : values) {
      inputs.push_back(trace->input(value.spec(), false));
      signature.inputs.push_back(as_concrete(value)->array.layout);
    }
    for (const Tensor& output : formula(std::move(inputs)))
      trace->graph.outputs.push_back(trace->value(output));
  }
  signature.outputs.resize(trace->graph.outputs.size());
  return std::make_shared<const Program>(trace->graph, signature, true);
}

}  // namespace

Tensor constant_of(const Step& step, std::span<const double> constants, DType precision) {
  const DType dtype = step.type == Step::Type::boolean ? bool_ : precision;
  return make_concrete(Number::of(constants[step.operands[0]]).to_array(dtype));
}

Formula::Formula(std::span<const Step> steps, std::span<const Id> outputs, const std::vector<bool>& given) {
  std::unordered_map<Id, Id> renamed;
  Ids calls, pending(outputs.begin(), outputs.end());
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (!renamed.try_emplace(id).second) continue;
    const Step& step = steps[id];
    const bool is_leaf = step.kind != Step::Kind::call || (!given.empty() && given[id]);
    (is_leaf ? leaves_ : calls).push_back(id);
    if (!is_leaf) pending.insert(pending.end(), step.operands.begin(), step.operands.begin() + step.arity);
  }
  Id next = 0;
  for (Ids* ids : {&leaves_, &calls}) {
    std::ranges::sort(*ids);
    for (const Id id : *ids) renamed[id] = next++;
  }
  calls_.reserve(calls.size());
  for (const Id id : calls) {
    Step& step = calls_.emplace_back(steps[id]);
    for (int k = 0; k < step.arity; ++k) step.operands[k] = renamed[step.operands[k]];
  }
  for (const Id output : outputs) outputs_.push_back(renamed[output]);
}

Tensors Formula::operator()(Tensors values) const {
  std::vector<int> uses(size());
  for (const Step& step : calls_) {
    for (int k = 0; k < step.arity; ++k) ++uses[step.operands[k]];
  }
  for (const Id output : outputs_) ++uses[output];

  values.reserve(size());
  for (const Step& step : calls_) {
    values.push_back(call(step, values));
    for (int k = 0; k < step.arity; ++k) {
      if (--uses[step.operands[k]] == 0) values[step.operands[k]] = {};
    }
  }
  Tensors results;
  for (const Id output : outputs_) results.push_back(values[output]);
  return results;
}

Tensors Formula::run(const Tensors& values) const {
  const auto is_on_host = [](const Tensor& x) { return as_concrete(x) != nullptr && x.device() == cpu; };
  PlanCache* const cache = thread_instance<PlanCache>();
  if (cache == nullptr || calls_.size() < 2 || tracing.level != nullptr || is_checking_finite() ||
      !std::ranges::all_of(values, is_on_host))
    return (*this)(values);

  Key& key = cache->new_key();
  key.add(thread_count());
  key.add(outputs_);
  key.add(calls_.size());
  key.add_bytes(calls_.data(), calls_.size() * sizeof(Step));
  for (const Tensor& value : values) key.add(as_concrete(value)->array.layout, cpu);
  Tensors results(outputs_.size());
  cache->find_or_make([&] { return plan(*this, values); })->run(values, results);
  return results;
}

}  // namespace wengert::bridge
