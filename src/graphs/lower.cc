#include "graphs/lower.h"

#include "base/lists.h"
#include "graph/cut.h"
#include "graphs/structure.h"
#include "tensor/trace.h"
#include "tensor/update.h"
#include "tensor/watcher.h"
#include "wengert/tensor/pointwise.h"

namespace wengert::graphs {
namespace {

template <class Action>
auto naming_node(const Call& call, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    if (call.node.name.empty()) throw;
    const SiteScope none;
    fail(error.kind(), "{}\n  This is {}.", error.what(), call.description());
  }
}

Tensors apply(Call& call) {
  return naming_node(call, [&] {
    const SiteScope scope(call.node.site);
    Tensors results = call.node.definition->apply(call);
    call.finish();
    if (results.empty()) fail(ErrorKind::value, "the operation gives no result.");
    for (Tensor& result : results) result = as_result(result);
    return results;
  });
}

Spec input_spec(const Node& node, const Setting& setting) {
  Call call(node, {}, setting);
  return naming_node(call, [&] {
    const Spec spec{call.dims("shape"), call.dtype("dtype"), setting.device};
    call.finish();
    check_size(spec.shape);
    const auto is_plain = [&](const Attribute& length) {
      const auto* name = std::get_if<std::string>(&length.value);
      return name != nullptr ? setting.lengths.contains(*name)
                             : std::holds_alternative<std::int64_t>(length.value);
    };
    const auto* list = std::get_if<Attribute::List>(&node.attributes.at("shape").value);
    if (list == nullptr || !std::ranges::all_of(*list, is_plain))
      fail(ErrorKind::shape, "the shape of an input must list integers and variable axes.");
    return spec;
  });
}

Tensors gathered(const std::vector<Tensors>& values, const Refs& refs) {
  Tensors tensors;
  tensors.reserve(refs.size());
  for (const Ref ref : refs) {
    if (ref.node < 0 || ref.node >= std::ssize(values) || ref.result < 0 ||
        ref.result >= std::ssize(values[ref.node]))
      fail(ErrorKind::value, "there is no result {} of a node {} to use.", ref.result, ref.node);
    tensors.push_back(values[ref.node][ref.result]);
  }
  return tensors;
}

std::span<const Ref> operands_in(const Node& node, std::optional<Mode> mode) {
  const std::span operands(node.operands);
  const bool chooses = mode && node.operation == by_mode_operation && !node.definition->is_registered;
  return chooses ? operands.subspan(*mode == Mode::training ? 0 : 1, 1) : operands;
}

}  // namespace

std::vector<bool> needed_nodes(const Structure& structure, const Refs& roots, std::optional<Mode> mode) {
  std::vector<bool> needed(structure.nodes.size());
  for (const Ref root : roots) needed[root.node] = true;
  for (std::size_t position = needed.size(); position-- > 0;) {
    if (!needed[position]) continue;
    for (const Ref operand : operands_in(structure.nodes[position], mode)) needed[operand.node] = true;
  }
  return needed;
}

std::vector<Spec> infer_results(const Structure& structure, const Node& node, bool at_others) {
  const Setting setting{at_others ? structure.other_typical : structure.typical};
  if (node.kind == NodeKind::input) return {input_spec(node, setting)};
  const auto trace = std::make_shared<Trace>("Graph");
  const TracingScope scope(*trace);
  Tensors operands;
  for (const Ref ref : node.operands) {
    const Node& source = structure.nodes[ref.node];
    const bool differs = at_others && !source.other_results.empty();
    operands.push_back(
        trace->input((differs ? source.other_results : source.results)[ref.result], source.is_weak));
  }
  Call call(node, std::move(operands), setting);
  std::vector<Spec> specs;
  for (const Tensor& result : apply(call)) specs.push_back(result.spec());
  for (const std::size_t position : call.states) {
    const Node& source = structure.nodes[node.operands[position].node];
    if (source.kind != NodeKind::state)
      fail(ErrorKind::value, R"("{}" changes "{}", which must therefore be a state node.)", node.name,
           source.name);
  }
  return specs;
}

OpGraph lower_body(const Body& body, std::span<const Spec> inputs, const Setting& setting) {
  if (std::ssize(inputs) != body.input_count)
    fail(ErrorKind::value, "the body takes {} inputs, not {}.", body.input_count, inputs.size());
  const auto trace = std::make_shared<Trace>("Graph");
  const TracingScope scope(*trace);
  std::vector<Tensors> values;
  for (const Spec& spec : inputs) values.push_back({trace->input(spec, false)});
  for (const Node& node : body.nodes) {
    Call call(node, gathered(values, node.operands), setting);
    values.push_back(apply(call));
    if (!call.states.empty()) fail(ErrorKind::value, "a body cannot change state.");
  }
  for (const Tensor& output : gathered(values, body.outputs))
    trace->graph.outputs.push_back(trace->value(output));
  return std::move(trace->graph);
}

