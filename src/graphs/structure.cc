#include "graphs/structure.h"

#include <charconv>

#include "base/process_lock.h"
#include "graphs/format.h"
#include "wengert/transform/compile.h"

namespace wengert::graphs {
namespace {

constexpr std::size_t longest_name = 1024, most_axes = 16;

// Nodes are checked at two lengths of each axis. They have many factors, so that an axis can be split, and
// differ between axes, so that mixing two up is an error.
std::pair<std::int64_t, std::int64_t> typical_lengths(Range range, std::int64_t position) {
  const std::int64_t first = 192 * (2 * position + 3), second = 960 * (position + 1);
  if (range.contains(first) && range.contains(second)) return {first, second};
  const std::int64_t span = std::min(range.most - range.least, first);
  return {range.least + span, range.least + std::max<std::int64_t>(span / 2 - position, 0)};
}

// Such as "batch" or "4*batch".
std::string word_for_length(std::int64_t first, std::int64_t second, const Structure& structure) {
  if (first == second) return std::to_string(first);
  for (const auto& [name, length] : structure.typical) {
    const std::int64_t other = structure.other_typical.at(name);
    if (length == 0 || other == 0 || first % length != 0 || second % other != 0) continue;
    if (first / length == second / other)
      return first == length ? name : fmt::format("{}*{}", first / length, name);
  }
  return "?";
}

}  // namespace

bool Attribute::operator==(const Attribute& other) const { return value == other.value; }

int Structure::axis_named(std::string_view name) const {
  const auto found = std::ranges::find(axes, name, &VariableAxis::name);
  return found == axes.end() ? -1 : static_cast<int>(found - axes.begin());
}

void Structure::declare(const VariableAxis& axis) {
  const auto& [training, evaluation] = axis.ranges;
  const Range shared{std::max(training.least, evaluation.least), std::min(training.most, evaluation.most)};
  if (const int known = axis_named(axis.name); known >= 0) {
    const Range& range = axes[known].ranges.evaluation;
    if ((shared.least == 1 || shared.least == range.least) &&
        (shared.most == Range::unbounded || shared.most == range.most))
      return;
    fail(ErrorKind::value, "the axis \"{}\" already has other bounds.\n  Give them where it first appears.",
         axis.name);
  }
  if (!is_identifier(axis.name) || axis.name.size() > longest_name)
    fail(ErrorKind::value, "\"{}\" cannot name an axis: use letters, digits and _.", axis.name);
  if (std::min(training.least, evaluation.least) < 0 || shared.least > shared.most)
    fail(ErrorKind::value, "the axis \"{}\" cannot have lengths from {} to {}.", axis.name, shared.least,
         shared.most);
  if (axes.size() == most_axes)
    fail(ErrorKind::value, "a graph can have at most {} variable axes.", most_axes);
  std::tie(typical[axis.name], other_typical[axis.name]) = typical_lengths(shared, std::ssize(axes));
  axes.push_back(axis);
}

Node Structure::declare(const Input& input) {
  Attribute::List shape;
  for (const Length& length : input.shape) {
    if (const auto* axis = std::get_if<Axis>(&length.value)) {
      const Range range{axis->least, axis->most.value_or(Range::unbounded)};
      declare(VariableAxis{axis->name, {range, range}});
      shape.emplace_back(axis->name);
    } else {
      shape.emplace_back(std::get<std::int64_t>(length.value));
    }
  }
  return {
      .name = input.name, .kind = NodeKind::input, .attributes = {{"shape", shape}, {"dtype", input.dtype}}};
}

void Structure::check_new_name(const std::string& name) const {
  if (name.empty() || name.size() > longest_name || !is_utf8(name))
    fail(ErrorKind::value, "a node's name must be from 1 to {} bytes of UTF-8.", longest_name);
  if (positions.contains(name)) fail(ErrorKind::value, "there is already a node named \"{}\".", name);
}

std::string Structure::made_up_name(std::string_view stem) const {
  if (stem.starts_with("core.")) stem.remove_prefix(5);
  std::string name = fmt::format("{}_{}", stem, nodes.size());
  while (positions.contains(name)) name += '_';
  return name;
}

void Structure::check(const Refs& refs) const {
  for (const Ref ref : refs) {
    if (ref.node < 0 || ref.node >= std::ssize(nodes) || ref.result < 0 ||
        ref.result >= std::ssize(nodes[ref.node].results))
      fail(ErrorKind::value, "there is no result {} of a node {} to use.", ref.result, ref.node);
  }
}

void Structure::check(Node& node) const {
  check(node.operands);
  node.results = infer_results(*this, node, false);
  node.other_results.clear();
  if (axes.empty()) return;
  std::vector<Spec> others = infer_results(*this, node, true);
  const auto is_alike = [](const Spec& a, const Spec& b) {
    return a.dtype == b.dtype && a.shape.size() == b.shape.size();
  };
  if (!std::ranges::equal(node.results, others, is_alike))
    fail(ErrorKind::shape, "the types or ranks of \"{}\" change with the variable axes.", node.name);
  if (others != node.results) node.other_results = std::move(others);
}

int Structure::append(Node node) {
  check_new_name(node.name);
  if (!node.has_tensor()) check(node);
  const int position = static_cast<int>(nodes.size());
  if (node.kind != NodeKind::operation) {
    std::vector<int>& slots = node.kind == NodeKind::input ? inputs : holders;
    node.slot = static_cast<int>(slots.size());
    slots.push_back(position);
  }
  positions.emplace(node.name, position);
  nodes.push_back(std::move(node));
  return position;
}

int Structure::position_of(const std::string& name) const {
  const auto found = positions.find(name);
  if (found == positions.end())
    fail(ErrorKind::value, "there is no node named \"{}\".\n  names() lists the nodes.", name);
  return found->second;
}

Ref Structure::find(const std::string& name) const {
  const std::size_t colon = name.rfind(':');
  if (colon == std::string::npos || positions.contains(name)) return {position_of(name)};
  unsigned result = 0;
  const auto [end, error] = std::from_chars(name.data() + colon + 1, name.data() + name.size(), result);
  if (error != std::errc() || end != name.data() + name.size()) return {position_of(name)};
  const int position = position_of(name.substr(0, colon));
  if (result >= nodes[position].results.size())
    fail(ErrorKind::index, "there is no \"{}\": the node has {} results.", name,
         nodes[position].results.size());
  return {position, static_cast<int>(result)};
}

Refs Structure::find(const std::vector<std::string>& names) const {
  Refs refs;
  for (const std::string& name : names) refs.push_back(find(name));
  return refs;
}

std::string Structure::name_of(Ref ref) const {
  return ref.result == 0 ? nodes[ref.node].name : fmt::format("{}:{}", nodes[ref.node].name, ref.result);
}

std::string Structure::shape_of(Ref ref) const {
  const Node& node = nodes[ref.node];
  const Spec &first = spec_of(ref),
             &second = node.other_results.empty() ? first : node.other_results[ref.result];
  std::string text = fmt::format("{}[", first.dtype);
  for (int axis = 0; axis < first.shape.size(); ++axis)
    text += (axis > 0 ? ", " : "") + word_for_length(first.shape[axis], second.shape[axis], *this);
  return text + "]";
}

Node holder_of(const std::string& name, NodeKind kind, const Tensor& tensor) {
  if (kind == NodeKind::parameter && !is_inexact(tensor.dtype())) {
    fail(ErrorKind::type,
         "the parameter \"{}\" must be floating-point or complex, not {}.\n  Make it a constant.", name,
         tensor.spec());
  }
  return {
      .name = name, .kind = kind, .is_weak = tensor.is_weak(), .results = {{tensor.shape(), tensor.dtype()}}};
}

const Structure& GraphAccess::structure(const Graph& graph) {
  return graph.structure_ ? *graph.structure_ : made_once([] { return Structure(); });
}

Structure& GraphAccess::edit(Graph& graph) {
  if (graph.structure_.use_count() != 1) graph.structure_ = std::make_shared<Structure>(structure(graph));
  graph.structure_->identity = detail::new_identity() + 1;
  graph.structure_->cache.clear();
  return *graph.structure_;
}

Tensors GraphAccess::tensors(const Graph& graph) {
  Tensors tensors;
  for (const State<Tensor>& tensor : graph.tensors_) tensors.push_back(*tensor);
  return tensors;
}

Graph GraphAccess::make(Structure structure, const Tensors& tensors, Mode mode) {
  Graph graph;
  graph.structure_ = std::make_shared<Structure>(std::move(structure));
  edit(graph);
  for (const Tensor& tensor : tensors) graph.tensors_.push_back({tensor});
  graph.mode_ = mode;
  return graph;
}

}  // namespace wengert::graphs
