// A graph with a variable axis is right at each length, or says that it is not.

#include "graphs/support.h"
#include "wengert/wengert.h"

namespace wengert::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

Tensor rows(std::int64_t count, std::int64_t columns = 3) { return Rng(count).normal({count, columns}, f64); }

Graph over_rows(const Function& function, const Axis& axis = {"n"}) {
  return reloaded(Graph::trace(function, {{"x", {axis, 3}, f64}}));
}

void expect_right(const Function& function, std::vector<std::int64_t> lengths = {1, 2, 3, 16, 17, 100, 5000},
                  const Axis& axis = {"n"}, Caller caller = {}) {
  const Graph graph = over_rows(function, axis);
  for (const std::int64_t length : lengths)
    expect_close(graph(rows(length)), function(rows(length)), 1e-13, caller);
}

TEST(Axes, CountsFollowTheLength) {
  expect_right([](const Tensor& x) { return mean(x); });
  expect_right([](const Tensor& x) { return mean(cast(round(8 * x), f32), 0); });
  expect_right([](const Tensor& x) { return var(x, {}, {}, 1); });
  expect_right([](const Tensor& x) { return argmax(x, 0); });
  expect_right([](const Tensor& x) { return x / axis_length(x, 0); });
  EXPECT_EQ(over_rows([](const Tensor& x) { return mean(x, 0); })(ones({7, 3}, f64))[0].item<double>(), 1);
}

TEST(Axes, ShapesFollowTheLength) {
  expect_right([](const Tensor& x) { return flatten(x); });
  expect_right([](const Tensor& x) { return reshape(x, {3, -1}); });
  expect_right([](const Tensor& x) { return flip(x, 0) + x[-1] + x[0]; });
  expect_right([](const Tensor& x) { return x[slice(1)] - x[slice(0, -1)]; }, {2, 3, 50});
  expect_right([](const Tensor& x) { return mean(x[slice({}, {}, 7)]); },
               {1, 6, 7, 8, 13, 14, 15, 99, 700, 701});
  expect_right([](const Tensor& x) { return mean(concat({x, x[slice({}, {}, 2)], x})); });
  expect_right([](const Tensor& x) { return mean(tril(matmul(x, transpose(x)))); }, {1, 2, 3, 40});
  expect_right([](const Tensor& x) { return cumsum(ones_like(x), 0) * sort(x, 0); });
  expect_right(
      [](const Tensor& x) { return grad([](const Tensor& y) { return mean(square(y - mean(y, 0))); })(x); });
}

TEST(Axes, ScanTakesEachRow) {
  expect_right([](const Tensor& x) {
    return scan(
               [](const Tensor& total, const Tensor& row) {
                 return std::pair{total + row, total * row};
               },
               zeros({3}, f64), x)
        .second;
  });
  expect_right([](const Tensor& x) { return checkpoint([](const Tensor& y) { return mean(y); })(x); });
  expect_right([](const Tensor& x) { return vmap([](const Tensor& row) { return mean(row) * row; })(x); });
}

TEST(Axes, ACustomRuleFollowsTheLength) {
  const auto spread =
      custom_vjp([](const Tensor& x) { return x; },
                 [](const Tensor&, const Tensor&, const Tensor& dy) { return zeros_like(dy) + mean(dy); });
  const Graph graph = over_rows(spread);
  const Tensor weights = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 9.0}});
  expect_close(grad([&](const Tensor& x) { return sum(graph(x) * weights); })(rows(2)), full({2, 3}, 4, f64));
}

TEST(Axes, ReadingTheLengthIsAnError) {
  const Function readers[] = {
      [](const Tensor& x) { return x / x.size(0); },
      [](const Tensor& x) { return x / x.size(); },
      [](const Tensor& x) { return x / x.spec().shape[0]; },
      [](const Tensor& x) { return x.shape()[0] == 77 ? -x : x; },
      [](const Tensor& x) { return flatten(x).size(0) % 1000 == 0 ? -x : x; },
      [](const Tensor& x) {
        return grad([](const Tensor& y) { return y.size(0) == 77 ? sum(y) : amax(y); })(x);
      },
      [](const Tensor& x) {
        const CallScope scope("my_layer", {});
        return x.size(0) == 77 ? -x : x;
      }};
  for (const Function& reader : readers) {
    WG_EXPECT_ERROR(over_rows(reader), trace, "reads the length of the variable axis \"n\"");
    WG_EXPECT_ERROR(over_rows(reader), trace, "axes_test.cc:");
  }
  WG_EXPECT_ERROR(
      over_rows([](const Tensor& x) { return x / shapes([](const Tensor& y) { return y; }, x)[0].shape[0]; }),
      trace, "reads the length");
  WG_EXPECT_ERROR(over_rows([](const Tensor& x) { return data::batches(x, 1).size() == 77 ? -x : x; }), trace,
                  "reads the length");
  expect_right([](const Tensor& x) { return x / x.size(1) + x[0].size(); });
  WG_EXPECT_ERROR(over_rows([](const Tensor& x) { return x * axis_length(x, 0).item<double>(); }), trace,
                  "not known");
}

