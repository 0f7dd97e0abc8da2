// The input is the description of a graph, past the file's checksum. Whatever loads and is small also runs.

#include "fuzz/target.h"
#include "graphs/format.h"
#include "graphs/probe.h"
#include "graphs/structure.h"
#include "wengert/core.h"
#include "wengert/nn/modes.h"
#include "wengert/nn/norms.h"

namespace wengert::fuzz {
namespace {

using Model = graphs::Graph;

constexpr std::int64_t most_work = 20'000;

Model built() {
  Model graph;
  graph.input({"x", {"n", 2, 4, 4}});
  const std::string weight = graph.parameter("w", channels_last(ones({2, 2, 2, 2})));
  graph.add("conv", "conv2d", {"x", weight}, {{"stride", {1, 2}}, {"padding", 1}});
  graph.add("pad", "pad", {"conv"}, {{"widths", {1, 2}}, {"mode", "reflect"}});
  graph.add("cut", "slice", {"pad"}, {{"axis", 2}, {"start", 1}, {"step", 2}});
  graph.add("rows", "reshape", {"cut"}, {{"shape", {"2 * n", -1}}});
  graph.add("drop", "dropout", {"rows", graph.state("generator", tensor({1, 0}))}, {{"p", 0.5}});
  graph.add("top", "top_k", {graph.add("", "multiply", {"drop", graph.constant("half", 0.5)})}, {{"k", 2}});
  graph.set_outputs({"top", "top:1"});
  return graph;
}

Tensor flow(const Tensor& x) {
  const auto step = [](const Tensor& total, const Tensor& row) {
    return std::pair{total + row, cond(sum(row) > 0, sin, cos, row)};
  };
  const auto doubled = custom_vjp(sin, [](const Tensor&, const Tensor&, const Tensor& dy) {
    return dy * tensor({1.0F, 2.0F});
  });
  return scan(step, doubled(x[0]), x).second;
}

Tensor indexing(Tensor x, const Tensor& labels) {
  x.set({slice(), slice({}, {}, 2)}, 1);
  return cross_entropy(cumprod(sort(x)), labels) +
         sum(scatter_add(x, unsqueeze(labels, 1), x[{slice(), slice(0, 1)}], 1));
}

const std::vector<io::Document>& documents() {
  static const std::vector<io::Document> all = [] {
    const auto pooled = [](const Tensor& x) { return sum(max_pool2d(conv2d(x, x, {.padding = 1}), 2)); };
    const auto algebra = [](const Tensor& a) { return std::tuple{det(a), svd(a).s, solve(a + eye(2), a)}; };
    std::vector<io::Document> documents;
    for (const Model& graph :
         {built(), Model::trace(flow, {{"x", {"n", 2}}}),
          Model::trace(indexing, {{"x", {"n", 3}}, {"y", {"n"}, i64}}),
          Model::trace(grad(pooled), {{"x", {1, 1, 3, 3}}}), Model::trace(algebra, {{"a", {2, 2}}}),
          Model::trace(nn::BatchNorm(2, {.affine = false}), {{"x", {"n", 2}}})})
      documents.push_back(graphs::to_document(graph));
    return documents;
  }();
  return all;
}

std::vector<std::string> graph_seeds() {
  std::vector<std::string> descriptions;
  for (const io::Document& document : documents())
    descriptions.push_back(document.metadata.at(graphs::description_key));
  return descriptions;
}

// A sound graph may ask for any amount of time and memory.
bool is_small(const OpGraph& graph, const graphs::RuleGraphs& rules, double steps = 1) {
  for (OpGraph::Id value = 0; value < graph.value_count(); ++value) {
    double work = steps;
    for (const std::int64_t length : graph.spec(value).shape)
      work *= static_cast<double>(std::max<std::int64_t>(length, 1));
    if (work > most_work) return false;
  }
  const auto is_quick = [&](const auto& op) {
    if constexpr (requires { op.window; }) return op.window.size.height * op.window.size.width < 1000;
    if constexpr (requires { op.form; }) return op.form != Form::while_loop;
    return true;
  };
  return std::ranges::all_of(graph.nodes(), [&](const OpGraph::Node& node) {
    const auto* control = std::get_if<prim::Control>(&node.op);
    const double inner_steps = steps * static_cast<double>(control != nullptr ? control->length + 1 : 1);
    return std::visit(is_quick, node.op) &&
           std::ranges::all_of(rules.inside(node.op),
                               [&](const OpGraph& body) { return is_small(body, rules, inner_steps); });
  });
}

void call(Model graph) {
  const graphs::Structure& structure = graphs::GraphAccess::structure(graph);
  graphs::Lengths lengths;
  for (const graphs::Axis& axis : graph.axes())
    lengths[axis.name] = std::clamp<std::int64_t>(3, axis.least, axis.most.value_or(INT64_MAX));
  graphs::Request request{structure.outputs, {}, true};
  for (const int input : structure.inputs) request.wanted.push_back({input});
  const graphs::Lowered lowered(structure, request, {lengths, graphs::GraphAccess::mode(graph)});
  graphs::RuleGraphs rules;
  rules.collect(lowered.graph);
  if (!is_small(lowered.graph, rules)) return;

  Tensors inputs;
  for (std::size_t index = structure.outputs.size(); index < request.wanted.size(); ++index) {
    const Spec& spec = lowered.graph.spec(lowered.graph.outputs[index]);
    inputs.push_back(cast(reshape(arange(element_count(spec.shape)) % 3, spec.shape), spec.dtype));
  }
  const auto run_all = [](Model& each, const Tensors& tensors) { return each.run(tensors); };
  run_all(graph, inputs);
  compile(run_all)(graph, inputs);
  const auto [outputs, pullback] = vjp(run_all, graph, inputs);
  pullback(outputs);
}

void read_graph(std::string_view input) {
  io::Document document{{}, {{graphs::description_key, std::string(input)}}};
  for (const io::Document& each : documents())
    document.tensors.insert(each.tensors.begin(), each.tensors.end());
  Model graph = graphs::from_document("input", document);
  graph.to_dot();
  graphs::to_document(graph);
  try {
    call(graph);
    nn::eval(graph);
    call(graph);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw std::logic_error(error.what());
    throw;
  }
}

const Target graph_target{.name = "graph", .seeds = graph_seeds, .run = read_graph};

}  // namespace
}  // namespace wengert::fuzz
