#include <sched.h>

#include <numeric>

#include "compiler/options.h"
#include "training/support.h"

namespace wengert::testing {
namespace {

namespace dist = distributed;
using ::testing::HasSubstr;

void expect_same_on_all_ranks(const auto& tree) {
  for (const auto& [name, copies] : dist::all_gather(nn::named_tensors(tree)))
    EXPECT_TRUE(all(copies == copies[0]).template item<bool>()) << name;
}

void expect_close_trees(const auto& actual, const auto& expected, double tolerance) {
  const NamedTensors wanted = nn::named_tensors(expected);
  for (const auto& [name, tensor] : nn::named_tensors(actual)) {
    SCOPED_TRACE(name);
    expect_close(tensor, wanted.at(name), tolerance);
  }
}

/// Its hidden layers fill a bucket each.
struct ConvNet {
  nn::Conv2d conv;
  nn::BatchNorm norm;
  nn::Linear widen, hidden, head;
  WG_FIELDS(conv, norm, widen, hidden, head)

  Tensor operator()(const Tensor& x) {
    return head(tanh(hidden(tanh(widen(flatten(tanh(norm(conv(x))), 1))))));
  }
};

using Samples = std::pair<Tensor, Tensor>;

ConvNet conv_net(int seed) {
  Rng rng(seed);
  const ConvNet net{{2, 10, 3, rng}, {10}, {360, 370, rng}, {370, 360, rng}, {360, 3, rng}};
  return tree::map([](const Tensor& x) { return is_floating(x.dtype()) ? cast(x, f64) : x; }, net);
}

struct Job {
  explicit Job(int seed) : net(conv_net(seed)), sgd(net, {.lr = 0.05, .momentum = 0.9}), position(seed) {}

