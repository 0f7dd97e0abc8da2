// Building a Graph, changing it, and listing its nodes.

#include "base/lists.h"
#include "graph/cut.h"
#include "graphs/definitions.h"
#include "graphs/structure.h"
#include "tensor/operands.h"

namespace wengert::graphs {
namespace {

// Only a constant stays a plain number.
Tensor as_held(const Tensor& value, NodeKind kind) {
  return kind == NodeKind::constant || !value.is_weak() ? value
                                                        : convert(value, default_type(value), value.device());
}

Node operation_node(const Structure& structure, const std::string& name, const std::string& operation,
                    const Graph::Names& operands, const Attributes& attributes, Caller caller) {
  auto definition = find_registered(operation);
  if (!definition) definition = library_definition(operation);
  const Site site{definition->label, caller};
  return {.name = name,
          .operation = operation,
          .definition = std::move(definition),
          .operands = structure.find(operands),
          .attributes = attributes,
          .site = site};
}

std::string append(Graph& graph, Node node, std::string_view stem) {
  Structure& structure = GraphAccess::edit(graph);
  if (node.name.empty()) node.name = structure.made_up_name(stem);
  const int position = structure.append(std::move(node));
  return structure.nodes[position].name;
}

// The kept nodes, each after its operands. Inputs and tensors come first, so that they keep their order.
std::vector<int> sorted(const std::vector<Node>& nodes, const Mask& kept) {
  enum class Mark : std::uint8_t { unseen, open, done };
  std::vector<Mark> marks(nodes.size());
  std::vector<int> roots = values_in(kept), order;
  std::stable_partition(roots.begin(), roots.end(),
                        [&](int position) { return nodes[position].kind != NodeKind::operation; });

  std::vector<std::pair<int, std::size_t>> path;
  for (const int root : roots) {
    if (marks[root] == Mark::unseen) path.emplace_back(root, 0);
    while (!path.empty()) {
      const auto [position, operand] = path.back();
      ++path.back().second;
      const Node& node = nodes[position];
      marks[position] = operand < node.operands.size() ? Mark::open : Mark::done;
      if (marks[position] == Mark::done) {
        order.push_back(position);
        path.pop_back();
      } else if (const int next = node.operands[operand].node; marks[next] == Mark::unseen) {
        path.emplace_back(next, 0);
      } else if (marks[next] == Mark::open) {
        fail(ErrorKind::value, "\"{}\" would depend on itself.", nodes[next].name);
      }
    }
  }
  return order;
}

/// A copy of a graph's nodes and tensors to change freely, from which `finish` builds a graph anew.
struct Draft {
  explicit Draft(const Graph& graph)
      : old(GraphAccess::structure(graph)),
        nodes(old.nodes),
        tensors(GraphAccess::tensors(graph)),
        kept(nodes.size(), true),
        mode(GraphAccess::mode(graph)) {}

  Graph finish() && {
    Structure structure;
    structure.is_evaluation_only = old.is_evaluation_only;
    for (const VariableAxis& axis : old.axes) structure.declare(axis);
    Tensors held;
    std::vector<int> places(nodes.size());
    const auto moved = [&](const Refs& refs) {
      Refs result;
      for (const Ref ref : refs) {
        if (kept[ref.node]) result.push_back({places[ref.node], ref.result});
      }
      return result;
    };
    for (const int position : sorted(nodes, kept)) {
      Node& node = nodes[position];
      for (const Ref ref : node.is_traced ? node.operands : Refs())
        require_unchanged(structure, ref, places[ref.node], node);
      node.operands = moved(node.operands);
      if (node.has_tensor()) held.push_back(tensors[node.slot]);
      places[position] = structure.append(std::move(node));
    }
    structure.check(structure.outputs = moved(old.outputs));
    for (const Mode each : both_modes) structure.check(structure.effects[each] = moved(old.effects[each]));
    return GraphAccess::make(std::move(structure), held, mode);
  }

  void require_unchanged(const Structure& structure, Ref operand, int place, const Node& user) const {
    const Node &before = old.nodes[operand.node], &after = structure.nodes[place];
    if (before.results == after.results && before.other_results == after.other_results &&
        before.is_weak == after.is_weak)
      return;
    fail(ErrorKind::shape,
         "\"{}\" would change from {} to {}, but \"{}\" was traced for the former.\n"
         "  Add new nodes in place of those that follow, replace or choose the outputs, and prune.",
         before.name, old.shape_of({operand.node}), structure.shape_of({place}), user.name);
  }