// A compiler cache or a prefix map can put a user's files where the library's were compiled.
TEST(Axes, AUsersFileWithTheNameOfAnOperationsMayNotReadTheLength) {
  const std::string own = __FILE__, folder = own.substr(0, own.rfind("tests")) + "src/";
  for (const std::string& namesake : {folder + "nn/attention.cc", folder + "tensor/reduce.cc"}) {
    const auto reader = [&](const Tensor& x) {
      const CallScope scope("my_layer", {});
      return x.size(0, Caller({}, namesake.c_str(), 1)) == 77 ? -x : x;
    };
    WG_EXPECT_ERROR(over_rows(reader), trace, "reads the length");
  }
}

TEST(Axes, ABoundedLengthCanBeRead) {
  for (const std::int64_t most : {4, 20, 300}) {
    const Axis axis{"n", most};
    const std::vector<std::int64_t> lengths{1, 2, 3, most - 1, most};
    expect_right([](const Tensor& x) { return x + unsqueeze(arange(x.size(0), f64), 1); }, lengths, axis);
    expect_right([](const Tensor& x) { return x * Rng(1).normal(x.shape(), f64); }, lengths, axis);
    expect_right([](const Tensor& x) { return x * (1 / std::sqrt(x.size(0))) + 0.3 / x.size(0); }, lengths,
                 axis);
    expect_right(
        [=](const Tensor& x) {
          return x + ones({most, 3}, f64)[slice(0, x.size(0))];
        },
        lengths, axis);
    WG_EXPECT_ERROR(over_rows([](const Tensor& x) { return x; }, axis)(rows(most + 1)), shape,
                    "at most " + std::to_string(most));
  }
}

TEST(Axes, ABranchOrALoopOnABoundedLengthIsAnError) {
  const Function branches[] = {[](const Tensor& x) { return x.size(0) == 77 ? -x : x; },
                               [](const Tensor& x) { return x.size(0) > 1 ? x : -x; },
                               [](const Tensor& x) { return x * (x.size(0) == 33 ? 2 : 3); },
                               [](const Tensor& x) { return x * std::min<std::int64_t>(x.size(0), 9); },
                               [](const Tensor& x) { return x * std::log(x.size(0)); },
                               [](const Tensor& x) { return tensor(std::vector<double>(x.size(0), 1)); },
                               [](const Tensor& x) {
                                 Tensor total = 0;
                                 for (std::int64_t row = 0; row < x.size(0); ++row) total = total + x[row];
                                 return total;
                               }};
  for (const Function& branch : branches) {
    for (const std::int64_t most : {80, 200})
      error_of(ErrorKind::trace, [&] { over_rows(branch, {"n", most}); });
  }
}

TEST(Axes, AThresholdInTheLibraryNarrowsTheAxis) {
  const auto bounds = [](const Function& function) {
    const Axis axis = over_rows(function).axes().at(0);
    return std::pair(axis.least, axis.most.value_or(-1));
  };
  EXPECT_EQ(bounds([](const Tensor& x) { return x[slice(0, 100)]; }).first, 100);
  EXPECT_EQ(bounds([](const Tensor& x) { return x[slice(0, 9000)]; }).second, 9000);
  EXPECT_EQ(bounds([](const Tensor& x) { return var(x, 0, {}, 40); }).first, 40);
  EXPECT_EQ(bounds([](const Tensor& x) { return top_k(x, 7, 0).values; }).first, 7);
  WG_EXPECT_ERROR(over_rows([](const Tensor& x) { return x[slice(-100, 200)]; })(rows(150)), shape,
                  "at least 300");
  WG_EXPECT_ERROR(over_rows([](const Tensor& x) { return x; })(rows(0)), shape, "at least 1");
  expect_right([](const Tensor& x) { return sum(x, 0); }, {0, 1}, {.name = "n", .least = 0});
}

TEST(Axes, AThresholdBetweenTwoAxesNarrowsThem) {
  const Graph graph =
      Graph::trace([](const Tensor& x) { return diagonal(x); }, {{"x", {Axis{"n", 300}, "m"}, f64}});
  EXPECT_EQ(graph.axes().at(1).least, 300);
  for (const Tensor& x : {rows(300, 300), rows(2, 300), rows(5, 999)}) expect_close(graph(x), diagonal(x));
}

TEST(Axes, AdaptivePoolingTakesImagesWhetherOrNotTheyDivide) {
  for (const std::int64_t size : {2, 3, 7}) {
    const auto pool = [=](const Tensor& x) { return adaptive_avg_pool2d(x, size); };
    const Graph graph = reloaded(Graph::trace(pool, {{"x", {1, 2, "height", "width"}, f64}}));
    for (const Shape& shape : {Shape{1, 2, 1, 1}, {1, 2, 42, 42}, {1, 2, 11, 14}, {1, 2, 6, 25}}) {
      const Tensor images = Rng(0).normal(shape, f64);
      expect_close(graph(images), pool(images), 1e-13);
    }
    const std::string with_fixed_sides = description_of(Graph::trace(pool, {{"x", {"batch", 2, 42, 42}}}));
    EXPECT_THAT(with_fixed_sides, ::testing::HasSubstr("core.window_gather"));
  }
}

