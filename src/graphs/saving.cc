#include "graphs/definitions.h"
#include "graphs/description.h"
#include "graphs/structure.h"
#include "io/tensor_file.h"
#include "tensor/level.h"

namespace wengert::graphs {
namespace {

Json json_of_refs(const Refs& refs) {
  Json list = Json::array();
  for (const Ref ref : refs)
    list.push_back(ref.result == 0 ? Json(ref.node) : Json::array({ref.node, ref.result}));
  return list;
}

void require_restorable(const Node& node, const std::string& name) {
  const Definition& definition = *node.definition;
  if (!definition.obstacle.empty()) {
    fail(ErrorKind::value,
         "the node \"{}\", from {}, {}, which no file can restore.\n"
         "  Take it out of the function, or out of the graph.",
         name, to_string(node.site), definition.obstacle);
  }
  if (!definition.is_registered) return;
  const auto registered = find_registered(node.operation);
  const bool is_another = registered && registered->operation && definition.operation &&
                          identity_of(*registered->operation) != identity_of(*definition.operation);
  if (registered && !is_another) return;
  fail(ErrorKind::value,
       "the node \"{}\" uses the operation \"{}\", {}, so it could not be found again.\n"
       "  Pass it to wg::register_operation, here and in the program that loads the graph.",
       name, node.operation,
       is_another ? "but another is registered under that name" : "which is not registered");
}

// `outermost` is the node itself, or the one whose body it is in.
void write_node(std::string& text, Json line, const Node& node, const Node& outermost, int depth) {
  check_depth(depth);
  if (node.kind == NodeKind::operation) {
    require_restorable(node, outermost.name);
    line["operation"] = node.operation;
    if (node.definition->is_registered) line["registered"] = true;
  }
  if (!node.operands.empty()) line["operands"] = json_of_refs(node.operands);
  if (!node.attributes.empty()) line["attributes"] = json_of(node.attributes);
  for (const auto& body : node.bodies) {
    check_results(*body);
    line["bodies"].push_back(Json::object({{"inputs", body->input_count},
                                           {"nodes", body->nodes.size()},
                                           {"outputs", json_of_refs(body->outputs)}}));
  }
  text += line.dump() + '\n';
  for (const auto& body : node.bodies) {
    for (const Node& inner : body->nodes) write_node(text, Json::object(), inner, outermost, depth + 1);
  }
}

Json heading_of(const Structure& structure, Mode mode) {
  Json heading = Json::object(
      {{"mode", word_for(mode)}, {"outputs", json_of_refs(structure.outputs)}, {"axes", Json::array()}});
  if (structure.is_evaluation_only) heading["evaluation_only"] = true;
  for (const Mode each : both_modes)
    heading[fmt::format("{}_effects", word_for(each))] = json_of_refs(structure.effects[each]);
  for (const auto& [name, ranges] : structure.axes) {
    Json axis = Json::object({{"name", name}});
    for (const Mode each : both_modes)
      axis[word_for(each)] = Json::array({ranges[each].least, ranges[each].most});
    heading["axes"].push_back(std::move(axis));
  }
  return heading;
}

}  // namespace

io::Document to_document(const Graph& graph) try {
  const Structure& structure = GraphAccess::structure(graph);
  const Tensors tensors = GraphAccess::tensors(graph);
  io::Document document;
  std::string& text = document.metadata[description_key] =
      heading_of(structure, GraphAccess::mode(graph)).dump() + '\n';
  for (const Node& node : structure.nodes) {
    Json line = Json::object({{"name", node.name}});
    if (node.kind != NodeKind::operation) line["kind"] = word_for(node.kind);
    if (node.is_traced) line["traced"] = true;
    if (node.only) line["only"] = word_for(*node.only);
    if (node.has_tensor()) {
      const Tensor& tensor = document.tensors[tensor_name(node)] = tensors[node.slot];
      if (Spec{tensor.shape(), tensor.dtype()} != node.results[0])
        fail(ErrorKind::shape, "\"{}\" is {}, but the graph needs {}.", node.name, tensor.spec(),
             node.results[0]);
      if (node.is_weak) line["weak"] = true;
      if (tensor.is_frozen()) line["frozen"] = true;
      const AxisOrder order = memory_order(as_concrete(peel(tensor))->array.layout);
      if (!std::ranges::is_sorted(order))
        line["order"] = json_of(Attribute(Attribute::List(order.begin(), order.end())));
    }
    write_node(text, std::move(line), node, node, 0);
  }
  check_lines(text);
  return document;
} catch (const Json::exception& error) {
  fail(ErrorKind::value, "the texts in a graph must be UTF-8 ({}).", error.what());
}

void Graph::write(const std::string& path, const NamedTensors& state) const {
  io::check_safetensors_name(path, "a graph");
  io::Document document = to_document(*this);
  for (const auto& [name, tensor] : state) {
    if (name.starts_with(tensor_prefix))
      fail(ErrorKind::value, R"("{}" cannot be saved beside a graph, whose own tensors start with "{}".)",
           name, tensor_prefix);
    document.tensors[name] = tensor;
  }
  io::write_document(path, document_kind, document);
}

}  // namespace wengert::graphs
