#include "graphs/support.h"
#include "training/support.h"

namespace wengert::testing {
namespace {

Graph regression() {
  Rng rng(0);
  const auto loss = [](auto& layers, const Tensor& x) { return mean(square(layers(x) - 1)); };
  return Graph::trace(loss, nn::Sequential{nn::Conv2d(2, 3, 2, rng), nn::BatchNorm(3), nn::Dropout(0.5, rng)},
                      {{"x", {"batch", 2, 3, 3}}});
}

void train(Graph& graph, optim::Adam& adam, std::int64_t batch) {
  const Tensor x = Rng(batch).normal({batch, 2, 3, 3});
  adam.update(graph, grad([&](Graph& each) { return each(x); })(graph));
}

TEST(Files, TrainingResumesBitForBit) {
  const Folder folder;
  Graph graph = regression();
  optim::Adam adam(graph, {.lr = 0.1});
  train(graph, adam, 4);
  graph.save(folder / "model.graph", adam);

  Graph loaded = Graph::load(folder / "model.graph");
  optim::Adam resumed(loaded);
  Graph::load_state(folder / "model.graph", resumed);
  train(graph, adam, 7);
  train(loaded, resumed, 7);
  expect_same_bits(nn::named_tensors(loaded), nn::named_tensors(graph));
  expect_same_bits(nn::named_tensors(resumed), nn::named_tensors(adam));
  optim::Sgd other(loaded, {.lr = 0.1, .momentum = 0.9});
  WG_EXPECT_ERROR(Graph::load_state(folder / "model.graph", other), format, "does not fit");
}

TEST(Files, ANameThatPromisesAnotherFormatIsRefused) {
  const Folder folder;
  for (const char* name : {"model.json", "model.npz", "model.onnx", "model.PT"})
    WG_EXPECT_ERROR(regression().save(folder / name), value, "another format");
  EXPECT_TRUE(folder.listing().empty());
}

TEST(Files, DamageIsAnError) {
  const Folder folder;
  regression().save(folder / "good.graph");
  const std::string bytes = read_file(folder / "good.graph");
  for (std::size_t position = 0; position < bytes.size(); position += 97) {
    std::string flipped = bytes;
    flipped[position] ^= 1;
    error_of(ErrorKind::format, [&] { Graph::load(folder.write("bad.graph", flipped)); });
  }
  io::write_document(folder / "later.graph", {"graph", 2}, graphs::to_document(regression()));
  WG_EXPECT_ERROR(Graph::load(folder / "later.graph"), format, "version 2");
  save(folder / "weights.safetensors", regression());
  WG_EXPECT_ERROR(Graph::load(folder / "weights.safetensors"), format, "graph");
}

Operation cube(std::string_view name) {
  return {name, [](const std::vector<Spec>& inputs) { return inputs; },
          [](const Buffers& buffers) {
            std::ranges::transform(buffers.input<double>(0), buffers.output<double>(0).begin(),
                                   [](double x) { return x * x * x; });
          }};
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

Graph described(const std::string& description, const NamedTensors& tensors = {}) {
  return graphs::from_document("test.graph", {tensors, {{graphs::description_key, description}}});
}

TEST(Files, AUsersOperationIsFoundByName) {
  const Operation operation = cube("my_cube");
  const auto with_rule =
      custom_vjp(operation, [](const Tensor& x, const Tensor&, const Tensor& dy) { return 3 * x * x * dy; });
  const Graph graph = Graph::trace([&](const Tensor& x) { return sum(with_rule(x)); }, {{"x", {"n"}, f64}});
  EXPECT_EQ(graph(tensor({1.0, 2.0})).item<double>(), 9);
  WG_EXPECT_ERROR(reloaded(graph), value, "\"my_cube\", which is not registered");
  register_operation(cube("my_cube"));
  WG_EXPECT_ERROR(reloaded(graph), value, "another is registered");
  register_operation(operation);
  expect_close(grad(reloaded(graph))(tensor({1.0, 2.0, 3.0})), tensor({3.0, 12.0, 27.0}));
  WG_EXPECT_ERROR(described(replaced(description_of(graph), "\"my_cube\"", "\"their_cube\"")), format,
                  "\"their_cube\" is not registered");
}

TEST(Files, AUsersFunctionTakesAttributesAndMayReadLengths) {
  register_operation("shifted", [](const std::vector<Tensor>& in, const Graph::Attributes& attributes) {
    return std::vector{in[0] + (in[0].size(0) == 2 ? std::get<double>(attributes.at("by").value) : 0)};
  });
  Graph graph;
  graph.set_outputs({graph.add("y", "shifted", {graph.input({"x", {"n"}})}, {{"by", 0.5}})});
  expect_close(reloaded(graph)(zeros({2})), full({2}, 0.5));
  expect_close(reloaded(graph)(zeros({3})), zeros({3}));
  WG_EXPECT_ERROR(Graph::trace(graph, {{"x", {"n"}}}), trace, "reads the length");
}

Tensor own_exp(const Tensor& x) {
  return custom_jvp(
      [](const Tensor& y) { return exp(y); },
      [](const Tensor& y, const Tensor&, const Tensor& dy) -> Tensor { return own_exp(y) * dy; })(x);
}

TEST(Files, CodeRunsButCannotBeSaved) {
  const Folder folder;
  const auto hooked = [](const Tensor& x) {
    return sum(on_gradient(5 * x, [](const Tensor& g) { return g / 2; }));
  };
  const Graph graph = Graph::trace(hooked, {{"x", {"n"}}});
  expect_close(grad(graph)(ones({3})), full({3}, 2.5));
  WG_EXPECT_ERROR(graph.save(folder / "hook.graph"), value, "is a gradient hook");
  const Graph recursive = Graph::trace(own_exp, {{"x", {}, f64}});
  expect_close(grad(grad(recursive))(tensor(1.0)), tensor(std::exp(1.0)));
  WG_EXPECT_ERROR(recursive.save(folder / "rule.graph"), value, "calls itself");
  EXPECT_THAT(folder.listing(), ::testing::IsEmpty());
}

// Nodes 0 to 3 are f32[2, 3], i64[2, 3], f32[1, 1, 4, 4] and a boolean.
const std::string preamble =
    R"({"axes":[],"mode":"training","outputs":[4],"training_effects":[],"evaluation_effects":[]}
{"name":"x","kind":"input","attributes":{"shape":[2,3],"dtype":"f32"}}
{"name":"i","kind":"input","attributes":{"shape":[2,3],"dtype":"i64"}}
{"name":"m","kind":"input","attributes":{"shape":[1,1,4,4],"dtype":"f32"}}
{"name":"b","kind":"input","attributes":{"shape":[],"dtype":"bool"}}
)";

std::string node(const std::string& operation, const std::string& operands,
                 const std::string& attributes = "", const std::string& more = "") {
  return R"({"name":"y","operation":")" + operation + R"(","operands":[)" + operands + R"(],"attributes":{)" +
         attributes + "}" + more + "}\n";
}

TEST(Files, LoadingChecksEachNode) {
  const std::string window = R"("size":2,"stride":1,"dilation":1,)";
  const std::string scan = R"("form":"scan","carried":0,"sliced":1,"reversed":false,)";
  const std::string body = R"(,"bodies":[{"inputs":1,"nodes":0,"outputs":[0]}])";
  const std::pair<std::string, const char*> faults[] = {
      {node("matmul", "0,0"), "cannot multiply"},
      {node("relu", "4"), "no result"},
      {node("relu", "[0,1]"), "no result"},
      {node("relu", "0", "", R"(,"colour":1)"), "no key \"colour\""},
      {node("no_such", "0"), "no operation \"no_such\""},
      {node("core.slice", "0", R"("axis":1,"start":1,"step":2,"length":2)"), "positions within"},
      {node("core.slice", "0", R"("axis":2,"start":0,"step":1,"length":1)"), "an axis"},
      {node("core.unslice", "0", R"("axis":1,"start":0,"step":4611686018427387904,"length":9)"),
       "positions within"},
      {node("core.update", "0,0", R"("axes":[0],"starts":[0],"steps":[1],"lengths":[1])"), "agree"},
      {node("core.gather", "0,0", R"("axis":0)"), "agree"},
      {node("core.reduce", "0", R"("reduction":"sum","axes":[2])"), "axes"},
      {node("core.reduce", "0", R"("reduction":"mode","axes":[0])"), "\"mode\""},
      {node("core.iota", "", R"("length":4611686018427387904,"device":"home")"), "too many elements"},
      {node("core.max_pool", "2", window + R"("padding":0,"image":5)"), "agree"},
      {node("core.max_pool", "2", window + R"("padding":2,"image":4)"), "covers a pixel"},
      {node("core.conv", "2,2", window + R"("padding":0,"image":4,"result":"output","groups":1)"), "agree"},
      {node("core.cholesky", "0"), "square"},
      {node("core.argsort", "0", R"("descending":false,"count":4)"), "count"},
      {node("core.literal", "", R"("dtype":"f64","shape":[1000000000000],"bytes":"00")"), "do not fill"},
      {node("core.assign", "0,0"), "state node"},
      {node("core.control", "0", scan + R"("length":3)", body), "an entry for each step"},
      {node("core.control", "0", scan + R"("length":2)", replaced(body, "[0]}", "[1]}")), "no result"},
      {node("core.control", "0", scan + R"("length":2)"), "more bodies"},
      {node("core.custom_rule", "0,2", R"("count":1,"forward":true,"reverse":false)",
            R"(,"bodies":[{"inputs":3,"nodes":0,"outputs":[0]}])"),
       "does not return"},
      {R"({"name":"y","kind":"parameter"})"
       "\n",
       "a tensor \"graph/y\""},
      {R"({"name":"x","operation":"relu","operands":[0]})"
       "\n",
       "already"},
      {"", "no result"},
      {"{", "whole line"},
  };
  for (const auto& fault : faults)
    WG_EXPECT_ERROR(described(preamble + fault.first), format, fault.second) << fault.first;
}

TEST(Files, AnUncheckedIndexIsCheckedWhenItRuns) {
  const Graph graph = described(preamble + node("core.gather", "0,1", R"("axis":1)"));
  const auto gathered = [&](int index) {
    return graph(ones({2, 3}), full({2, 3}, index), ones({1, 1, 4, 4}), true);
  };
  expect_close(gathered(2), ones({2, 3}));
  WG_EXPECT_ERROR(gathered(3), index, "index 3 is out of range");
}

TEST(Files, LimitsHold) {
  WG_EXPECT_ERROR(described(preamble + std::string(500'000, '\n')), format, "more than 500000 nodes");
  WG_EXPECT_ERROR(described(preamble + std::string(2'000'000, '[') + '\n'), format, "bytes to describe");
  const std::string nested = std::string(100'000, '[') + std::string(100'000, ']');
  WG_EXPECT_ERROR(described(preamble + node("sum", "0", "\"axes\":" + nested)), format,
                  "nested more than 32");
  WG_EXPECT_ERROR(described(preamble + node("sum", "0", R"("axes":{"real":)" + nested + "}")), format,
                  "expected");
  WG_EXPECT_ERROR(described(preamble + node("sum", "0", "\"axes\":\"" + std::string(100'000, '(') + '"')),
                  format, "too deeply");
  std::string outputs;
  for (int count = 0; count < 10'000; ++count) outputs += "0,";
  const std::string wide = R"(,"bodies":[{"inputs":1,"nodes":0,"outputs":[)" + outputs + "0]}]";
  WG_EXPECT_ERROR(described(preamble + node("core.control", "0", "", wide)), format,
                  "more than 10000 results");
  const std::string opening = R"("operation":"core.control","bodies":[{"inputs":0,"nodes":1,"outputs":[]}]})"
                              "\n";
  std::string bodies = R"({"name":"y",)" + opening;
  for (int depth = 0; depth < 100; ++depth) bodies += "{" + opening;
  WG_EXPECT_ERROR(described(preamble + bodies), format, "nested more than 32");
}

TEST(Files, LinesAreMeasuredBeforeTheHeaderIsParsed) {
  const auto parse = [](const std::string& description, const std::string& other = "") {
    const io::Document document{
        .metadata = {{"a", other}, {graphs::description_key, description}, {"z", other}}};
    io::parse_document("memory", io::format_document(graphs::document_kind, document), graphs::document_kind);
  };
  const std::string most_lines(500'001, '\n'), longest = "\\n\"\1" + std::string((1 << 20) - 4, 'n');
  parse(most_lines);
  parse(longest + '\n' + longest + '\n', most_lines + longest + longest);
  WG_EXPECT_ERROR(parse(most_lines + "{}"), format, "memory: the graph has more than 500000 nodes");
  WG_EXPECT_ERROR(parse("\n" + longest + " \n"), format, "bytes to describe");
}

TEST(Files, ALongChainNeedsNoDeepStack) {
  Graph graph;
  std::string last = graph.input({"x", {}, f64});
  const std::string one = graph.constant("one", tensor(1.0));
  for (int step = 0; step < 30'000; ++step) last = graph.add("", "add", {last, one});
  graph.set_outputs({last});
  graph.replace("add_2", "subtract", {"x", graph.constant("two", tensor(2.0))});
  EXPECT_EQ(reloaded(graph)(3.0).item<double>(), 30'000);
}

}  // namespace
}  // namespace wengert::testing
