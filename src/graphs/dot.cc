#include "graphs/format.h"
#include "graphs/structure.h"

namespace wengert::graphs {
namespace {

// Enough to read at a glance, and far below the 16 kB that Graphviz allows a label.
constexpr std::size_t longest_attributes = 60, most_results_shown = 8;

// In a quoted label, Graphviz still gives a meaning to backslashes and to HTML's entities.
std::string as_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\\' || c == '"') {
      escaped += {'\\', c};
    } else if (c == '&') {
      escaped += "&amp;";
    } else if (c == '\n') {
      escaped += "\\n";
    } else if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      escaped += fmt::format("\\\\x{:02x}", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

const char* look_of(const Node& node) {
  switch (node.kind) {
    case NodeKind::input: return "shape=ellipse, fillcolor=palegreen";
    case NodeKind::parameter: return "fillcolor=lightblue";
    case NodeKind::state: return "fillcolor=khaki";
    case NodeKind::constant: return "fillcolor=gainsboro";
    case NodeKind::operation: break;
  }
  return "fillcolor=white";
}

std::string label_of(const Structure& structure, int position) {
  const Node& node = structure.nodes[position];
  std::string label =
      node.name + '\n' + (node.kind == NodeKind::operation ? node.operation : word_for(node.kind));
  if (node.kind == NodeKind::operation && !node.attributes.empty()) {
    std::string attributes = to_json(node.attributes);
    std::erase(attributes, '"');
    label += ' ' + attributes.substr(0, longest_attributes) +
             (attributes.size() > longest_attributes ? "..." : "");
  }
  for (const auto& body : node.bodies) label += fmt::format("\nbody of {} nodes", body->nodes.size());
  if (node.only) label += fmt::format("\nonly in {}", word_for(*node.only));
  for (int result = 0; result < std::min(node.results.size(), most_results_shown); ++result)
    label += '\n' + structure.shape_of({position, result});
  return node.results.size() > most_results_shown ? label + "\n..." : label;
}

}  // namespace

// Nodes go by their positions, so a name is only ever part of a label.
std::string Graph::to_dot() const {
  const Structure& structure = GraphAccess::structure(*this);
  std::string text = "digraph {\n  node [shape=box, style=filled, fontname=Helvetica, fontsize=10]\n";
  for (int position = 0; position < std::ssize(structure.nodes); ++position) {
    const Node& node = structure.nodes[position];
    text += fmt::format("  n{} [label=\"{}\", {}]\n", position, as_text(label_of(structure, position)),
                        look_of(node));
    for (const Ref operand : node.operands) {
      const bool has_several = structure.nodes[operand.node].results.size() > 1;
      text += fmt::format("  n{} -> n{}{}\n", operand.node, position,
                          has_several ? fmt::format(" [taillabel={}]", operand.result) : "");
    }
  }
  for (const Ref output : structure.outputs) text += fmt::format("  n{} [peripheries=2]\n", output.node);
  return text + "}\n";
}

}  // namespace wengert::graphs
