#include "graphs/probe.h"

#include <numeric>

#include "base/lists.h"
#include "graph/cut.h"
#include "graphs/definitions.h"
#include "tensor/operands.h"
#include "tensor/trace.h"
#include "tensor/watcher.h"
#include "transform/state.h"

namespace wengert::graphs {
namespace {

// A rule may call a function that has rules. Past this many, it is taken to call its own.
constexpr int deepest_rule = 3;

// The library's operations read lengths too, but in ways that a few probes reveal. A function in a header is
// compiled on both sides and the linker keeps either copy, so it always counts as the user's.
bool is_in_operation(Caller reader) {
  return reader.is_library() && !std::string_view(reader.file()).ends_with(".h");
}

/// Follows the function on this thread for as long as it lives.
class Witness final : public Watcher {
 public:
  Witness(Probe& probe, Trace& trace)
      : probe_(probe),
        trace_(trace),
        previous_(std::exchange(watcher, this)),
        previous_shortcuts_(std::exchange(watched_shortcuts, &probe.shortcuts)) {}
  ~Witness() {
    watcher = previous_;
    watched_shortcuts = previous_shortcuts_;
  }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;

  void on_reading(std::span<const std::int64_t> lengths, Caller reader) override {
    if (is_in_operation(reader)) return;
    for (const std::int64_t length : lengths) probe_.readings.push_back({length, reader});
  }

  void on_rounding(const Number& exact, const Array& rounded) override {
    probe_.roundings.try_emplace(rounded.data, rounded, exact);
  }

  Tensor name(const std::string& name, const Tensor& x) {
    if (tracing.level != &trace_ || (level_of(x) != nullptr && !trace_.owns(x))) return x;
    const Tensor copy = apply_one(prim::Cast{x.dtype()}, {x});  // A value of its own, for a name of its own.
    const int earlier = uses_[name]++;
    probe_.names.push_back(earlier == 0 ? name : fmt::format("{}.{}", name, earlier));
    named.push_back(trace_.value(copy));
    return Access::with_weakness(copy, x.is_weak());
  }

  Cut::Ids named;

