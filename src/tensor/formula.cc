// A formula becomes the body of a checkpoint, which runs as one plan and has a rule for every transform.

#include "tensor/formula.h"

#include <bit>

#include "base/bounded_cache.h"
#include "base/thread_instance.h"
#include "graph/cut.h"
#include "tensor/faults.h"
#include "tensor/trace.h"

namespace wengert {
namespace {

using detail::Formula;
using detail::TensorData;

// Each has a plan or two, so this keeps below the bound on those.
constexpr std::size_t max_formulas = 1024;

struct Traced {
  Op op;
  Mask has_result;
};

using FormulaCache = BoundedCache<Traced, max_formulas>;

std::shared_ptr<const Traced> trace_formula(std::span<const Tensor> operands, Formula formula) {
  const auto trace = std::make_shared<Trace>("a fused formula");
  trace->notes_sites = false;  // It serves every caller.
  const TracingScope scope(*trace, TracingScope::Outside::as_before);
  Tensors inputs;
  for (const Tensor& x : operands) inputs.push_back(x.defined() ? trace->input(x.spec(), false) : x);
  Mask has_result;
  for (const Tensor& result : formula(inputs)) {
    has_result.push_back(result.defined());
    if (result.defined()) trace->graph.outputs.push_back(trace->value(result));
  }
  const prim::Control checkpoint{.form = Form::checkpoint, .bodies = Bodies({std::move(trace->graph)})};
  return std::make_shared<const Traced>(Traced{checkpoint, std::move(has_result)});
}

/// Whether `x` has its elements on the CPU, directly or under one reverse mode.
bool is_eager(const Tensor& x) {
  if (!x.defined()) return true;
  const TensorData& data = Access::data(x);
  if (x.is_weak() || data.spec.device != cpu) return false;
  return !data.level ||
         (std::string_view(data.level->transform) == "grad" && as_concrete(*data.parts()[0]) != nullptr);
}

}  // namespace

Tensors apply_formula(FunctionRef<void(Key&)> identify, std::span<const Tensor> operands, Formula formula) {
  FormulaCache* const cache = tracing.level == nullptr ? thread_instance<FormulaCache>() : nullptr;
  if (cache == nullptr || is_checking_finite() || !std::ranges::all_of(operands, is_eager))
    return formula(operands);

  Key& key = cache->new_key();
  identify(key);
  Tensors given;
  given.reserve(operands.size());
  for (const Tensor& x : operands) {
    key.add(x.defined() ? static_cast<int>(x.dtype()) : -1);
    if (x.defined()) key.add(given.emplace_back(x).shape());
  }
  const auto traced = cache->find_or_make([&] { return trace_formula(operands, formula); });
  const Mask& has_result = traced->has_result;
  Tensors results = values_in(has_result).empty() ? Tensors() : apply_all(traced->op, given);
  for (std::size_t index = 0; index < has_result.size(); ++index) {
    if (!has_result[index]) results.insert(results.begin() + static_cast<std::ptrdiff_t>(index), Tensor());
  }
  return results;
}

Tensors detail::apply_formula(const void* identity, std::span<const Tensor> operands,
                              std::span<const double> settings, Formula formula) {
  const auto identify = [&](Key& key) {
    key.add(identity);
    for (const double setting : settings) key.add(std::bit_cast<std::uint64_t>(setting));
  };
  return wengert::apply_formula(identify, operands, formula);
}

}  // namespace wengert
