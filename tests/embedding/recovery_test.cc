#include <thread>

#include "embedding/host.h"
#include "training/support.h"

namespace wengert::testing {
namespace {

// Returns how many blocks `work` leaves behind, on a thread whose caches end with it.
std::int64_t blocks_leaked_by(FunctionRef<void()> work) {
  release_memory();
  const std::int64_t before = live_blocks();
  std::jthread([&] {
    const ThreadCountScope alone(1);
    work();
  }).join();
  release_memory();
  return live_blocks() - before;
}

struct Trainee {
  nn::Linear first_hidden_layer;
  nn::BatchNorm norm;
  WG_FIELDS(first_hidden_layer, norm)
};

struct Training {
  Rng rng{0};
  Trainee net{{3, 2, rng}, nn::BatchNorm(2)};
  optim::Adam adam{net, {.lr = 0.1}};
  Tensor x = rng.normal({4, 3}), result = zeros({});
  WG_FIELDS(rng, net, adam, x, result)
};

Tensor loss_of(Trainee& net, const Tensor& x) {
  return cross_entropy(net.norm(net.first_hidden_layer(x)), tensor({0, 1, 1, 0}));
}

std::vector<double> numbers_in(const Training& training) {
  std::vector<double> numbers;
  for (const Tensor& leaf : tree::leaves(training))
    std::ranges::copy(leaf.to_vector<double>(), back_inserter(numbers));
  return numbers;
}

using Action = std::function<void(Training&)>;

// Lets the action that `make` returns run out of memory at one allocation after another: for a moment, and
// for good. It must then have changed nothing, work when it is called again, and leak nothing.
void expect_recovery(FunctionRef<Action()> make) {
  std::vector<double> before, after;
  std::int64_t requests = 0;
  for (int round = 0; round < 2; ++round) {  // The first makes what lasts as long as the process.
    blocks_leaked_by([&] {
      Training training;
      const Action action = make();
      before = numbers_in(training);
      release_memory();
      {
        const Shortage none(0, 0);
        action(training);
        requests = Shortage::requests();
      }
      after = numbers_in(training);
    });
  }
  ASSERT_NE(before, after);
  const std::int64_t stride = std::getenv("WENGERT_TEST_EVERY_ALLOCATION") != nullptr ? 1 : requests / 40 + 1;
  int failures = 0;
  for (std::int64_t first = 0; first < requests; first += stride) {
    // The library tries a second time for a tensor's memory.
    for (const std::int64_t count : {2, 1 << 30}) {
      const std::int64_t leaked = blocks_leaked_by([&] {
        Training training;
        const Action action = make();
        release_memory();
        try {
          const Shortage shortage(first, count);
          action(training);
        } catch (const std::exception& error) {
          ++failures;
          const auto* ours = dynamic_cast<const Error*>(&error);
          EXPECT_TRUE(ours ? ours->kind() == ErrorKind::memory
                           : !!dynamic_cast<const std::bad_alloc*>(&error))
              << error.what();
          EXPECT_EQ(numbers_in(training), before);
          action(training);
        }
        EXPECT_EQ(numbers_in(training), after);
      });
      ASSERT_FALSE(::testing::Test::HasFailure() || leaked != 0)
          << count << " failures from allocation " << first << " of " << requests << " leaked " << leaked;
    }
  }
  EXPECT_GT(failures, 0);
}

void expect_recovery_of(const Action& action) {
  expect_recovery([&] { return action; });
}

TEST(OutOfMemory, InEagerOperations) {
  expect_recovery_of([](Training& t) {
    Tensor y = softmax(matmul(t.x, transpose(t.x)), 1);
    y.set({0}, sum(svd(y).s));
    t.result = sum(conv2d(reshape(y, {1, 1, 4, 4}), ones({2, 1, 3, 3}))) + sum(zeros({1 << 21}));
  });
}

TEST(OutOfMemory, InAnAssignment) {
  expect_recovery_of([](Training& t) { t.x.set({slice(1, 3)}, 2.0); });
}

TEST(OutOfMemory, InAGradientThatChangesState) {
  expect_recovery_of([](Training& t) { t.result = value_and_grad(loss_of)(t.net, t.x).first; });
}

TEST(OutOfMemory, InAnOptimizer) {
  expect_recovery_of([](Training& t) { t.adam.update(t.net, Trainee(t.net)); });
}

TEST(OutOfMemory, InTracingCompilingAndRunningAStep) {
  expect_recovery([] {
    return [step = compile([](Training& t) {
              const auto [loss, gradients] = value_and_grad(loss_of)(t.net, t.x + t.rng.normal({4, 3}));
              t.adam.update(t.net, gradients);
              t.result = loss;
            })](Training& t) { step(t); };
  });
}

TEST(OutOfMemory, InControlFlowUnderPrepareAndInto) {
  expect_recovery([] {
    return
        [f = compile([](Tensor& xs) {
           const auto cell = [](const Tensor& h, const Tensor& x) { return std::pair{tanh(h + x), sum(h)}; };
           xs = grad([&](const Tensor& all) { return sum(scan(cell, all[0], all).second); })(xs);
           return sum(vmap(jacobian(wg::sin))(xs));
         })](Training& t) {
          f.prepare(t.x);
          f.into(t.result, t.x);
        };
  });
}

TEST(OutOfMemory, InAKernelThatFollowsAWrite) {
  expect_recovery([] {
    return [f = compile([](Tensor& x, Tensor& result) {
              x += 1;
              result = det(matmul(transpose(x), x));
            })](Training& t) { f(t.x, t.result); };
  });
}

TEST(OutOfMemory, InSavingAndLoading) {
  const Folder folder;
  for (const char* name : {"kept.safetensors", "kept.npz"}) {
    const std::string path = folder / name;
    const NamedTensors other{{"weight", ones({2, 3})}, {"bias", ones({2})}};
    expect_recovery_of([&](Training& t) {
      save(path, other);
      load(path, t.net.first_hidden_layer);
    });
  }
  EXPECT_THAT(folder.listing(), ::testing::ElementsAre("kept.npz", "kept.safetensors"));
}

TEST(OutOfMemory, InALoader) {
  expect_recovery_of([](Training& t) {
    Tensor total = 0.0F;
    for (const Tensor& batch : data::stream(std::vector(40, t.x)).prefetch(64).batch(32))
      total = total + sum(batch);
    t.result = total;
  });
}

using Function = std::function<Tensor(const Tensor&)>;

struct Tripped {};
std::atomic<int> calls_until_trip = -1;

void trip() {
  if (calls_until_trip-- == 0) throw Tripped();
}

// Each gives the same function back, by way of a transform.
const std::pair<const char*, Function (*)(Function)> detours[] = {
    {"vjp",
     [](Function f) -> Function {
       return [=](const Tensor& x) {
         const auto [y, pullback] = vjp(f, x);
         return y + 0 * pullback(y);
       };
     }},
    {"jvp", [](Function f) -> Function { return [=](const Tensor& x) { return jvp(f, x, x).first; }; }},
    {"vmap",
     [](Function f) -> Function { return [=](const Tensor& x) {
                                    return vmap(f)(stack({x, x}, 0))[1];
                                  }; }},
    {"scan",
     [](Function f) -> Function {
       const auto body = [=](const Tensor& /*carry*/, const Tensor& x) { return std::pair{f(x), x}; };
       return [=](const Tensor& x) { return scan(body, x, stack({x, x}, 0)).first; };
     }},
    {"cond",
     [](Function f) -> Function { return [=](const Tensor& x) { return cond(sum(x) > 0, f, wg::sin, x); }; }},
    {"checkpoint", [](Function f) -> Function { return checkpoint(std::move(f)); }},
    {"custom_vjp",
     [](Function f) -> Function {
       return custom_vjp(std::move(f), [](Tensor x, Tensor /*y*/, Tensor dy) { return trip(), 2 * x * dy; });
     }},
    {"compile", [](Function f) -> Function { return compile(constant(std::move(f))); }},
};

Function square_by_operation() {
  const Operation square(
      "square", [](const std::vector<Spec>& specs) { return trip(), specs; },
      [](const Buffers& buffers) {
        trip();
        std::ranges::transform(buffers.input<double>(0), buffers.output<double>(0).begin(),
                               [](double x) { return x * x; });
      });
  return custom_jvp(square, [](Tensor x, Tensor /*y*/, Tensor dx) { return trip(), 2 * x * dx; });
}

Function square_by_map() {
  return [](const Tensor& x) { return map([](auto u) { return trip(), u * u; }, x); };
}

// Throws from each call of a callback in turn, until there is none left.
void throw_from_each_callback(FunctionRef<Function()> make) {
  const Tensor x = tensor({2.0, 3.0});
  for (int call = 0;; ++call) {
    const Function f = make();
    calls_until_trip = call;
    try {
      f(x);
      ASSERT_GE(calls_until_trip.exchange(-1), 0) << "an exception was swallowed";
      ASSERT_GT(call, 0);
      return;
    } catch (const Tripped&) {
      ASSERT_EQ(CallScope::current().operation, nullptr);
      ASSERT_THAT(f(x).to_vector<double>(), ::testing::ElementsAre(4, 9));
    }
  }
}

TEST(UsersException, PassesThroughAnyTwoTransformsAndLeavesNothingBehind) {
  for (const auto& outer : detours) {
    for (const auto& inner : detours) {
      for (const auto make_square : {square_by_operation, square_by_map}) {
        SCOPED_TRACE(std::string(outer.first) + " of " + inner.first);
        const auto make = [&] { return outer.second(inner.second(make_square())); };
        blocks_leaked_by([&] { make()(tensor({2.0, 3.0})); });  // Makes the names that last.
        ASSERT_EQ(blocks_leaked_by([&] { throw_from_each_callback(make); }), 0);
      }
    }
  }
}

TEST(UsersException, LeavesThePoolUsable) {
  const ThreadCountScope threads(4);
  const auto f =
      compile(constant([square = vmap(square_by_operation())](Tensor& x) { x = square(matmul(x, x)); }));
  f.prepare(Spec{{300, 300}, f64});
  Tensor x = ones({300, 300}, f64);
  for (const int call : {0, 150, 299}) {
    calls_until_trip = call;
    EXPECT_THROW(f(x), Tripped);
  }
  f(x);
  EXPECT_EQ(mean(x).item<double>(), 300 * 300);
}

TEST(UsersException, CrossesFromALoadersThreadAndLeavesNothingBehind) {
  const auto make = []() -> Function {
    return [](const Tensor& x) {
      const auto squared = [](const Tensor& item) { return trip(), item * item; };
      return mean(*data::stream(std::vector(3, x)).map(squared).prefetch().batch(4).prefetch().next(), 0);
    };
  };
  blocks_leaked_by([&] { make()(tensor({2.0, 3.0})); });
  EXPECT_EQ(blocks_leaked_by([&] { throw_from_each_callback(make); }), 0);
}

}  // namespace
}  // namespace wengert::testing
