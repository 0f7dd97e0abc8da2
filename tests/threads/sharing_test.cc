// Many threads on one object. The preset `threads` runs these under ThreadSanitizer.

#include <barrier>
#include <future>
#include <latch>
#include <thread>

#include "base/process_lock.h"
#include "training/support.h"
#include "wengert/bridge/calls.h"
#include "wengert/scalar.h"

namespace wengert::testing {
namespace {

constexpr int callers = 4;

// Each has a thread count of its own. They start at once, so as to meet where a cache is first filled.
void together(int rounds, FunctionRef<void(int)> work) {
  std::barrier start(callers);
  std::vector<std::jthread> threads;
  threads.reserve(callers);
  for (int caller = 0; caller < callers; ++caller) {
    threads.emplace_back([&, caller] {
      const ThreadCountScope count(1 + caller % 3);
      start.arrive_and_wait();
      for (int round = 0; round < rounds; ++round) work(round * callers + caller);
    });
  }
}

// Each output is the sum of the inputs, plus one.
nn::Linear summing_layer(int width) {
  Rng rng(0);
  return tree::map([](const Tensor& x) { return ones_like(x); }, nn::Linear(width, width, rng));
}

void expect_all(const Tensor& x, double expected) {
  EXPECT_EQ(x.to_vector<double>(), std::vector(x.size(), expected));
}

TEST(Shared, ModelServesEveryBatchSizeEagerlyAndCompiled) {
  const nn::Linear net = summing_layer(128);
  const auto infer = compile([](const nn::Linear& model, const Tensor& x) { return relu(model(x)); });
  together(9, [&](int job) {
    const int batch = std::array{1, 2, 7, 64, 300}[job % 5];
    const Tensor x = full({batch, 128}, job, f32);
    std::vector<float> out(x.size());
    if (job % 2 == 0) infer.prepare(net, x.spec());
    infer.into(out, net, x);
    for (const Tensor& y : {net(x), infer(net, x), tensor(out)}) expect_all(y, 128 * job + 1);
    EXPECT_NE(infer.plan(), "");
    if (job % 7 == 0) release_memory();
  });
}

TEST(Shared, ModelIsTrainedInCopiesAndUsedBesideStateOfEachThread) {
  const nn::Linear net = summing_layer(8);
  const auto step = compile([](nn::Linear& own, const nn::Linear& shared, const Tensor& x) {
    own.bias -= grad([&](const nn::Linear& model) { return sum(model(shared(x))); })(own).bias;
  });
  together(3, [&](int job) {
    nn::Linear copy = net;
    for (int call = 0; call < 3; ++call) step(copy, net, ones({job + 1, 8}));
    expect_all(copy.bias, 1 - 3 * (job + 1));
  });
  expect_all(net.bias, 1);
}

TEST(Shared, PlansAreDroppedWhileOthersRun) {
  const auto shift = compile([](const Tensor& x, int amount) { return x + amount; });
  together(100, [&](int job) {
    for (const int amount : {job, -1, job / 2}) EXPECT_EQ(shift(tensor(1), amount).item<int>(), 1 + amount);
  });
  EXPECT_GE(shift.compile_count(), 400);
}

TEST(Shared, APlanOutlivesItsPlaceInTheCacheWhileItRuns) {
  std::latch running(1), flushed(1);
  const Operation pause(
      "pause", [](const std::vector<Spec>& specs) { return specs; },
      [&](const Buffers& buffers) {
        running.count_down();
        flushed.wait();
        buffers.output<double>(0)[0] = 5;
      });
  const auto f =
      compile(constant([&](const Tensor& x, int amount) { return amount < 0 ? 2 * pause(x) : x + amount; }));
  auto slow = std::async(std::launch::async, [&] { return f(tensor(1.0), -1).item<double>(); });
  running.wait();
  for (int amount = 0; amount < 300; ++amount) f(tensor(1.0), amount);
  flushed.count_down();
  EXPECT_EQ(slow.get(), 10);
}

TEST(Shared, NobodyWaitsForAThreadThatIsCompiling) {
  std::latch tracing(1), others_done(1);
  const auto f = compile(constant([&](const Tensor& x) {
    if (x.size() == 1) {
      tracing.count_down();
      others_done.wait();
    }
    return 2 * x;
  }));
  const std::jthread slow([&] { expect_all(f(ones({1})), 2); });
  tracing.wait();
  together(3, [&](int job) { expect_all(f(ones({2 + job % 3})), 2); });
  others_done.count_down();
}

TEST(Shared, WarmCallsTakeNoLock) {
  const nn::Linear net = summing_layer(128);
  const auto infer = compile([](const nn::Linear& model, const Tensor& x) { return model(model(x)); });
  const Tensor x = ones({300, 128});
  const auto [y, pullback] = vjp(net, x);
  const Graph graph = Graph::trace(net, {{"x", {"batch", 128}}});
  std::latch warm(1), locked(1);
  std::promise<void> done;
  const std::future<void> finished = done.get_future();
  const std::jthread caller([&, &pull = pullback] {
    std::vector<float> out(x.size());
    const auto calls = [&] { infer.into(out, net, infer(net, x) + net(x) + pull(x) + graph(x)); };
    for (int call = 0; call < 3; ++call) calls();
    warm.count_down();
    locked.wait();
    calls();
    done.set_value();
  });
  warm.wait();
  // The thread's exit does take the lock, so it is joined only afterwards.
  const ProcessLock lock;
  locked.count_down();
  EXPECT_EQ(finished.wait_for(std::chrono::seconds(60)), std::future_status::ready);
}

TEST(Shared, PullbackGoesThroughEveryKindOfStep) {
  const auto simulate = [](const auto& v) { return v[0] * v[1]; };
  const auto cubed = custom_vjp([](Tensor x) { return x * x * x; },
                                [](Tensor x, Tensor, Tensor dy) { return 3 * x * x * dy; });
  const auto f = [&](const Tensor& x) {
    const auto multiply = [](const Tensor& product, const Tensor& each) {
      return std::pair{product * each, each};
    };
    return scan(multiply, tensor(1.0), x).first + sum(checkpoint(cubed)(x)) + call_scalar(simulate, x) +
           sum(map([](auto u) { return u > 2.5 ? u * u : u; }, x));
  };
  const auto pullback = vjp(f, tensor({2.0, 3.0})).second;
  together(3, [&](int job) {
    expect_close(pullback(tensor(1.0 * job)), job * tensor({3 + 12 + 3 + 1.0, 2 + 27 + 2 + 6.0}));
  });
}

TEST(Shared, TransformsAndOperationsAreMadeOnEveryThread) {
  together(2, [&](int job) {
    const FiniteCheck checking(job % 2 == 0);
    const Operation negate(
        "negate " + std::to_string(job), [](const std::vector<Spec>& specs) { return specs; },
        [](const Buffers& buffers) { buffers.output<double>(0)[0] = -buffers.input<double>(0)[0]; });
    register_operation(negate);
    const auto second = compile(vmap(hessian([](const Tensor& x) { return x * x * x; })));
    expect_all(vmap(negate)(second(full({3}, job, f64))), -6 * job);
    expect_close(svd(2 * eye(3, f64)).s, full({3}, 2, f64));
  });
}

TEST(Shared, GraphIsCalledCopiedAndDifferentiated) {
  const Graph graph = Graph::trace(summing_layer(8), {{"x", {"batch", 8}}});
  const auto infer = compile([](const Graph& model, const Tensor& x) { return model(x); });
  together(20, [&](int job) {
    const Tensor x = ones({1 + job, 8});
    expect_all(graph(x), 9);
    if (job % 5 != 0) return;
    expect_all(infer(graph, x), 9);
    expect_all(grad([&](const Tensor& at) { return sum(graph(at)); })(x), 8);
    Graph copy = graph;
    copy.set("bias", zeros({8}));
    expect_all(copy(x), 8);
  });
}

TEST(Shared, ScalarRecordingIsReplayedBesideTapesOfEachThread) {
  const auto f = [](const auto& x) { return x[0] * x[0] * x[1]; };
  const auto recording = scalar::record(f, std::vector{1.0, 1.0});
  together(20, [&](int job) {
    const std::vector<double> x{1.0 * job, 3}, expected{6.0 * job, 1.0 * job * job};
    EXPECT_EQ(recording.gradient(x), expected);
    EXPECT_EQ(scalar::gradient(f, x), expected);
  });
}

TEST(Shared, DataFeedsALoaderOnEveryThread) {
  const Tensor samples = ones({40, 1000});
  together(2, [&](int job) {
    Rng rng(job);
    const auto scale = [&](const auto& batch) { return std::get<0>(batch) * job; };
    double total = 0;
    for (const Tensor& x : data::stream(data::batches(std::tuple{samples}, 20, rng)).map(scale).prefetch())
      total += sum(x).item<double>();
    EXPECT_EQ(total, 40'000 * job);
  });
}

TEST(Shared, FileIsSavedAndLoadedByEveryThread) {
  const Folder folder;
  const nn::Linear net = summing_layer(8);
  together(2, [&](int /*job*/) {
    save(folder / "net.safetensors", net);
    expect_all(load(folder / "net.safetensors").at("weight"), 1);
  });
}

}  // namespace
}  // namespace wengert::testing
