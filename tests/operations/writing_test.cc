#include <random>

#include "compiler/compiler.h"
#include "operations/known.h"
#include "tensor/level.h"
#include "tensor/trace.h"
#include "transform/cotangents.h"

namespace wengert::testing {
namespace {

const std::byte* address_of(const Tensor& x) { return as_concrete(peel(x))->array.data; }

// y[i] = y[i - 1] * x[i]. `moves` counts how often y changed its place in memory.
Tensor running_product(const Tensor& x, int* moves = nullptr) {
  Tensor y = ones_like(x);
  for (int i = 1; i < x.size(); ++i) {
    const std::byte* before = moves != nullptr ? address_of(y) : nullptr;
    y.set({i}, y[i - 1] * x[i]);
    if (moves != nullptr && address_of(y) != before) ++*moves;
  }
  return y;
}

// How many elements the steps of the plan of `function` write.
std::int64_t elements_written(const Unary& function, const Shape& shape) {
  const auto trace = std::make_shared<Trace>("the test");
  {
    const TracingScope scope(*trace);
    trace->graph.outputs = {trace->value(function(trace->input({shape, f64}, false)))};
  }
  std::int64_t count = 0;
  for (const Step& step :
       make_plan(trace->graph, {{row_major_layout(f64, shape)}, {{}}}, cpu_backend()).steps) {
    for (const Operand& output : step.outputs) count += output.layout.count();
  }
  return count;
}

TEST(Set, LeavesOtherHandlesAndViewsAlone) {
  Tensor x = values({1, 2, 3, 4});
  const Tensor copy = x;
  x.set({0}, 9);
  const Tensor half = x[slice(2)];
  x.set({slice(1)}, x[slice(0, 3)]);
  x.set({slice({}, {}, -1)}, x);
  expect_close(x, values({3, 2, 9, 9}));
  expect_close(copy, values({1, 2, 3, 4}));
  expect_close(half, values({3, 4}));

  const double borrowed[] = {1, 2};
  Tensor viewer = view(borrowed, {2}), repeats = broadcast_to(scalar(1), {2});
  viewer.set({0}, 5);
  repeats.set({0}, 5);
  EXPECT_EQ(borrowed[0], 1);
  expect_close(repeats, values({5, 1}));
}

TEST(Set, ChangesNothingWhenItFails) {
  Tensor x = integers({1, 2});
  WG_EXPECT_ERROR(x.set({2}, 0), index, "index 2");
  WG_EXPECT_ERROR(x.set({0}, 0.5), value, "cannot hold");
  WG_EXPECT_ERROR(x.set({slice()}, integers({1, 2, 3})), shape, "cannot broadcast");
  x.set({slice(1, 1)}, 7);
  expect_close(x, integers({1, 2}));
}

TEST(Set, FillsInPlaceUnderEveryTransform) {
  const Tensor at = linspace(0.9, 1.1, 40, f64, device());
  int moves = 0;
  const Unary filled = OF_X(running_product(x, &moves)), plain = OF_X(cumprod(x) / x[0]);
  const auto tangent_of = [](const Unary& function) {
    return Unary([function](const Tensor& x) { return std::get<1>(jvp(function, x, x)); });
  };
  const std::function<Unary(const Unary&)> transforms[] = {
      std::identity(), gradient_of, tangent_of,
      [&](const Unary& function) { return tangent_of(gradient_of(function)); },
      [](const Unary& function) { return gradient_of(gradient_of(function)); }};
  for (const auto& transform : transforms) {
    moves = 0;
    expect_close(transform(filled)(at), transform(plain)(at), 1e-11);
    EXPECT_LE(moves, 1);
  }
}

TEST(Set, CompilesToWorkInProportionToTheLength) {
  const auto growth = [](const Unary& function) {
    return static_cast<double>(elements_written(function, {400})) /
           static_cast<double>(elements_written(function, {100}));
  };
  const Unary by_pairs = [](const Tensor& x) {
    const Tensor matrix = reshape(x, {-1, 10});
    Tensor total = 0;
    for (int i = 0; i < x.size(); ++i) total = total + matrix[i / 10][i % 10] * matrix[{i / 10, 0}];
    return total;
  };
  EXPECT_LT(growth(OF_X(running_product(x))), 4.2);
  EXPECT_LT(growth(gradient_of(OF_X(running_product(x)))), 4.2);
  EXPECT_LT(growth(gradient_of(by_pairs)), 4.2);
}

TEST(Cotangents, AddASliceInPlace) {
  const Spec specs[] = {{{100}, f64, device()}, {{1}, f64, device()}};
  Tensors totals{zeros({100}, f64, device()), values({3})};
  const std::byte* before = address_of(totals[0]);
  Cotangents sums(totals, specs);
  sums.pass_patches(prim::Slice{0, 7, 1, 1}, 1, 0);
  sums.settle_all();
  EXPECT_EQ(address_of(totals[0]), before);
  expect_close(totals[0], 3 * one_hot(tensor(7), 100));
}

TEST(Cotangents, OfASplitAreWrittenOnce) {
  const Unary gates = [](const Tensor& x) {
    const Tensors parts = split(x, 4, 1);
    return sin(parts[0]) + sin(parts[1]) + sin(parts[3]);
  };
  EXPECT_EQ(elements_written(gradient_of(gates), {8, 16}), 8 * 16);
  expect_gradient(gates, zeros({1, 4}, f64, device()), values({1, 1, 0, 1}, {1, 4}));
}

// Reads and writes at random, keeping some of what it reads until the end. `write` does the writing.
Tensor random_program(Tensor x, unsigned seed,
                      const std::function<void(Tensor&, std::span<const Index>, const Tensor&)>& write) {
  std::mt19937 random(seed);
  const auto region = [&](const Shape& lengths) {
    std::vector<Index> indices;
    for (const std::int64_t length : lengths) {
      const std::int64_t step = length <= 3 ? 1 + random() % 2 : 1, extent = (length - 1) * step;
      const std::int64_t first = random() % (6 - extent), last = first + extent;
      indices.emplace_back(random() % 3 != 0 ? slice(first, last + 1, step)
                                             : slice(last - 6, first - 7, -step));
    }
    return indices;
  };
  Tensors kept;
  for (int round = 0; round < 10; ++round) {
    const Shape lengths{random() % 4 == 0 ? 6 : static_cast<int>(1 + random() % 3),
                        static_cast<int>(1 + random() % 4)};
    const Tensor read = x.at(region(lengths));
    if (random() % 3 == 0) kept.push_back(random() % 2 == 0 ? read : sin(x));
    if (random() % 5 == 0) x = random() % 2 == 0 ? transpose(x) : sin(x);
    write(x, region(lengths), random() % 2 == 0 ? read : read * x[1][slice(1)][2]);
  }
  for (const Tensor& each : kept) x = x + sum(sin(each));
  return x * linspace(1, 2, 6, f64, x.device());
}

TEST(Set, AgreesWithMaskingInRandomPrograms) {
  const Tensor at = seeded(6).uniform({6, 6}, f64);
  const auto by_set = [](Tensor& x, std::span<const Index> indices, const Tensor& value) {
    x.set(indices, value);
  };
  const auto by_mask = [](Tensor& x, std::span<const Index> indices, const Tensor& value) {
    const Tensor places = one_hot(flatten(reshape(arange(36, i64, x.device()), {6, 6}).at(indices)), 36, f64);
    x = reshape(flatten(x) * (1 - sum(places, 0)) + matmul(flatten(value), places), {6, 6});
  };
  for (unsigned seed = 0; seed < (device() == cpu ? 60 : 2); ++seed) {
    SCOPED_TRACE(seed);
    const Unary program = OF_X(random_program(x, seed, by_set)),
                reference = OF_X(random_program(x, seed, by_mask));
    expect_value(program, at, reference(at));
    // Forward mode, on the reference, shares no code with the accumulation of slices.
    const auto slope = [&](const Tensor& direction) {
      return sum(std::get<1>(jvp(reference, at, direction)));
    };
    expect_gradient(program, at, reshape(vmap(slope)(reshape(eye(36, f64, device()), {36, 6, 6})), {6, 6}));
  }
}

TEST(DynamicSlices, FollowTheirStart) {
  const Tensor row = values({0, 1, 2, 3, 4}), two = tensor(2).to(device());
  expect_value(OF_X(dynamic_slice(row, x, 3)), two, values({2, 3, 4}));
  expect_value(OF_X(dynamic_update_slice(row, values({8, 9}), x)), two, values({0, 1, 8, 9, 4}));
  expect_value(OF_X(dynamic_update_slice(row, values({}), x)), two, row);
  const auto at_each_start = [](const Tensor& x) {
    return vmap([&](const Tensor& start) { return dynamic_update_slice(x, 10 * x[slice(0, 2)], start); })(
        integers({0, 3}));
  };
  expect_value(at_each_start, row, values({0, 10, 2, 3, 4, 0, 1, 2, 0, 10}, {2, 5}));
  expect_gradient(at_each_start, row, values({21, 21, 2, 1, 1}));
  WG_EXPECT_ERROR(dynamic_slice(row, -1, 2), index, "a slice from -1 does not fit");
  WG_EXPECT_ERROR(dynamic_slice(row, 0, 6), shape, "no slice of length 6");
  WG_EXPECT_ERROR(dynamic_slice(row, 0.5, 1), type, "integer scalar");
}

// The operations never ask for this, but a graph from a file may.
TEST(Set, ScatteringNothingChangesNothing) {
  const Tensor no_values = zeros({0}, f64, device()), no_places = zeros({0}, i64, device());
  for (const bool adds : {false, true})
    expect_value(OF_X(apply_one(prim::Scatter{0, adds}, {x, no_values, no_places})), values({1, 2}),
                 values({1, 2}));
}

TEST(DynamicSlices, UpdateACompiledCacheInPlace) {
  const auto append = compile([](Tensor& cache, const Tensor& key, const Tensor& position) {
    cache = dynamic_update_slice(std::move(cache), key, position, 1);
    return sum(cache);
  });
  Tensor cache = zeros({2, 3, 8}, f64, device());
  const Tensor key = ones({2, 1, 8}, f64, device());
  const std::byte* before = address_of(cache);
  expect_close(append(cache, key, Tensor(0)), scalar(16));
  EXPECT_EQ(address_of(cache), before);
  if (device() == cpu) {
    EXPECT_THAT(append.plan(), ::testing::HasSubstr("out0 = scatter"));
  }
  const Tensor earlier = cache;
  expect_close(append(cache, 2 * key, Tensor(2)), scalar(48));
  expect_close(sum(earlier), scalar(16));
  WG_EXPECT_ERROR(append(cache, key, Tensor(3)).item<double>(), index, "from 0 to 2");
  expect_close(cache[{1, slice(), 0}], values({1, 0, 2}));
}

}  // namespace
}  // namespace wengert::testing