Lowered::Lowered(const Structure& structure, const Request& request, const Setting& setting) {
  Refs roots = joined(request.wanted, request.varied);
  if (request.with_effects) roots = joined(std::move(roots), structure.effects[setting.mode]);
  const std::vector<bool> needed = needed_nodes(structure, roots, setting.mode);
  std::unordered_multimap<int, std::size_t> varied;
  for (std::size_t index = 0; index < request.varied.size(); ++index)
    varied.emplace(request.varied[index].node, index);

  const auto trace = std::make_shared<Trace>("Graph");
  const TracingScope scope(*trace);
  std::vector<Tensors> values(needed.size());
  std::vector<OpGraph::Id> variations(varied.size());
  std::map<int, Tensor> assignments;
  for (const int position : values_in(needed)) {
    const Node& node = structure.nodes[position];
    if (node.only && *node.only != setting.mode) {
      fail(ErrorKind::value,
           "the node \"{}\" was traced only in {}, but the graph is in {}.\n"
           "  Use a value that the function marks with wg::named, which follows the mode.",
           node.name, word_for(*node.only), word_for(setting.mode));
    }
    if (node.kind != NodeKind::operation) {
      Spec spec = node.has_tensor() ? node.results[0] : input_spec(node, setting);
      spec.device = node.is_weak ? cpu : setting.device;
      values[position] = {trace->input(spec, node.is_weak)};
      sources.push_back(position);
      arguments.push_back(trace->value(values[position][0]));
    } else if (const auto chosen = operands_in(node, setting.mode); chosen.size() < node.operands.size()) {
      values[position] = gathered(values, {chosen[0]});
    } else {
      Call call(node, gathered(values, node.operands), setting);
      values[position] = apply(call);
      for (const auto& [operand, value] : call.assignments) {
        const Node& state = structure.nodes[node.operands[operand].node];
        if (request.with_effects && !assignments.emplace(state.slot, value).second)
          fail(ErrorKind::value, "two nodes change the state \"{}\".\n  Give each its own.", state.name);
      }
    }
    for (auto [entry, end] = varied.equal_range(position); entry != end; ++entry) {
      Tensor& value = values[position].at(request.varied[entry->second].result);
      const Tensor variation = trace->input(value.spec(), value.is_weak());
      variations[entry->second] = trace->value(variation);
      value = value + variation;
    }
  }

  arguments = joined(std::move(arguments), variations);
  Tensors outputs = gathered(values, request.wanted);
  for (const auto& [slot, value] : assignments) {
    assigned.push_back(slot);
    outputs.push_back(value);
  }
  for (const Tensor& output : outputs) trace->graph.outputs.push_back(trace->value(output));
  graph = std::move(trace->graph);
  prepare_to_run();
}

void Lowered::prepare_to_run() {
  last_uses_.assign(graph.value_count(), -1);
  std::int64_t use = 0;
  for (const OpGraph::Node& node : graph.nodes()) {
    for (const OpGraph::Id operand : node.operands) last_uses_[operand] = use++;
  }
  for (const OpGraph::Id output : graph.outputs) last_uses_[output] = use;
  for (OpGraph::Id value = 0; value < graph.value_count(); ++value) {
    is_on_host_ = is_on_host_ && graph.spec(value).device == cpu;
    if (const Array* array = graph.constant(value))
      constants_.emplace_back(value, wengert::constant(make_concrete(*array)));
  }
}

// A plan is for one device, and a graph on a GPU may visit the host.
Tensors Lowered::run_fused(const Tensors& inputs) const {
  return is_on_host_ ? compiled_(Handle{this}, inputs) : run(inputs);
}

// Unlike `replay`, lets go of each value after its last use, so that it needs no more memory than a function.
Tensors Lowered::run(Tensors inputs) const {
  Tensors values(graph.value_count()), operands;
  for (std::size_t index = 0; index < inputs.size(); ++index)
    values[arguments[index]] = std::move(inputs[index]);
  for (const auto& [value, tensor] : constants_) values[value] = tensor.to(graph.spec(value).device);
  std::int64_t use = 0;
  for (const OpGraph::Node& node : graph.nodes()) {
    operands.clear();
    for (const OpGraph::Id operand : node.operands)
      operands.push_back(last_uses_[operand] == use++ ? std::move(values[operand]) : values[operand]);
    const SiteScope scope(node.site);
    if (const auto* update = std::get_if<prim::Update>(&node.op)) {
      values[node.first_result] = overwrite(*update, operands[0], operands[1]);
    } else if (node.result_count == 1 && !is_opaque(node.op) && !is_one_of<prim::Barrier>(node.op)) {
      values[node.first_result] = apply_one(node.op, operands);
    } else {
      std::ranges::move(apply_all(node.op, operands), values.begin() + node.first_result);
    }
    for (OpGraph::Id result = node.first_result; result < node.first_result + node.result_count; ++result) {
      if (last_uses_[result] < 0) values[result] = {};
    }
  }
  Tensors outputs;
  outputs.reserve(graph.outputs.size());
  for (const OpGraph::Id output : graph.outputs) outputs.push_back(values[output]);
  return outputs;
}

std::shared_ptr<const Lowered> LoweredCache::find_or_make(const Key& key, FunctionRef<Lowered()> make) const {
  // A trace that includes this graph must see what its registered functions read.
  if (watcher != nullptr) return std::make_shared<const Lowered>(make());
  const auto any = [](const auto& /*lowered*/) { return true; };
  if (const auto known = entries_.find(key, any)) return known->value;
  using Entry = decltype(entries_)::Entry;
  // NOLINTNEXTLINE(modernize-make-unique): under Clang 14, it cannot make an aggregate.
  return entries_.add(std::unique_ptr<Entry>(new Entry{key, std::make_shared<const Lowered>(make())}), any)
      ->value;
}

}  // namespace wengert::graphs