 private:
  Probe& probe_;
  Trace& trace_;
  Watcher* previous_;
  Shortcuts* previous_shortcuts_;
  std::map<std::string, int> uses_;
};

Spec spec_at(const Input& input, const Lengths& lengths, Device device) {
  Spec spec{{}, input.dtype, device};
  for (const Length& length : input.shape) {
    const auto* axis = std::get_if<Axis>(&length.value);
    spec.shape.push_back(axis != nullptr ? lengths.at(axis->name) : std::get<std::int64_t>(length.value));
  }
  check_size(spec.shape);
  return spec;
}

std::size_t hash_of(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::size_t hash_of(const Key& key) { return hash_of(std::as_bytes(std::span(key.words()))); }

void add_skeleton(Key& key, const OpGraph& graph, const RuleGraphs& rules) {
  for (OpGraph::Id value = 0; value < graph.value_count(); ++value) {
    key.add(graph.spec(value).shape.size() << 8 | static_cast<int>(graph.spec(value).dtype) << 1 |
            static_cast<int>(graph.constant(value) != nullptr));
  }
  key.add(graph.inputs());
  key.add(graph.outputs);
  for (const OpGraph::Node& node : graph.nodes()) {
    key.add(node.op.index());
    key.add(node.first_result);
    key.add(node.operands);
    if (const auto* pointwise = std::get_if<prim::Pointwise>(&node.op)) key.add(pointwise->function);
    if (const auto* update = std::get_if<prim::Update>(&node.op)) key.add(update->slices.size());
    key.add(rules.inside(node.op).size());
    for (const OpGraph& inner : rules.inside(node.op)) add_skeleton(key, inner, rules);
  }
}

// Whether the result has the operand's elements in their order, whatever its shape.
bool keeps_elements(const Op& op, const Spec& operand, const Spec& result) {
  if (operand.dtype != result.dtype || element_count(operand.shape) != element_count(result.shape))
    return false;
  if (const auto* slice = std::get_if<prim::Slice>(&op)) return slice->step == 1;
  if (const auto* unslice = std::get_if<prim::Unslice>(&op)) return unslice->step == 1;
  return is_one_of<prim::Reshape, prim::Broadcast, prim::Cast, prim::Transfer, prim::Reduce>(op);
}

// The attributes of `op`, without devices, lines or addresses.
void add_operation(Key& key, const Op& op, const RuleGraphs& rules) {
  if (const auto* control = std::get_if<prim::Control>(&op)) {
    key.add(std::vector<std::int64_t>{static_cast<int>(control->form), control->carried, control->sliced,
                                      control->reversed});
    key.add(control->length);
  } else if (!is_one_of<prim::Iota>(op)) {
    key.add(op);
  }
  for (const OpGraph& inner : rules.inside(op)) {
    std::vector<std::size_t> positions(inner.inputs().size());
    std::iota(positions.begin(), positions.end(), 0);
    const Fingerprints prints(inner, rules, positions);
    key.add(prints.outputs);
    key.add(prints.checks);
  }
}

}  // namespace

Tensor named(const std::string& name, const Tensor& x, Caller caller) {
  const CallScope scope("named", caller);
  auto* const witness = dynamic_cast<Witness*>(watcher);
  return Access::unfrozen(witness != nullptr ? witness->name(name, x) : x);
}

// Inside a trace, the result of an operation cannot be read back as an integer.
Tensor axis_length(const Tensor& x, int axis, Caller caller) {
  const CallScope scope("axis_length", caller);
  return stop_gradient(convert(x.size(axis), i64, x.device()));
}

void RuleGraphs::collect(const OpGraph& graph, int depth) {
  for (const OpGraph::Node& node : graph.nodes()) {
    if (const auto* attach = std::get_if<prim::Attach>(&node.op)) {
      if (!entries_.contains(attach->rules)) entries_.emplace(attach->rules, traced(graph, node, depth));
    } else {
      for (const OpGraph& body : inside(node.op)) collect(body, depth);
    }
  }
}

RuleGraphs::Entry RuleGraphs::traced(const OpGraph& graph, const OpGraph::Node& node, int depth) {
  if (node.site.operation != nullptr && std::string_view(node.site.operation) == "on_gradient")
    return {{}, "is a gradient hook"};
  if (depth == deepest_rule) return {{}, "has a custom rule that calls itself"};
  const auto& op = std::get<prim::Attach>(node.op);
  const Cut::Ids results = part_of(node.operands, 0, op.count), arguments = part_of(node.operands, op.count);
  Entry entry;
  for (const bool is_forward : {true, false}) {
    const detail::CustomRules::Rule& rule = is_forward ? op.rules->forward : op.rules->reverse;
    if (!rule) continue;
    const auto trace = std::make_shared<Trace>("Graph::trace");
    const auto inputs_like = [&](const Cut::Ids& values) {
      Tensors inputs;
      for (const OpGraph::Id value : values) inputs.push_back(trace->input(graph.spec(value), false));
      return inputs;
    };
    const Tensors at = inputs_like(arguments), from = inputs_like(results),
                  changes = inputs_like(is_forward ? arguments : results);
    try {
      const TracingScope scope(*trace);
      for (const Tensor& output : rule(at, from, changes))
        trace->graph.outputs.push_back(trace->value(output));
    } catch (const Error& error) {
      return {{}, fmt::format("has a custom rule that cannot be traced ({})", error.what())};
    }
    collect(entry.graphs.emplace_back(std::move(trace->graph)), depth + 1);
  }
  return entry;
}

std::span<const OpGraph> RuleGraphs::inside(const Op& op) const {
  if (const auto* control = std::get_if<prim::Control>(&op)) return control->bodies.graphs();
  if (const auto* attach = std::get_if<prim::Attach>(&op)) return of(*attach).graphs;
  return {};
}

Probe::Probe(const Subject& subject, Lengths at)
    : lengths(std::move(at)), shortcuts{subject.allows_shortcuts} {
  const auto trace = std::make_shared<Trace>("Graph::trace");
  Witness witness(*this, *trace);
  const detail::AnyTree model = subject.model.copy();
  {
    const TracingScope scope(*trace);
    detail::for_each_leaf(model, [&](Tensor& tensor, const Leaf& /*leaf*/) {
      tensor = trace->input(tensor.spec(), tensor.is_weak());
    });
    Tensors inputs;
    for (const Input& input : subject.inputs)
      inputs.push_back(trace->input(spec_at(input, lengths, subject.home), false));
    const detail::AnyTree result = [&] {
      const SiteScope users;
      return subject.function(model, inputs);
    }();
    if (plain_part(model) != plain_part(subject.model))
      fail(ErrorKind::trace,
           "the function changes a plain value, or the structure, of the model.\n"
           "  Keep what changes in a Tensor.");
    Cut::Ids outputs;
    detail::for_each_leaf(result, [&](Tensor& tensor, const Leaf& leaf) {
      result_names.push_back(leaf.name());
      outputs.push_back(trace->value(tensor));
    });
    outputs = joined(std::move(outputs), witness.named);
    for (const Tensor& tensor : detail::leaves(model)) outputs.push_back(trace->value(tensor));
    trace->graph.outputs = std::move(outputs);
  }
  graph = std::move(trace->graph);
  rules.collect(graph);
}

Number Probe::exact(const Array& constant) const {
  const auto found = roundings.find(constant.data);
  return found != roundings.end() ? found->second.second : Number::read(constant.layout.dtype, constant.data);
}

std::size_t skeleton_of(const Probe& probe) {
  Key key;
  add_skeleton(key, probe.graph, probe.rules);
  key.add(probe.result_names.size());
  return hash_of(key);
}

std::size_t Fingerprints::of_constant(const Array& array) {
  return hash_of(std::span(array.data, array.layout.bytes()));
}

Fingerprints::Fingerprints(const OpGraph& graph, const RuleGraphs& rules,
                           std::span<const std::size_t> inputs) {
  // Of each value's elements in row-major order. Whatever uses one adds its shape.
  std::vector<std::size_t> prints(graph.value_count());
  Key key;
  const auto add_value = [&](OpGraph::Id value) {
    key.add(prints[value]);
    key.add(graph.spec(value).shape);
    key.add(graph.spec(value).dtype);
  };
  for (std::size_t index = 0; index < inputs.size(); ++index) prints[graph.inputs()[index]] = inputs[index];
  for (OpGraph::Id value = 0; value < graph.value_count(); ++value) {
    if (const Array* array = graph.constant(value)) prints[value] = of_constant(*array);
  }
  std::vector<Spec> specs;
  for (const OpGraph::Node& node : graph.nodes()) {
    specs.clear();
    for (const OpGraph::Id operand : node.operands) specs.push_back(graph.spec(operand));
    const Op op = canonical(node.op, specs);
    if (specs.size() == 1 && keeps_elements(op, specs[0], graph.spec(node.first_result))) {
      prints[node.first_result] = prints[node.operands[0]];
      continue;
    }
    key.clear();
    add_operation(key, op, rules);
    std::ranges::for_each(node.operands, add_value);
    const std::size_t print = hash_of(key);
    std::iota(prints.begin() + node.first_result, prints.begin() + node.first_result + node.result_count,
              print);
    if (can_fail(op)) checks.push_back(print);
  }
  for (const OpGraph::Id output : graph.outputs) {
    key.clear();
    add_value(output);
    outputs.push_back(hash_of(key));
  }
  std::ranges::sort(checks);
  checks.erase(std::unique(checks.begin(), checks.end()), checks.end());
}

}  // namespace wengert::graphs
