#include "tensor/trace.h"

#include "base/fail.h"
#include "tensor/eager.h"

namespace wengert {
namespace {

struct Staged final : detail::TensorData {
  Staged(const Spec& spec, std::shared_ptr<Level> trace, OpGraph::Id value)
      : TensorData(spec, std::move(trace)), value(value) {}

  const OpGraph::Id value;
};

}  // namespace

Tensor Trace::tracer(OpGraph::Id value) {
  return Access::make<Staged>(graph.spec(value), shared_from_this(), value);
}

Tensor Trace::input(const Spec& spec, bool is_weak) {
  return Access::with_weakness(tracer(graph.add_input(spec)), is_weak);
}

OpGraph::Id Trace::own_value(const Tensor& tracer) {
  return static_cast<const Staged&>(Access::data(tracer)).value;
}

OpGraph::Id Trace::value(const Tensor& tensor) {
  if (owns(tensor)) return own_value(tensor);
  if (const Concrete* concrete = as_concrete(tensor)) check_visible(*concrete);
  const void* const address = &Access::data(tensor);
  if (const auto known = imported_.find(address); known != imported_.end()) return known->second.second;
  const OpGraph::Id imported = import(tensor);
  imported_.try_emplace(address, tensor, imported);
  return imported;
}

OpGraph::Id Trace::import(const Tensor& tensor) {
  if (as_concrete(tensor) == nullptr) {
    level_of(tensor)->check_active();
    fail(ErrorKind::trace,
         "a compiled function uses a tensor that {} is following, from outside.\n  Pass it as an argument.",
         level_of(tensor)->transform);
  }
  return graph.add_constant(on_host(tensor), tensor.device());
}

Tensors Trace::process(const Op& op, std::span<const Tensor> operands) {
  if (tracing.level != this)
    fail(ErrorKind::trace, "a tensor that {} is tracing was used on another thread.", transform);
  std::vector<OpGraph::Id> values;
  values.reserve(operands.size());
  for (const Tensor& operand : operands) values.push_back(value(operand));
  const OpGraph::Id first = graph.add(op, std::move(values), notes_sites ? CallScope::current() : Site());
  Tensors results;
  for (OpGraph::Id result = first; result < graph.value_count(); ++result) results.push_back(tracer(result));
  return results;
}

Tensor Trace::value_of(const Tensor& tracer) const {
  const OpGraph::Node* maker = graph.producer(own_value(tracer));
  const bool has_origin = maker != nullptr && maker->site.operation != nullptr;
  fail(ErrorKind::trace,
       "the value of {} is not known while {} traces the function, so C++ cannot read it or branch on it.{}\n"
       "  Choose with wg::where or wg::cond, or return the tensor and read it afterwards.",
       tracer.spec(), transform, has_origin ? "\n  It comes from " + to_string(maker->site) + "." : "");
}

TracingScope::TracingScope(Trace& trace, Outside outside) : previous_(tracing) {
  if (outside == Outside::hidden) tracing = {.epoch = trace.height};
  tracing.level = &trace;
}

TracingScope::~TracingScope() {
  tracing.level->end();
  tracing = previous_;
}

}  // namespace wengert
