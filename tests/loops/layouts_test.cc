// Each way of moving a block, at lengths on both sides of every vector width.

#include <cmath>
#include <limits>

#include "loops/loops.h"

namespace wengert::testing {
namespace {

WG_ON_EACH_INSTRUCTION_SET(LoopLayouts);

TEST_P(LoopLayouts, BroadcastAlongRowsOfEveryLength) {
  for (const DType dtype : {f32, f64}) {
    for (std::int64_t columns = 1; columns <= 34; ++columns) {
      LoopCase c({37, columns});
      const int x = c.load(dtype), per_row = c.load(dtype, {1, 0}), per_column = c.load(dtype, {0, 1});
      const int scale = c.compute(Opcode::add, per_row, c.constant(dtype, 5));
      c.store(c.compute(Opcode::add, c.compute(Opcode::multiply, x, scale), per_column), dtype);
      c.check(1);
    }
  }
}

TEST_P(LoopLayouts, BroadcastAlongDifferentAxes) {
  LoopCase c({301, 32, 8});
  const int points = c.load(f32, {8, 0, 1}), centres = c.load(f32, {0, 8, 1}),
            weights = c.load(f32, {32, 1, 0});
  const int weighted = c.compute(Opcode::multiply, c.compute(Opcode::subtract, points, centres), weights);
  c.store(weighted, f32);
  for (std::uint32_t axes = 1; axes < 8; ++axes) c.reduce(weighted, Reduction::sum, axes, f32);
  c.check();
}

TEST_P(LoopLayouts, Transpose) {
  for (const DType dtype : {u8, f16, f32, f64}) {
    for (const Shape& shape : {Shape{3, 50}, Shape{50, 3}, Shape{16, 16}, Shape{45, 411}}) {
      LoopCase c(shape);
      c.store(c.load(dtype, {1, shape[0]}), dtype);
      c.store(c.compute(Opcode::add, c.load(dtype), c.load(dtype, {1, shape[0]})), dtype, {1, shape[0]});
      c.check(2);
    }
  }
}

TEST_P(LoopLayouts, InterleavedAndReversed) {
  for (const DType dtype : {f32, f64}) {
    for (std::int64_t length = 1; length <= 50; ++length) {
      LoopCase c({length});
      const int sum = c.compute(Opcode::add, c.load(dtype, {2}), c.load(dtype, {-1}));
      c.store(sum, dtype, {2});
      c.store(sum, dtype, {-1});
      c.check(1);
    }
  }
}

TEST_P(LoopLayouts, LookUpRowsOfEveryLength) {
  for (const DType dtype : {u8, f16, f32, f64}) {
    for (const std::int64_t columns : {2, 3, 7, 8, 15, 16, 17, 33, 700}) {
      LoopCase c({23, 3, 5, columns});
      const int rows = c.lookup(dtype, 11, {0, columns, 0, 1}, {5, 0, 1, 0});
      c.store(rows, dtype);
      c.reduce(rows, Reduction::sum, 0b0100, compute_type(dtype));
      c.check();
    }
  }
}

TEST_P(LoopLayouts, IndexIsRowMajorWhateverTheBlocks) {
  LoopCase c({3, 70, 300});
  c.store(c.compute(Opcode::add, c.index(), c.load(i64, {21000, 1, 70})), i64);
  c.check();
}

TEST_P(LoopLayouts, InputsAreReadBeforeTheyAreOverwritten) {
  for (const std::int64_t length : {5, 9001}) {
    LoopCase c({length});
    const int a = c.load(f32), b = c.load(f32), x = c.load(f32);
    c.overwrite(a, 1);
    c.overwrite(b, 0);
    c.overwrite(c.compute(Opcode::add, x, a), 2);
    c.store(c.compute(Opcode::multiply, x, b), f32);
    c.check();
  }
}

TEST_P(LoopLayouts, ThousandsOfInstructions) {
  LoopCase c({20, 20});
  std::vector<int> live(500);
  for (int i = 0; i < 500; ++i) live[i] = c.compute(Opcode::add, c.load(f32, {0, 1}), c.constant(f32, i));
  int total = c.load(f32);
  for (const int value : live) total = c.compute(Opcode::subtract, value, total);
  c.store(total, f32);
  c.check(2);
}

TEST_P(LoopLayouts, ConvertsBetweenAllTypes) {
  for (const DType from : {bool_, u8, i32, i64, f16, bf16, f32, f64}) {
    LoopCase c({131});
    const int x = c.load(from);
    for (const DType to : {bool_, u8, i32, i64, f16, bf16, f32, f64})
      c.store(c.convert(x, compute_type(to)), to);
    c.check(1);
  }
}

TEST_P(LoopLayouts, NarrowingRoundsAsAStoreWould) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double specials[] = {NAN, infinity, -infinity, 65519, 65520, 2049, 2051, 257, 259, 0x1p-25, 0x3p-25};
  LoopCase c({1000});
  const int x = c.load(f32), whole = c.load(i64);
  for (int i = 0; i < 1000; ++i) {
    write(c.inputs[0], i, i % 3 == 0 ? specials[i % 11] : std::sin(i) * std::exp2(i % 50 - 30));
    write(c.inputs[1], i, std::sin(i) * 1e10);
  }
  for (const DType storage : {f16, bf16}) c.store(c.compute(Opcode::negative, c.narrow(x, storage)), f32);
  for (const DType storage : {u8, i32}) c.store(c.compute(Opcode::negative, c.narrow(whole, storage)), i64);
  c.store(x, bool_);
  c.check(1);
}

TEST_P(LoopLayouts, ConversionToIntegersSaturates) {
  using Limits = std::numeric_limits<std::int64_t>;
  const std::pair<double, std::int64_t> cases[] = {
      {NAN, 0},  {1e30, Limits::max()},   {-1e30, Limits::min()},
      {2.9, 2},  {0x1p63, Limits::max()}, {-0x1p63, Limits::min()},
      {-2.9, -2}};
  for (const DType dtype : {f32, f64}) {
    LoopCase c({125});
    c.store(c.convert(c.load(dtype), i64), i64);
    for (int i = 0; i < 125; ++i) write(c.inputs[0], i, cases[i % 7].first);
    run_kernel(c.loop, c.inputs, c.outputs, 1);
    for (int i = 0; i < 125; ++i) EXPECT_EQ(at<std::int64_t>(c.outputs[0], {i}), cases[i % 7].second) << i;
  }
}

}  // namespace
}  // namespace wengert::testing