  const Structure& old;
  std::vector<Node> nodes;
  Tensors tensors;
  Mask kept;
  Mode mode;
};

}  // namespace

std::string Graph::input(const Input& input, Caller caller) {
  const CallScope scope("input", caller);
  Structure trial;  // So that an Error leaves no axis behind.
  for (const VariableAxis& axis : GraphAccess::structure(*this).axes) trial.declare(axis);
  Node node = trial.declare(input);
  trial.check(node);
  if (!input.name.empty()) GraphAccess::structure(*this).check_new_name(input.name);
  return append(*this, GraphAccess::edit(*this).declare(input), "input");
}

std::string Graph::hold(const std::string& name, Kind kind, const Tensor& value) {
  const Tensor tensor = as_held(value, kind);
  std::string result = append(*this, holder_of(name, kind, tensor), word_for(kind));
  tensors_.push_back({tensor});
  return result;
}

std::string Graph::parameter(const std::string& name, const Tensor& value, Caller caller) {
  const CallScope scope("parameter", caller);
  return hold(name, Kind::parameter, value);
}

std::string Graph::state(const std::string& name, const Tensor& value, Caller caller) {
  const CallScope scope("state", caller);
  return hold(name, Kind::state, value);
}

std::string Graph::constant(const std::string& name, const Tensor& value, Caller caller) {
  const CallScope scope("constant", caller);
  return hold(name, Kind::constant, value);
}

std::string Graph::add(const std::string& name, const std::string& operation, const Names& operands,
                       const Attributes& attributes, Caller caller) {
  const CallScope scope("add", caller);
  return append(*this,
                operation_node(GraphAccess::structure(*this), name, operation, operands, attributes, caller),
                operation);
}

void Graph::set_outputs(const Names& names, Caller caller) {
  const CallScope scope("set_outputs", caller);
  const Refs outputs = GraphAccess::structure(*this).find(names);
  GraphAccess::edit(*this).outputs = outputs;
}

void Graph::set(const std::string& name, const Tensor& value, Caller caller) {
  set_all({{name, value}}, caller);
}

void Graph::set_all(const NamedTensors& values, Caller caller) {
  const CallScope scope("set", caller);
  const Structure& structure = GraphAccess::structure(*this);
  std::vector<std::pair<int, Tensor>> changes;
  bool keeps_structure = true;
  for (const auto& [name, value] : values) {
    const int position = structure.position_of(name);
    const Node& node = structure.nodes[position];
    if (!node.has_tensor() && node.operation != number_operation)
      fail(ErrorKind::value, "\"{}\" is not a parameter, state or constant.\n  Use replace.", name);
    const Spec& spec = node.results[0];
    const Device device = node.has_tensor() ? tensors_[node.slot]->device() : cpu;
    const Tensor tensor =
        value.is_weak() && !node.is_weak ? repeated(value, {spec.shape, spec.dtype, device}) : value;
    keeps_structure = keeps_structure && node.has_tensor() && tensor.shape() == spec.shape &&
                      tensor.dtype() == spec.dtype && tensor.is_weak() == node.is_weak;
    changes.emplace_back(position, tensor);
  }
  if (keeps_structure) {
    for (const auto& [position, tensor] : changes)
      Access::replace(*tensors_[structure.nodes[position].slot], tensor);
    return;
  }
  Draft draft(*this);
  for (const auto& [position, tensor] : changes) {
    const Node& node = structure.nodes[position];
    draft.nodes[position] = holder_of(node.name, node.has_tensor() ? node.kind : Kind::constant, tensor);
    if (!node.has_tensor()) draft.tensors.emplace_back();
    const int slot = draft.nodes[position].slot =
        node.has_tensor() ? node.slot : static_cast<int>(draft.tensors.size()) - 1;
    Access::replace(draft.tensors[slot], tensor);
  }
  *this = std::move(draft).finish();
}

void Graph::replace(const std::string& name, const std::string& operation, const Names& operands,
                    const Attributes& attributes, Caller caller) {
  const CallScope scope("replace", caller);
  Draft draft(*this);
  draft.nodes[draft.old.position_of(name)] =
      operation_node(draft.old, name, operation, operands, attributes, caller);
  *this = std::move(draft).finish();
}

void Graph::rename(const std::string& name, const std::string& new_name, Caller caller) {
  const CallScope scope("rename", caller);
  Structure& structure = GraphAccess::edit(*this);
  const int position = structure.position_of(name);
  if (name == new_name) return;
  structure.check_new_name(new_name);
  structure.positions.erase(name);
  structure.positions.emplace(structure.nodes[position].name = new_name, position);
}

void Graph::remove(const std::string& name, Caller caller) {
  const CallScope scope("remove", caller);
  Draft draft(*this);
  const int position = draft.old.position_of(name);
  if (std::ranges::count(draft.old.outputs, position, &Ref::node) > 0)
    fail(ErrorKind::value, "\"{}\" is an output.\n  Choose others with set_outputs first.", name);
  for (const Node& node : draft.nodes) {
    if (std::ranges::count(node.operands, position, &Ref::node) > 0)
      fail(ErrorKind::value, "\"{}\" uses \"{}\".\n  Replace or remove it first.", node.name, name);
  }
  draft.kept[position] = false;
  *this = std::move(draft).finish();
}

// An effect goes with the inputs and parameters that it depends on.
void Graph::prune() {
  Draft draft(*this);
  Refs roots = draft.old.outputs;
  if (roots.empty())
    fail(ErrorKind::value, "prune: the graph has no outputs.\n  Choose them with set_outputs.");
  const Mask needed = needed_nodes(draft.old, roots, {});
  Mask is_orphaned;
  for (const Node& node : draft.nodes) {
    const bool is_dropped =
        (node.kind == Kind::input || node.kind == Kind::parameter) && !needed[is_orphaned.size()];
    is_orphaned.push_back(is_dropped || std::ranges::any_of(node.operands, [&](Ref ref) -> bool {
                            return is_orphaned[ref.node];
                          }));
  }
  for (const Ref effect : joined(draft.old.effects.training, draft.old.effects.evaluation)) {
    if (!is_orphaned[effect.node]) roots.push_back(effect);
  }
  draft.kept = needed_nodes(draft.old, roots, {});
  *this = std::move(draft).finish();
}

bool Graph::contains(const std::string& name) const {
  return GraphAccess::structure(*this).positions.contains(name);
}

NodeInfo Graph::node(const std::string& name, Caller caller) const {
  const CallScope scope("node", caller);
  const Structure& structure = GraphAccess::structure(*this);
  const int position = structure.position_of(name);
  const Node& node = structure.nodes[position];
  NodeInfo info{name, node.kind, node.operation, {}, node.attributes, {}};
  for (const Ref operand : node.operands) info.operands.push_back(structure.name_of(operand));
  for (int result = 0; result < std::ssize(node.results); ++result)
    info.results.push_back(structure.shape_of({position, result}));
  return info;
}

Graph::Names Graph::names() const {
  Names names;
  for (const Node& node : GraphAccess::structure(*this).nodes) names.push_back(node.name);
  return names;
}

Graph::Names Graph::inputs() const {
  const Structure& structure = GraphAccess::structure(*this);
  Names names;
  for (const int position : structure.inputs) names.push_back(structure.nodes[position].name);
  return names;
}

Graph::Names Graph::outputs() const {
  const Structure& structure = GraphAccess::structure(*this);
  Names names;
  for (const Ref output : structure.outputs) names.push_back(structure.name_of(output));
  return names;
}

std::vector<Axis> Graph::axes() const {
  std::vector<Axis> axes;
  for (const auto& [name, ranges] : GraphAccess::structure(*this).axes) {
    const auto [least, most] = ranges[mode_];
    axes.push_back({name, most == Range::unbounded ? std::nullopt : std::optional(most), least});
  }
  return axes;
}

void Graph::wg_walk(detail::Walker& walker) {
  const Structure& structure = GraphAccess::structure(*this);
  walker.walk(structure.identity);
  walker.walk(mode_);
  for (std::size_t slot = 0; slot < tensors_.size(); ++slot) {
    const Node& node = structure.nodes[structure.holders[slot]];
    if (node.kind == Kind::parameter) {
      walker.walk(node.name, *tensors_[slot]);
    } else {
      walker.walk(node.name, tensors_[slot]);
    }
  }
}

}  // namespace wengert::graphs