TEST(Axes, LengthOneDoesNotBroadcast) {
  const auto add = [](const Tensor& a, const Tensor& b) { return a + b; };
  const Graph graph = Graph::trace(add, {{"a", {"n", 3}, f64}, {"b", {"n", 3}, f64}});
  WG_EXPECT_ERROR(graph(rows(4), rows(1)), shape, "has length 1 in \"b\", but 4");
  WG_EXPECT_ERROR(Graph::trace(add, {{"a", {"n"}}, {"b", {"m"}}}), shape, "cannot broadcast");
  WG_EXPECT_ERROR(Graph::trace(add, {{"a", {Axis{"n", 9}}}, {"b", {Axis{"m", 9}}}}), shape,
                  "cannot broadcast");
  WG_EXPECT_ERROR(over_rows([](const Tensor& x) { return squeeze(x, 0); }), shape, "does not have length 1");
}

struct Noisy {
  nn::BatchNorm norm;
  nn::Dropout dropout;
  WG_FIELDS(norm, dropout)
  Tensor operator()(const Tensor& x) { return dropout(norm(x)); }
};

TEST(Axes, BatchNormAndDropoutAdvanceAsTheModelDoes) {
  Rng rng(0);
  for (const Axis& axis : {Axis{"n"}, Axis{"n", 100}}) {
    Noisy model{{3, {.dtype = f64}}, {0.5, rng}};
    Graph graph = reloaded(Graph::trace(model, {{"x", {axis, 3}, f64}}));
    for (const std::int64_t length : {2, 15, 16, 17, 33, 100, 3})
      expect_close(graph(rows(length)), model(rows(length)));
    for (const auto& [name, tensor] : nn::named_tensors(model)) expect_close(graph.value(name), tensor);
    WG_EXPECT_ERROR(graph(rows(1)), shape, "in training the graph holds only for at least 2");
    nn::eval(model);
    nn::eval(graph);
    expect_close(std::as_const(graph)(rows(1)), model(rows(1)));
  }
}

TEST(Axes, TwoBoundedLengthsCanBeRead) {
  const auto function = [](const Tensor& x) {
    return x + reshape(arange(x.size(), f64), x.shape()) / x.size(1);
  };
  for (const std::int64_t most : {12, 140}) {
    const Graph graph = reloaded(Graph::trace(function, {{"x", {Axis{"n", 12}, Axis{"m", most}}, f64}}));
    for (const Tensor& x : {rows(1, 1), rows(12, 5), rows(3, most)}) expect_close(graph(x), function(x));
  }
  const auto branch = [](const Tensor& x) { return x.size(0) == 3 && x.size(1) == 5 ? -x : x; };
  WG_EXPECT_ERROR(Graph::trace(branch, {{"x", {Axis{"n", 12}, Axis{"m", 12}}}}), trace, "n = 3");
}

TEST(Axes, ImagesOfAnySize) {
  Rng rng(0);
  const nn::ConvLayerOptions<Size2d> halving{.stride = 2, .padding = 1};
  nn::Sequential model{nn::Conv2d(1, 2, 3, rng, halving), nn::BatchNorm(2),
                       [](const Tensor& x) { return max_pool2d(x, 2); }, nn::Conv2d(2, 2, 3, rng, halving),
                       [](const Tensor& x) { return global_avg_pool(x); }};
  Graph graph = reloaded(Graph::trace(model, {{"x", {"batch", 1, "height", "width"}}}));
  for (const Shape& shape : {Shape{1, 1, 3, 4}, {2, 1, 8, 9}, {17, 1, 31, 14}, {3, 1, 13, 50}}) {
    const Tensor images = rng.normal(shape);
    expect_close(graph(images), model(images), 1e-5);
  }
}

TEST(Axes, SequencesOfAnyLength) {
  Rng rng(0);
  std::tuple model{nn::Embedding(5, 4, rng),
                   nn::MultiheadAttention(4, 2, rng, {.dropout = 0.1, .batch_first = true}), nn::LayerNorm(4),
                   nn::GRU(4, 5, rng, {.batch_first = true})};
  const auto loss = [](auto& layers, const Tensor& tokens) {
    auto& [embed, attend, norm, gru] = layers;
    return cross_entropy(gru(norm(attend(embed(tokens), {.is_causal = true}))).first, tokens);
  };
  Graph graph = reloaded(Graph::trace(loss, model, {{"tokens", {"batch", "time"}, i64}}));
  for (const Shape& shape : {Shape{1, 1}, {1, 5}, {4, 1}, {3, 7}}) {
    const Tensor tokens = rng.integers(shape, 5);
    expect_close(graph(tokens), loss(model, tokens), 1e-6);
  }
}

}  // namespace
}  // namespace wengert::testing
