#include "support.h"

namespace wengert::scalar {
namespace {

constexpr auto pendulum = [](auto& state, const auto& parameters, std::size_t step) {
  state[1] -= 0.01 * (parameters[0] * sin(state[0]) - std::cos(0.1 * step));
  state[0] += 0.01 * state[1];
};

template <class T>
T plain_loop(const std::vector<T>& x, std::size_t steps) {
  std::array state{x[0], T(0.5)};
  for (std::size_t step = 0; step < steps; ++step) pendulum(state, std::array{2 * x[1]}, step);
  return state[0] * state[1];
}

template <class T>
T checkpointed(const std::vector<T>& x, std::size_t steps, std::size_t snapshots) {
  const auto state =
      checkpointed_loop(steps, std::array{x[0], T(0.5)}, std::array{2 * x[1]}, pendulum, {snapshots});
  return state[0] * state[1];
}

const Numbers start{0.3, 1.7};

TEST(CheckpointedLoop, EqualsThePlainLoop) {
  for (const std::size_t steps : {0, 1, 2, 7, 60}) {
    const Numbers slopes = differences([&](const Numbers& v) { return plain_loop(v, steps); }, start);
    for (const std::size_t snapshots : {std::size_t{0}, std::size_t{1}, std::size_t{3}, SIZE_MAX}) {
      const auto f = [&](const auto& v) { return checkpointed(v, steps, snapshots); };
      EXPECT_EQ(f(start), plain_loop(start, steps));
      EXPECT_THAT(gradient(f, start), near(slopes, 1e-10));
    }
  }
  const auto f = [](const auto& v) { return checkpointed(v, 20, 2); };
  EXPECT_THAT(flat(hessian(f, start)),
              near(flat(hessian([](const auto& v) { return plain_loop(v, 20); }, start))));
  WG_EXPECT_ERROR(sparse_jacobian([&](const auto& v) { return f(v); }, start), trace, "checkpointed loop");
}

TEST(CheckpointedLoop, FitsWhereThePlainLoopDoesNot) {
  const auto plain = [](const auto& v) { return plain_loop(v, 2000); };
  const Numbers slopes = gradient(plain, start);
  const std::size_t limit = memory_limit();
  set_memory_limit(2000);
  WG_EXPECT_ERROR(gradient(plain, start), memory, "checkpointed_loop");
  EXPECT_THAT(gradient([](const auto& v) { return checkpointed(v, 2000, 8); }, start), near(slopes, 1e-10));
  set_memory_limit(limit);
  release_memory();
}

TEST(CheckpointedLoop, RepeatsTheFewestSteps) {
  // Griewank and Walther: with s states, n steps take r n - (s + r choose s + 1) plain ones, where r is the
  // least with (s + r choose s) >= n. Here s = 4, n = 100 and r = 5. The first pass and its check come on
  // top.
  int plain_steps = 0;
  const auto count = [counter = &plain_steps](auto& state, const auto& /*parameters*/, std::size_t /*step*/) {
    *counter += std::is_same_v<decltype(state[0]), double&>;
  };
  gradient([&](const auto& v) { return checkpointed_loop(100, v, Numbers{}, count, {.snapshots = 3})[0]; },
           start);
  EXPECT_EQ(plain_steps, 5 * 100 - 126 + 101);
}

TEST(CheckpointedLoop, RefusesABodyThatItCannotRepeat) {
  const auto through = [](const auto& body) {
    return gradient([&](const auto& v) { return checkpointed_loop(5, v, Numbers{}, body)[0]; }, start);
  };
  int calls = 0;
  WG_EXPECT_ERROR(through([&](auto& state, const auto&, std::size_t) { state[0] *= ++calls; }), trace,
                  "another result");
  WG_EXPECT_ERROR(through([](auto& state, const auto&, std::size_t) { state.pop_back(); }), shape,
                  "expected 2 numbers in the state");
}

}  // namespace
}  // namespace wengert::scalar
