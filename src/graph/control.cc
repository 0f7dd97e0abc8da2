#include "graph/control.h"

#include "base/fail.h"
#include "base/key.h"
#include "graph/graph.h"

namespace wengert {
namespace {

void add_graph(Key& key, const OpGraph& graph) {
  const auto add_list = [&](const std::vector<OpGraph::Id>& values) {
    key.add(values.size());
    for (const OpGraph::Id value : values) key.add(value);
  };
  key.add(graph.value_count());
  for (OpGraph::Id value = 0; value < graph.value_count(); ++value) {
    const Spec& spec = graph.spec(value);
    const Array* constant = graph.constant(value);
    key.add(constant != nullptr ? constant->layout : row_major_layout(spec.dtype, spec.shape), spec.device);
    key.add(constant != nullptr);
    if (constant != nullptr) key.add_bytes(constant->data, constant->layout.bytes());
  }
  add_list(graph.inputs());
  add_list(graph.outputs);
  key.add(graph.nodes().size());
  for (const OpGraph::Node& node : graph.nodes()) {
    key.add(node.op);
    add_list(node.operands);
    // A plan names these lines in its errors.
    key.add(node.site.caller.file());
    key.add(node.site.caller.line());
  }
}

}  // namespace

struct Bodies::Shared {
  std::vector<OpGraph> graphs;
  Key key;
  bool can_fail = false;
};

Bodies::Bodies(std::vector<OpGraph> graphs) {
  Shared shared{std::move(graphs)};
  for (const OpGraph& graph : shared.graphs) {
    add_graph(shared.key, graph);
    for (const OpGraph::Node& node : graph.nodes()) shared.can_fail |= wengert::can_fail(node.op);
  }
  shared_ = std::make_shared<const Shared>(std::move(shared));
}

const std::vector<OpGraph>& Bodies::graphs() const { return shared_->graphs; }
const OpGraph& Bodies::front() const { return shared_->graphs.front(); }
const Key& Bodies::key() const { return shared_->key; }
bool Bodies::can_fail() const { return shared_->can_fail; }

const char* name(Form form) {
  constexpr const char* names[] = {"scan", "while_loop", "cond", "checkpoint"};
  return names[static_cast<int>(form)];
}

std::string name(const Bodies& bodies) {
  std::size_t count = 0;
  for (const OpGraph& graph : bodies.graphs()) count += graph.nodes().size();
  return fmt::format("{} operations", count);
}

std::vector<Spec> results(const prim::Control& control, std::span<const Spec> /*operands*/) {
  const OpGraph& body = control.bodies.front();
  std::vector<Spec> specs;
  for (int index = 0; index < std::ssize(body.outputs); ++index) {
    Spec& spec = specs.emplace_back(body.spec(body.outputs[index]));
    if (control.is_stacked(index)) spec.shape = spec.shape.with_inserted(0, control.length);
  }
  return specs;
}

std::vector<Spec> results(const prim::Barrier& /*barrier*/, std::span<const Spec> operands) {
  return {operands[0]};
}

std::vector<Spec> results(const prim::Attach& attach, std::span<const Spec> operands) {
  return {operands.begin(), operands.begin() + attach.count};
}

std::vector<Spec> results(const prim::Callback& callback, std::span<const Spec> /*operands*/) {
  return callback.code->results;
}

}  // namespace wengert
