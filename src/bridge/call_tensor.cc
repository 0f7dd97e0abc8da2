// The function is traced, which finds the tensors that it captures. It then runs on their plain values, so
// what the scalar tape keeps for its reverse sweep belongs to no transform that may have ended by then.

#include <functional>

#include "bridge/simulation.h"
#include "tensor/operands.h"
#include "transform/control/body.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/transform/grad.h"
#include "wengert/transform/jvp.h"

namespace wengert::detail {

struct TensorCall::Data {
  /// From the input and the captured tensors' values to a vector.
  using Function = std::function<Tensor(const Tensors&)>;

  Tensors operands_at(std::span<const double> x) const {
    Tensors operands = values;
    operands[0] = cast(tensor(x), dtype);
    return operands;
  }

  /// A function of this one's input and `more` numbers, which `rule(f, input, those)` computes.
  template <class Rule>
  std::shared_ptr<const Data> derived(std::int64_t more, std::int64_t results, Rule rule) const {
    Data data = *this;
    data.input_count += more;
    data.result_count = results;
    data.function = [rule, function = function, count = input_count](const Tensors& operands) {
      const auto of_input = [&](const Tensor& input) {
        return function(joined({input}, part_of(operands, 1)));
      };
      return rule(of_input, operands[0][slice(0, count)], operands[0][slice(count)]);
    };
    return std::make_shared<const Data>(std::move(data));
  }

  [[noreturn]] static void fail_to_follow() {
    fail(ErrorKind::trace,
         "the function uses a tensor that is being differentiated, whose derivative would be lost.\n"
         "  Call it inside call_scalar, on that one's Vars, "
         "and not in a checkpointed loop. Or use stop_gradient.");
  }

  Function function;
  Tensors values;                                        ///< The first is a place for the input.
  std::vector<std::pair<std::size_t, Tensor>> followed;  ///< The operands that a transform is following.
  std::int64_t input_count, result_count;
  DType dtype;
  Site site;
};

DType weight_type(TreeRef network, DType otherwise) {
  const Tensors weights = leaves(network);
  const auto first =
      std::ranges::find_if(weights, [](const Tensor& x) { return !x.is_weak() && is_floating(x.dtype()); });
  return first == weights.end() ? otherwise : first->dtype();
}

TensorCall::TensorCall(FunctionRef<Tensor(const Tensor&)> function, std::span<const double> point,
                       DType dtype, Caller caller) {
  const CallScope scope("call_tensor", caller);
  const Tensor input = cast(tensor(point), dtype);
  if (tracing.level != nullptr)
    fail(ErrorKind::trace, "scalar code needs values, which are not known under compile or control flow.");

  BodyTrace trace({Form::checkpoint}, std::span(&input, 1));
  const Tensor result = [&] {
    const SiteScope user_scope;
    return function(trace.inputs[0]);
  }();
  if (result.device() != cpu)
    fail(ErrorKind::device, "scalar code runs on the CPU, and the result is {}.\n  Move it with to(wg::cpu).",
         result.spec());
  if (is_complex(result.dtype()))
    fail(ErrorKind::type, "the result must be real, not {}.\n  Stack its real and imaginary parts.",
         result.spec());
  Closure& closure = *trace.closure;
  const OpGraph::Id output = closure.value(reshape(convert(result, dtype, cpu), {result.size()}));
  trace.end();
  const auto graph = std::make_shared<const OpGraph>(
      extract(closure.graph, {closure.inputs, {output}, checks_in(closure.graph)}));

  Data data{.function = [graph](const Tensors& operands) { return replay(*graph, operands)[0]; },
            .input_count = std::ssize(point),
            .result_count = element_count(graph->spec(graph->outputs[0]).shape),
            .dtype = dtype,
            .site = CallScope::current()};
  for (const Tensor& operand : closure.operands) {
    if (level_of(operand) != nullptr && is_inexact(operand.dtype()))
      data.followed.emplace_back(data.values.size(), operand);
    data.values.push_back(peel(operand));
  }
  data_ = std::make_shared<const Data>(std::move(data));
}

TensorCall TensorCall::forward() const {
  const auto rule = [](const auto& f, const Tensor& x, const Tensor& dx) { return jvp(f, x, dx).second; };
  return TensorCall(data_->derived(data_->input_count, data_->result_count, rule));
}

TensorCall TensorCall::reverse() const {
  const auto rule = [](const auto& f, const Tensor& x, const Tensor& dy) { return vjp(f, x).second(dy); };
  return TensorCall(data_->derived(data_->result_count, data_->input_count, rule));
}

std::vector<double> TensorCall::operator()(const std::vector<double>& x) const {
  const CallScope scope(data_->site);
  if (!data_->followed.empty()) Data::fail_to_follow();
  return data_->function(data_->operands_at(x)).to_vector<double>();
}

Vars TensorCall::operator()(const Vars& x) const {
  const CallScope scope(data_->site);
  const Data& data = *data_;
  bridge::Simulation* const simulation = bridge::Simulation::current();
  if (!data.followed.empty() && simulation == nullptr) Data::fail_to_follow();

  Tensors operands = data.operands_at(primals_of(x)), variables{operands[0]};
  std::vector<std::size_t> sources;
  for (const auto& [position, tensor] : data.followed) {
    variables.push_back(operands[position]);
    sources.push_back(simulation->add_source(tensor));
  }
  const auto of_variables = [&](const Tensors& watched) {
    operands[0] = watched[0];
    for (std::size_t k = 0; k < sources.size(); ++k) operands[data.followed[k].first] = watched[k + 1];
    return data.function(operands);
  };
  const auto recorded = vjp(of_variables, variables);

  const auto reverse = [pullback = recorded.second, simulation, sources, dtype = data.dtype,
                        site = data.site](std::span<const double> cotangents, std::span<double> results) {
    const SiteScope reverse_scope(site);
    const Tensors pulled = pullback(cast(tensor(cotangents), dtype));
    std::ranges::copy(pulled[0].to_vector<double>(), results.begin());
    for (std::size_t k = 0; k < sources.size(); ++k) simulation->add_cotangent(sources[k], pulled[k + 1]);
  };
  Vars inputs = x;
  if (!sources.empty()) inputs.push_back(simulation->anchor());
  return scalar::Tape<double>::attach(inputs, recorded.first.to_vector<double>(), reverse);
}

}  // namespace wengert::detail