  ConvNet net;
  optim::Sgd sgd;
  data::Position position;
  Tensor losses = zeros({0}, f64);
  WG_FIELDS(net, sgd, position, losses)
};

constexpr auto take_step = [](ConvNet& net, optim::Sgd& sgd, const Samples& batch) {
  const auto loss_of = [&](ConvNet& n) {
    return cross_entropy(n(batch.first), batch.second) + 0.1 * sum(square(n.head.weight));
  };
  auto [loss, gradients] = dist::value_and_grad(loss_of, batch.second.size())(net);
  optim::clip_grad_norm(gradients, 1.0);
  sgd.update(net, gradients);
  return loss;
};

/// In batches of 7, 7 and 1, so that shares are unequal, and at last empty. The images are far from zero.
void train_until(Job& run, std::int64_t steps, const auto& step) {
  const Samples samples{Rng(5).normal({15, 2, 8, 8}, f64) + 100, Rng(6).integers({15}, 3)};
  while (run.losses.size() < steps) {
    for (const Samples& batch :
         run.position.rest_of(data::batches(samples, 7, run.position.rng()).sharded())) {
      run.losses = concat({run.losses, unsqueeze(step(run.net, run.sgd, batch), 0)});
      if (run.losses.size() == steps) return;
    }
  }
}

const Job& seven_steps_alone() {
  static const Job alone = [] {
    const dist::Alone scope;
    Job run(0);
    train_until(run, 7, take_step);
    return run;
  }();
  return alone;
}

void expect_training_of_one_process(const auto& step) {
  Job run(dist::rank());
  dist::replicate(run);
  train_until(run, 7, step);
  expect_close_trees(run, seven_steps_alone(), 1e-10);
  expect_same_on_all_ranks(run);
}

TEST(DataParallel, EqualsOneProcessEagerly) { expect_training_of_one_process(take_step); }

TEST(DataParallel, EqualsOneProcessCompiled) { expect_training_of_one_process(compile(take_step)); }

TEST(DataParallel, EqualsOneProcessWhenTheRanksPlanDifferently) {
  const CompilerOptions usual = compiler_options();
  compiler_options().forced_tile_rows = dist::rank() == 0 ? 1 : 0;
  compiler_options().overlap = dist::rank() != 1;
  expect_training_of_one_process(compile(take_step));
  compiler_options() = usual;
}

constexpr auto linear_loss = [](const nn::Linear& layer, const Samples& batch) {
  return cross_entropy(layer(batch.first), batch.second) + sum(square(layer.weight));
};

struct Regression {
  Rng rng{0};
  nn::Linear layer{3, 2, rng};
  Samples samples{rng.normal({15, 3}), rng.integers({15}, 2)};
};

TEST(DataParallel, GoesOnWhenOnlyOneRankCompilesAgain) {
  const auto [rng, layer, samples] = Regression();
  const auto step = compile([](const nn::Linear& l, const Samples& batch) {
    return dist::value_and_grad(linear_loss, batch.second.size())(l, batch);
  });
  for (const Samples& batch : data::batches(samples, 8))
    expect_close_trees(step(layer, dist::shard(batch)), value_and_grad(linear_loss)(layer, batch), 1e-6);
}

TEST(DataParallel, AccumulatesTheGradientsOfAllRanks) {
  const auto [rng, layer, samples] = Regression();
  optim::GradientAccumulator of_own(layer), of_all(layer);
  for (const Samples& batch : data::batches(samples, 7).sharded()) {
    const std::int64_t count = batch.second.size();
    of_own.add(grad(linear_loss)(layer, batch), count);
    of_all.add(dist::value_and_grad(linear_loss, count)(layer, batch).second, count);
  }
  for (auto* accumulator : {&of_own, &of_all})
    expect_close_trees(accumulator->take(layer), grad(linear_loss)(layer, samples), 1e-6);
}

TEST(DataParallel, TakesABatchInWhichNothingCounts) {
  const auto penalty = [](const Tensor& weights) { return sum(square(weights)); };
  const auto [loss, gradient] = dist::value_and_grad(penalty, 0)(tensor({1.0, 2.0}));
  expect_close(loss, tensor(5.0));
  expect_close(gradient, tensor({2.0, 4.0}));
}

TEST(DataParallel, RefusesToAddUpDifferentRows) {
  if (dist::size() == 1) GTEST_SKIP();
  Rng rng(0);
  nn::SparseLinear layer(5, 2, rng);
  optim::Sgd sgd(layer);
  const nn::ActiveRows active(layer, tensor({{dist::rank()}}));
  WG_EXPECT_ERROR(optim::update_rows(sgd, layer, active, active), value, "each rank has rows of its own");
}

TEST(DataParallel, SendsGradientsDuringTheBackwardPass) {
  if (dist::size() == 1) GTEST_SKIP();
  Job run(0);
  const auto step = compile(take_step);
  train_until(run, 1, step);
  const std::string plan = step.plan();
  const std::size_t first = plan.find("start)"), second = plan.find("start)", first + 1);
  ASSERT_NE(second, std::string::npos) << plan;
  EXPECT_LT(plan.find("matmul", first), second) << plan;
  EXPECT_LT(plan.find("whole)", second), plan.find("finish)")) << "Batch norm comes later.\n" << plan;
  EXPECT_LT(plan.find("conv(weight", second), plan.find("finish)")) << plan;
}

TEST(DataParallel, KeepsTheForwardAndBackwardPassesInOneTile) {
  const auto step = compile([](const nn::Linear& layer, const Tensor& x) {
    return dist::value_and_grad([&](const nn::Linear& l) { return mean(square(tanh(l(x)))); },
                                x.size(0))(layer);
  });
  Rng rng(0);
  const nn::Linear layer(32, 32, rng);
  const Tensor x = rng.normal({16'384, 32});
  step(layer, x);
  const std::string plan = step.plan();
  EXPECT_THAT(plan, HasSubstr("tiles("));
  EXPECT_EQ(plan.find("tiles("), plan.rfind("tiles(")) << plan;
  EXPECT_THAT(step.profile(layer, x), HasSubstr("us a call"));
}

TEST(DataParallel, ResumesOnAnotherNumberOfRanks) {
  const Folder folder;  // Each rank has its own, as on machines that share no files.
  const CheckpointOptions options{.path = folder / "run.safetensors", .resume = true, .any_shape = "losses"};
  const auto resume_until = [&](std::int64_t steps) {
    Job run(0);
    Checkpointer checkpoints(options);
    EXPECT_EQ(checkpoints.restore(run), steps > 2);
    const std::int64_t done = run.losses.size();
    EXPECT_EQ(checkpoints.steps(), done);
    train_until(run, steps, take_step);
    for (std::int64_t step = done; step < steps; ++step) checkpoints.count_step(run);
    checkpoints.save(run);
    return run;
  };
  resume_until(2);
  if (dist::rank() == 0) {
    const dist::Alone alone;
    resume_until(4);
  }
  const Job run = resume_until(7);
  expect_close_trees(run, seven_steps_alone(), 1e-10);
  expect_same_on_all_ranks(run);
  EXPECT_EQ(folder.listing().size(), dist::rank() == 0 ? 1 : 0);
}

TEST(Shards, HoldEachSampleOnceInAnEpoch) {
  for (const std::int64_t count : {1, 2, 10, 13}) {
    Tensor seen = zeros({count}, i64);
    std::int64_t batch_count = 0;
    // The ranks' generators differ, as they would after a user's slip.
    for (const Tensor& batch : data::batches(arange(count), 4, Rng(dist::rank())).sharded()) {
      seen = scatter_add(seen, batch, ones_like(batch), 0);
      const Tensor sizes = dist::all_gather(Tensor(batch.size()));
      EXPECT_LE((amax(sizes) - amin(sizes)).item<int>(), 1);
      ++batch_count;
    }
    EXPECT_EQ(batch_count, (count + 3) / 4);
    expect_close(dist::all_reduce(seen), ones({count}));
    expect_close(dist::all_reduce(sum(one_hot(dist::shard(arange(count)), count), 0)), ones({count}));
  }
  if (dist::size() == 1) return;
  WG_EXPECT_ERROR(data::batches(arange(10 + dist::rank()), 4).sharded(), value,
                  "rank 0 has 10 samples in batches of 4, but rank 1 has 11 in batches of 4");
}

TEST(Ranks, DrawTheirOwnDropoutMasksFromOneState) {
  Rng rng(0);
  nn::Dropout dropout(0.5, rng);
  const auto drop = [](nn::Dropout& layer, const Tensor& x) { return layer(x)[slice(0, 2000)]; };
  const Tensor x = ones({2000 + dist::rank()});
  const Tensor masks =
      reshape(dist::all_gather(stack({drop(dropout, x), compile(drop)(dropout, x)})), {-1, 2000});
  // Independent masks of 0 and 2 have products that average 1, with a deviation of 0.04.
  const std::int64_t count = masks.size(0);
  expect_close(matmul(masks, transpose(masks)) / 2000 - eye(count), ones({count, count}), 0.1);
  expect_same_on_all_ranks(dropout);
}

TEST(Ranks, ShareTheStatisticsOfAGraphsBatchNormUnlessAlone) {
  wg::Graph graph;
  graph.input({"x", {2, 1}});
  graph.set_outputs(
      {graph.add("y", "batch_norm",
                 {"x", graph.parameter("weight", ones({1})), graph.parameter("bias", zeros({1})),
                  graph.state("mean", zeros({1})), graph.state("variance", ones({1}))},
                 {{"momentum", 1.0}})});
  const int rank = dist::rank();
  const auto mean_after_call = [&] {
    graph(full({2, 1}, 2.0 * rank));
    return graph.value("mean", {}).item<double>();
  };
  {
    const dist::Alone alone;
    EXPECT_NEAR(mean_after_call(), 2 * rank, 1e-6);
  }
  EXPECT_NEAR(mean_after_call(), dist::size() - 1, 1e-6);
}

TEST(Ranks, RefuseToTrainATracedGraphsStateUnlessAlone) {
  if (dist::size() == 1) GTEST_SKIP();
  const Tensor x = tensor({1.0F, 3.0F}, {2, 1});
  std::optional<dist::Alone> alone(std::in_place);
  wg::Graph graph = wg::Graph::trace(nn::BatchNorm(1), {{"x", {2, 1}}});
  expect_close(graph(x), x - 2, 1e-4);
  alone.reset();
  WG_EXPECT_ERROR(graph(x), value, "cannot share its state");
  const std::string total = graph.add("total", "sum", {graph.outputs()[0]});
  WG_EXPECT_ERROR(graph.gradients(total, {"x"}, {{"x", x}}), value, "cannot share its state");
  nn::eval(graph);
  expect_close(graph(x), (x - 0.2) / std::sqrt(1.1), 1e-4);
}

TEST(Ranks, AugmentApartAndLeaveTheirGeneratorAlike) {
  Rng rng(0);
  const Tensor images = broadcast_to(arange(3, f32), {64 + dist::rank(), 1, 3, 3});
  for (const Tensor& changed : {data::random_flip(images, rng), data::random_crop(images, 2, rng)}) {
    const Tensor of_each = dist::all_gather(changed[slice(0, 64)]);
    EXPECT_EQ(all(of_each == of_each[0]).item<bool>(), dist::size() == 1);
  }
  expect_same_on_all_ranks(rng);
}

TEST(Ranks, AverageAModelButNotItsGenerator) {
  Rng rng(1);
  const std::pair model{tensor(2.0 * dist::rank()), nn::Dropout(0.5, rng)};
  const auto averaged = dist::average(model);
  expect_close(averaged.first, tensor(dist::size() - 1.0));
  expect_same_bits(nn::named_tensors(averaged.second), nn::named_tensors(model.second));
}

Tensor doubled(const Tensor& x) { return 2 * x; }
Tensor tripled(const Tensor& x) { return 3 * x; }

TEST(Ranks, SayHowTheirModelsDiffer) {
  if (dist::size() == 1) GTEST_SKIP();
  const bool is_last = dist::rank() == dist::size() - 1;
  const std::string last = "rank " + std::to_string(dist::size() - 1);
  const auto refusal = [&](auto change) {
    ConvNet net = conv_net(0);
    if (is_last) change(net);
    return error_of(ErrorKind::value, [&] { dist::replicate(net); });
  };
  EXPECT_THAT(refusal([](ConvNet& net) { net.head.bias = zeros({4}); }),
              HasSubstr("head.bias is f64[3] on rank 0, but f32[4] on " + last));
  EXPECT_THAT(refusal([](ConvNet& net) { net.conv.bias = {}; }),
              HasSubstr("conv.bias is f64[10] on rank 0, but absent on " + last));
  EXPECT_THAT(refusal([](ConvNet& net) { nn::freeze(net.hidden); }),
              HasSubstr("but frozen f64[360] on " + last));
  EXPECT_THAT(refusal([](ConvNet& net) { net.norm.eps = 0.1; }),
              HasSubstr("norm.eps has one value on rank 0, and another on " + last));

  std::pair same{ones({2}) * dist::rank(), &doubled}, other{ones({2}), is_last ? &tripled : &doubled};
  dist::replicate(same);
  expect_close(same.first, zeros({2}));
  WG_EXPECT_ERROR(dist::replicate(other), value, "1 has one value on rank 0");
}

TEST(Ranks, ShareTheCoresOfTheirHost) {
  cpu_set_t cpus{};
  ASSERT_EQ(sched_getaffinity(0, sizeof cpus, &cpus), 0);
  EXPECT_LE(thread_count(), std::max(CPU_COUNT(&cpus) / dist::size(), 1));
}

}  // namespace
}  // namespace wengert::testing
