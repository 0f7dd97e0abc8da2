#include <thread>

#include "transform/support.h"

namespace wengert::testing {
namespace {

TEST(Compile, TracesOncePerShapeAndPlainValue) {
  const auto scale = compile([](const Tensor& x, double factor) { return 1 / (x * factor); });
  for (int round = 0; round < 2; ++round) {
    expect_close(scale(scalar(round + 1), 0.0), scalar(INFINITY));
    expect_close(scale(scalar(round + 1), -0.0), scalar(-INFINITY));
    expect_close(scale(scalar(round + 1), double{NAN}), scalar(NAN));
    expect_close(scale(values({1, 2}), 2.0), values({0.5, 0.25}));
  }
  EXPECT_EQ(scale.compile_count(), 4);
}

TEST(Compile, TakesANumberAsAnInputWhereATensorIsAskedFor) {
  const auto scale = compile([](const Tensor& x, const Tensor& rate) { return x * rate; });
  for (const double rate : {0.5, 0.25}) {
    const Tensor result = scale(values({4}, {1}, f32), rate);
    EXPECT_EQ(result.dtype(), f32);
    EXPECT_EQ(result.item<double>(), 4 * rate);
  }
  EXPECT_EQ(scale.compile_count(), 1);
}

TEST(Compile, LeavesEarlierResultsAndCopiesAlone) {
  const auto step = compile([](Tensor& x) {
    const Tensor before = x;
    x *= x;
    return std::pair{before, x};
  });
  const auto quiet_step = compile([](Tensor& x) { x += 1; });
  Tensor x = values({2, 3});
  const Tensor view = x[slice({}, {}, -1)];
  const auto [before, after] = step(x);
  quiet_step(x);
  const Tensor copy = x;
  quiet_step(x);
  quiet_step(x);
  expect_close(view, values({3, 2}));
  expect_close(before, values({2, 3}));
  expect_close(after, values({4, 9}));
  expect_close(copy, values({5, 10}));
  expect_close(x, values({7, 12}));
}

TEST(Compile, HidesAliasing) {
  Tensor x = values({1, 2, 3}), y = values({10, 20, 30});
  compile([](Tensor& t) { t = t + t[slice({}, {}, -1)] * 10; })(x);
  expect_close(x, values({31, 22, 13}));
  expect_close(compile([](Tensor& a, const Tensor& b) { return sum(a += 1) + b; })(x, x),
               values({100, 91, 82}));
  compile([](Tensor& a, Tensor& b) { a = std::exchange(b, a * 2) * 2; })(x, y);
  expect_close(x, values({20, 40, 60}));
  expect_close(y, values({64, 46, 28}));

  const std::array<double, 2> borrowed{1, 2};
  Tensor seen = view(borrowed.data(), {2});
  compile([](Tensor& t) { t += 1; })(seen);
  expect_close(seen, values({2, 3}));
  EXPECT_EQ(borrowed[0], 1);
}

TEST(Compile, ChangesNothingWhenItFails) {
  const auto step = compile([](Tensor& counter, const Tensor& logits, const Tensor& labels) {
    counter += 1;
    return cross_entropy(matmul(logits * counter, ones({3, 3}, f64, logits.device())), labels);
  });
  Tensor counter = scalar(0);
  const Tensor logits = values({1, 2, 3}, {1, 3});
  step(counter, logits, values({2}, {1}, i64));
  WG_EXPECT_ERROR(step(counter, logits, values({3}, {1}, i64)).item<double>(), index,
                  "label 3 is out of range for 3 classes");
  expect_close(counter, scalar(1));
}

TEST(Compile, RefusesToServeStaleValues) {
  static Tensor outside;
  outside = scalar(2);
  WG_EXPECT_ERROR(compile([](const Tensor& x) { return x * (outside + 1); })(scalar(1)), trace,
                  "wg::constant(tensor)");
  WG_EXPECT_ERROR(compile([](const Tensor& x) { return x * outside.item<double>(); })(scalar(1)), trace,
                  "from outside");
  WG_EXPECT_ERROR(compile([] { return outside; })(), trace, "from outside");
  expect_close(compile([](const Tensor& x) { return x * constant(outside); })(scalar(3)), scalar(6));
  const Tensor captured = std::exchange(outside, {});
  expect_close(compile(constant([&](const Tensor& x) { return x * captured; }))(scalar(4)), scalar(8));
  int count = 0;
  WG_EXPECT_ERROR(compile([](int& calls) { ++calls; })(count), trace, "plain value");
}

TEST(Compile, DrawsNewNumbersAtEachCall) {
  const auto draw = [](Rng& rng) { return rng.normal({7}); };
  const auto compiled = compile(draw);
  Rng first = seeded(3), second = seeded(3);
  for (int round = 0; round < 3; ++round) expect_close(compiled(first), draw(second), 1e-6);
}

TEST(Compile, TakesATreeWithACallOperatorAndNestsInOtherTransforms) {
  struct Scale {
    Tensor factor;
    WG_FIELDS(factor)
    Tensor operator()(const Tensor& x) const { return factor * x * x; }
  };
  const auto compiled = compile(Scale{scalar(3)});
  expect_close(compiled(scalar(2)), scalar(12));
  expect_close(compile(vmap(grad(compiled)))(values({1, 2})), values({6, 12}));
}

TEST(Compile, WorksWhileAThreadIsExiting) {
  struct Late {
    ~Late() { EXPECT_EQ(compile(wg::square)(ones({1}) * 3).item<int>(), 9); }
  };
  std::jthread([] {
    static thread_local const Late late;  // Made before the library's own, so destroyed after them.
    compile(wg::square)(ones({1}) * 2);
  }).join();
}

TEST(Compile, ServesManyThreadsAtOnce) {
  const auto total = compile([](const Tensor& x) { return sum(matmul(x, transpose(x))); });
  std::vector<std::jthread> threads;
  for (int rows = 1; rows <= 4; ++rows) {
    threads.emplace_back([&total, rows] {
      for (int round = 0; round < 50; ++round) {
        EXPECT_EQ(total(full({rows, 8}, round, f64, device())).item<double>(),
                  rows * rows * 8 * round * round);
      }
    });
  }
}

}  // namespace
}  // namespace wengert::testing
