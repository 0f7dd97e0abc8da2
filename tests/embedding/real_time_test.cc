#include <thread>

#include "embedding/dynamics.h"
#include "embedding/host.h"
#include "support/tensors.h"

namespace wengert::testing {
namespace {

using bench::Dynamics;

// Runs `tick` a few times in a child, where it must neither allocate nor call the system.
Outcome run_strictly(FunctionRef<void()> tick) {
  return in_child([&] {
    forbid_system_calls();
    const std::int64_t before = allocation_count();
    for (int call = 0; call < 5; ++call) tick();
    return allocation_count() == before;
  });
}

// A new thread has no memory from other tests.
void on_a_new_thread(FunctionRef<void()> test) {
  std::jthread([&] {
    const ThreadCountScope alone(1);
    test();
  }).join();
}

struct Controller {
  explicit Controller(int count)
      : count(count),
        points(Rng(1).normal({count, 12}).to_vector<float>()),
        values(count * 8L),
        jacobians(count * 96L) {}

  void prepare() const { linearize.prepare(net, Spec{{count, 12}}); }
  void tick() {
    linearize.into(std::tie(values, jacobians), std::as_const(net), view(points.data(), {count, 12}));
  }

  int count;
  Dynamics net{Rng(0)};
  Compiled<decltype(&bench::linearize)> linearize{bench::linearize};
  std::vector<float> points, values, jacobians;
};

TEST(RealTime, TheChecksSeeWhatTheyForbid) {
  EXPECT_EQ(run_strictly([] { std::this_thread::yield(); }), Outcome::made_system_call);
  EXPECT_EQ(run_strictly([] { std::free(std::malloc(8)); }), Outcome::failed);
  EXPECT_EQ(run_strictly([] { const std::vector<int> list(2); }), Outcome::failed);
}

TEST(RealTime, JacobiansAreRight) {
  Controller controller(50);
  controller.tick();
  const Dynamics precise = tree::map([](const Tensor& x) { return cast(x, f64); }, controller.net);
  const Tensor points = cast(tensor(controller.points, {50, 1, 12}), f64), steps = 1e-6 * eye(12, f64);
  const Tensor slopes = (precise(points + steps) - precise(points - steps)) / 2e-6;
  expect_close(tensor(controller.jacobians, {50, 8, 12}), transpose(slopes, {0, 2, 1}), 1e-6);
  expect_close(tensor(controller.values, {50, 1, 8}), precise(points), 1e-6);
}

TEST(RealTime, EvenTheFirstPreparedCallNeedsNothingFromTheSystem) {
  for (const int count : {1, 50, 3000}) {
    Controller controller(count);
    on_a_new_thread([&] {
      controller.prepare();
      EXPECT_EQ(run_strictly([&] { controller.tick(); }), Outcome::passed) << count;
    });
  }
}

TEST(RealTime, HoldsWhateverElseIsCompiledOrFreed) {
  on_a_new_thread([] {
    Controller controller(3000), other(7);
    controller.prepare();
    other.tick();
    // More blocks than the thread's cache has room for, and of no use to the loop.
    for (const Tensor& tensor : std::vector(2, zeros({200, 8000}))) {
      std::vector<Tensor> rows(200);
      for (Tensor& row : rows) row = tensor[0] + 1;
    }
    controller.tick();
    EXPECT_EQ(run_strictly([&] { controller.tick(); }), Outcome::passed);
  });
}

TEST(RealTime, CoversStateControlFlowFactorizationsAndNumbers) {
  on_a_new_thread([] {
    const auto step = compile([](Tensor& weight, Rng& rng, const Tensor& xs, const Tensor& rate) {
      const auto loss = [&](const Tensor& w) {
        const auto cell = [&](const Tensor& h, const Tensor& x) {
          return std::pair{tanh(matmul(h, w) + x), sum(h)};
        };
        return sum(scan(cell, rng.normal({4}), xs).second);
      };
      weight -= rate * solve(eye(4) + matmul(weight, transpose(weight)), grad(loss)(weight));
      weight += rate * tanh(eigh(matmul(weight, transpose(weight))).values * det(weight));
      return std::vector{xs[slice({}, {}, -1)], weight};
    });
    Rng rng(0);
    Tensor weight = rng.normal({4, 4}), copy = zeros({4, 4});
    std::vector<float> xs(20, 0.5);
    const auto tick = [&] { step.into(std::tie(xs, copy), weight, rng, view(xs.data(), {5, 4}), 0.01); };
    for (int call = 0; call < 2; ++call) tick();
    EXPECT_EQ(run_strictly(tick), Outcome::passed);
  });
}

TEST(RealTime, APreparedPlainCallTakesItsResultsFromThePool) {
  on_a_new_thread([] {
    const Controller controller(3000);
    controller.prepare();
    std::pair<Tensor, Tensor> result;
    const auto tick = [&] {
      result = controller.linearize(controller.net, view(controller.points.data(), {3000, 12}));
    };
    EXPECT_EQ(run_strictly(tick), Outcome::passed);
  });
}

}  // namespace
}  // namespace wengert::testing
