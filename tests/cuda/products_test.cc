// Matmul and Conv: through the libraries when eager, and for a whole program, every candidate that timing
// could pick.

#include "cuda/vendor/products.h"
#include "cuda/backend.h"
#include "cuda/executable.h"
#include "cuda/generate/epilogue.h"
#include "cuda/generate/narrow.h"
#include "cuda/generate/product.h"
#include "cuda/placement.h"
#include "cuda/runtime/faults.h"
#include "cuda/runtime/graph.h"
#include "cuda/runtime/launcher.h"
#include "cuda/trial.h"
#include "wengert/base/error.h"

namespace wengert::testing {
namespace {

using Role = prim::Conv::Role;

// TF32 would be off by several times 1e-4.
double tolerance_for(DType dtype) { return dtype == f32 ? 2e-5 : 1e-13; }

/// For a plan of a product, and perhaps a loop after it.
std::vector<gpu::Sequence> candidates_for(const Plan& plan, bool with_library) {
  const gpu::Placement placement(plan, {});
  const gpu::Operands operands = placement.operands(plan.steps[0]);
  std::optional<gpu::Follower> follower;
  if (plan.steps.size() > 1) {
    follower = {{placement.operands(plan.steps[1]), std::get<Loop>(plan.steps[1].work)},
                operands.outputs[0].base != gpu::View::arena};
  }
  const auto all = [&](const auto& op) {
    std::vector<gpu::Sequence> candidates = generate_candidates(gpu::as_product(op, operands), follower, {});
    if (!with_library) return candidates;
    std::vector<gpu::Sequence> others =
        gpu::library_candidates(op, operands, {}, gpu::most_library_candidates);
    others.push_back({{plain_product(gpu::as_product(op, operands), {})}});
    for (gpu::Sequence& sequence : others) {
      if (follower) generate(follower->step, {}, sequence);
      candidates.push_back(std::move(sequence));
    }
    if (const auto both = follower ? library_epilogue(operands, follower->step) : std::nullopt) {
      std::ranges::move(library_candidates(gpu::FusedMatmul{both->rectifies}, both->operands, {},
                                           gpu::most_library_candidates),
                        std::back_inserter(candidates));
    }
    return candidates;
  };
  const Op& op = std::get<Op>(plan.steps[0].work);
  return std::holds_alternative<prim::Conv>(op) ? all(std::get<prim::Conv>(op)) : all(prim::Matmul{});
}

gpu::Sequence plain_kernel_for(const Plan& plan) {
  const gpu::Operands operands = gpu::Placement(plan, {}).operands(plan.steps[0]);
  const auto* conv = std::get_if<prim::Conv>(&std::get<Op>(plan.steps[0].work));
  return {{plain_product(conv != nullptr ? as_product(*conv, operands) : as_product(prim::Matmul{}, operands),
                         {})}};
}

void run_sequence(gpu::Sequence& sequence, std::int64_t arena_bytes, std::span<std::byte* const> arguments) {
  const OnDevice arena(strided_array(row_major_layout(u8, {arena_bytes + 1})));
  const OnDevice scratch(strided_array(row_major_layout(u8, {sequence.scratch_bytes + 1})));
  std::vector<std::byte*> bases{arena.data(), scratch.data(), nullptr, gpu::fault_flag_address()};
  bases.insert(bases.end(), arguments.begin(), arguments.end());
  gpu::LaunchGraph(sequence.launches, bases).run(bases);
}

class Products : public InEachMode {
 protected:
  void check_product(const Trial& trial) {
    if (!runs()) {
      // The first candidate stands for the others, which differ only in a template's numbers.
      std::vector<gpu::Sequence> candidates = candidates_for(trial.plan, false);
      if (!candidates.empty() && compiled_++ < 3) expect_compiles({candidates[0]});
      if (candidates.empty()) expect_compiles({plain_kernel_for(trial.plan)});
      return;
    }
    check(trial);
    if (GetParam() == Mode::eager) return;
    const std::vector<Array> expected = trial.on_cpu();
    for (gpu::Sequence& sequence : candidates_for(trial.plan, true)) {
      SCOPED_TRACE(sequence.launches[0].kernel.source);
      gpu::load_kernels({&sequence, 1});
      trial.expect_near(
          trial.on_gpu([&](auto arguments) { run_sequence(sequence, trial.plan.arena_bytes, arguments); }),
          expected);
    }
  }

  void check_convolution(DType dtype, std::int64_t batch, std::int64_t inputs, std::int64_t outputs,
                         const Window& window, std::int64_t groups = 1);

 private:
  int compiled_ = 0;
};
INSTANTIATE_TEST_SUITE_P(Gpu, Products,
                         ::testing::Values(Mode::compile_only, Mode::eager, Mode::whole_program), mode_name);

Trial matmul(const Layout& a, const Layout& b, const Layout& result) {
  Trial trial;
  trial.add(prim::Matmul{}, {trial.input(a), trial.input(b)}, {trial.output(result)});
  trial.tolerance = tolerance_for(result.dtype);
  return trial;
}

/// The bits of `by_columns` say which of the three matrices are stored so.
Trial matmul(DType dtype, std::int64_t rows, std::int64_t depth, std::int64_t columns, int by_columns) {
  const auto matrix = [&](int bit, const Shape& shape) {
    return dense_layout(dtype, shape, (by_columns & bit) != 0 ? AxisOrder{1, 0} : AxisOrder{0, 1});
  };
  return matmul(matrix(1, {rows, depth}), matrix(2, {depth, columns}), matrix(4, {rows, columns}));
}

TEST_P(Products, InEveryOrientation) {
  for (int by_columns = 0; by_columns < 8; ++by_columns) check_product(matmul(f32, 68, 100, 36, by_columns));
}

TEST_P(Products, OfOddSizes) {
  check_product(matmul(f32, 37, 19, 10, 2));
  check_product(matmul(f32, 1, 301, 7, 4));
  check_product(matmul(f32, 33, 5, 1, 1));
  check_product(matmul(f32, 1, 1, 1, 0));
  check_product(matmul(f64, 37, 19, 10, 5));
}

TEST_P(Products, OfLongDepth) {
  check_product(matmul(f32, 20, 10000, 20, 1));
  check_product(matmul(f32, 6, 20001, 9, 1));
}

TEST_P(Products, OfManyTiles) {
  check_product(matmul(f32, 1000, 72, 1100, 2));
  check_product(matmul(f32, 1100, 70, 1000, 1));
  check_product(matmul(f32, 40000, 20, 6, 0));
  check_product(matmul(f32, 30, 9, 40000, 0));
}

TEST_P(Products, InBatchesOfAnyStrides) {
  // Heads side by side in each row, as attention has them.
  const Layout heads = dense_layout(f32, {3, 4, 20, 8}, {0, 2, 1, 3});
  check_product(matmul(row_major_layout(f32, {3, 4, 20, 20}), heads, heads));
  check_product(matmul({f32, {2, 3, 9, 5}, {-200, 0, 7, 1}}, {f32, {2, 3, 5, 6}, {0, 31, 1, 5}},
                       row_major_layout(f32, {2, 3, 9, 6})));
  const Layout many = row_major_layout(f32, {70000, 2, 2});
  check_product(matmul(many, many, many));
}

TEST_P(Products, OfMisalignedArguments) {
  const Trial trial = matmul(f32, 68, 100, 36, 2);
  runs() ? check(trial, 1) : check_product(trial);
}

/// A product, then a bias and a ReLU, with the column sums of that.
Trial dense_layer(std::int64_t rows, std::int64_t columns, bool returns_product) {
  Trial trial;
  const Layout layout = row_major_layout(f32, {rows, columns}), per_column{f32, layout.shape, {0, 1}};
  const Operand product = returns_product ? trial.output(layout) : trial.intermediate(layout);
  trial.add(
      prim::Matmul{},
      {trial.input(row_major_layout(f32, {rows, 24})), trial.input(row_major_layout(f32, {24, columns}))},
      {product});
  LoopCase loop({1, 1});
  const int first = loop.load(f32), sum = loop.compute(Opcode::add, first, loop.load(f32));
  const int result = loop.compute(Opcode::maximum, sum, loop.constant(f32, 0));
  loop.loop.results = {{result}, {result, Reduction::sum}};
  trial.add(loop.loop, {product, trial.input(per_column)}, {trial.output(layout), trial.output(per_column)});
  trial.tolerance = tolerance_for(f32);
  return trial;
}

TEST_P(Products, WithTheNextLoop) {
  check_product(dense_layer(3000, 64, false));
  check_product(dense_layer(50, 10, true));
}

/// A product, then `opcode` with a vector of these `strides` if there are any, then the maximum with `floor`.
Trial with_vector(Opcode opcode, const Dims& strides, std::optional<int> floor = {}) {
  Trial trial;
  const Layout layout = row_major_layout(f32, {48, 48});
  const Operand product = trial.intermediate(layout);
  trial.add(prim::Matmul{}, {trial.input(layout), trial.input(layout)}, {product});
  LoopCase loop({1, 1});
  std::vector<Operand> inputs{product};
  int result = loop.load(f32);
  if (!strides.empty()) {
    inputs.insert(inputs.begin(), trial.input({f32, layout.shape, strides}));
    result = loop.compute(opcode, result, loop.load(f32));
  }
  if (floor) result = loop.compute(Opcode::maximum, result, loop.constant(f32, *floor));
  loop.loop.results = {{result}};
  trial.add(loop.loop, inputs, {trial.output(layout)});
  trial.tolerance = tolerance_for(f32);
  return trial;
}

TEST_P(Products, WithABiasOrARelu) {
  check_product(with_vector(Opcode::add, {0, 1}));
  check_product(with_vector(Opcode::add, {0, 1}, 0));
  check_product(with_vector(Opcode::add, {}, 0));
}

TEST_P(Products, KeepANanThroughARelu) {
  const Trial trial = with_vector(Opcode::add, {0, 1}, 0);
  write(trial.inputs[0], 100, std::nan(""));
  check(trial);
}

TEST(Epilogues, OfTheLibraryAreOnlyABiasAndARelu) {
  const auto epilogue = [](const Trial& trial) {
    const gpu::Placement placement(trial.plan, {});
    const Step& next = trial.plan.steps[1];
    return gpu::library_epilogue(placement.operands(trial.plan.steps[0]),
                                 {placement.operands(next), std::get<Loop>(next.work)});
  };
  for (const std::optional<int> floor : {std::optional(0), {}}) {
    const gpu::LibraryEpilogue biased = epilogue(with_vector(Opcode::add, {0, 1}, floor)).value();
    EXPECT_EQ(biased.operands.inputs.at(2).base, gpu::View::first_port + 2);
    EXPECT_EQ(biased.operands.outputs.at(0).base, gpu::View::first_port + 3);
    EXPECT_EQ(biased.rectifies, floor.has_value());
    EXPECT_FALSE(epilogue(with_vector(Opcode::add, {1, 0}, floor)));
    EXPECT_FALSE(epilogue(with_vector(Opcode::subtract, {0, 1}, floor)));
  }
  const gpu::LibraryEpilogue unbiased = epilogue(with_vector(Opcode::add, {}, 0)).value();
  EXPECT_TRUE(unbiased.rectifies);
  EXPECT_EQ(unbiased.operands.inputs.size(), 2);
  EXPECT_FALSE(epilogue(with_vector(Opcode::add, {0, 1}, 1)));
  EXPECT_FALSE(epilogue(with_vector(Opcode::maximum, {0, 1})));
  EXPECT_FALSE(epilogue(with_vector(Opcode::add, {})));
  EXPECT_FALSE(epilogue(dense_layer(48, 48, false)));
}

TEST(Epilogues, LeaveOnlyTheReductionsAndStoreNothingUnread) {
  for (const gpu::Sequence& sequence : candidates_for(dense_layer(50, 10, false).plan, false)) {
    ASSERT_EQ(sequence.launches.size(), 2);
    ASSERT_EQ(sequence.launches[0].outputs.size(), 1);
    EXPECT_EQ(sequence.launches[1].inputs.at(0).base, sequence.launches[0].outputs[0].base);
  }
}

TEST(Epilogues, NeverWriteOverAFactor) {
  Trial trial = dense_layer(50, 24, false);
  trial.plan.outputs[0].replaces = 0;
  for (const gpu::Sequence& sequence : candidates_for(trial.plan, false)) {
    EXPECT_EQ(sequence.launches[0].outputs.at(0).base, gpu::View::arena);
  }
}

void Products::check_convolution(DType dtype, std::int64_t batch, std::int64_t inputs, std::int64_t outputs,
                                 const Window& window, std::int64_t groups) {
  const auto layout = [&](std::int64_t count, std::int64_t channels, const Size2d& size) {
    return dense_layout(dtype, {count, channels, size.height, size.width}, channels_last_order());
  };
  const Layout layouts[] = {layout(batch, inputs, window.image),
                            layout(outputs, inputs / groups, window.size),
                            layout(batch, outputs, window.positions())};
  for (int result = 0; result < 3; ++result) {
    SCOPED_TRACE(result);
    Trial trial;
    std::vector<Operand> operands;
    for (int role = 0; role < 3; ++role) {
      if (role != result) operands.push_back(trial.input(layouts[role]));
    }
    trial.add(prim::Conv{static_cast<Role>(result), window, groups}, operands,
              {trial.output(layouts[result])});
    trial.tolerance = tolerance_for(dtype);
    check_product(trial);
  }
}

TEST_P(Products, ConvolutionOfManyChannels) {
  check_convolution(f32, 8, 32, 64, {.size = 3, .padding = 1, .image = 14});
}
TEST_P(Products, ConvolutionOfOneChannel) { check_convolution(f32, 20, 1, 6, {.size = 3, .image = 28}); }
TEST_P(Products, ConvolutionWithStridesAndGroups) {
  const Window window{
      .size = {3, 2}, .stride = {2, 3}, .padding = {1, 2}, .dilation = {1, 2}, .image = {12, 15}};
  check_convolution(f32, 3, 8, 6, window, 2);
  check_convolution(f64, 3, 8, 6, window, 2);
}
TEST_P(Products, ConvolutionOfEachChannelAlone) {
  check_convolution(f32, 1, 5, 5, {.size = 1, .stride = 2, .image = {7, 1}}, 5);
}

/// The first result, when the two factors are all `value`.
double first_result(const Trial& trial, float value, gpu::Precision precision) {
  for (const Array& input : trial.inputs)
    std::fill_n(reinterpret_cast<float*>(input.data), input.layout.count(), value);
  gpu::Target target = gpu::context().target;
  target.specialised = false;
  target.precision = precision;
  return read(trial.on_gpu([&](auto arguments) { gpu::load(trial.plan, target)->run(arguments); })[0], 0);
}

// TF32 has 10 binary places, and bf16 has 7.
TEST(Precision, RoundsFactorsOnlyAsFarAsAllowed) {
  WG_NEEDS_GPU();
  using gpu::Precision;
  Trial convolution;
  const Layout images = dense_layout(f32, {64, 512, 1, 1}, channels_last_order());
  convolution.add(prim::Conv{Role::output, {.size = 1, .image = 1}, 1},
                  {convolution.input(images), convolution.input(images)},
                  {convolution.output(dense_layout(f32, {64, 64, 1, 1}, channels_last_order()))});
  const Trial product = matmul(f32, 512, 512, 512, 2);
  EXPECT_EQ(first_result(product, 1 + 0x1p-13F, Precision::tf32), 512);
  for (const Trial& trial : {product, convolution}) {
    EXPECT_NEAR(first_result(trial, 1 + 0x1p-13F, Precision::f32), 512.125, 0.01);
    EXPECT_NEAR(first_result(trial, 1 + 0x1p-10F, Precision::tf32), 513, 0.01);
    EXPECT_EQ(first_result(trial, 1 + 0x1p-10F, Precision::bf16), 512);
  }
}

TEST(Precision, IsF32UnlessAnotherIsNamed) {
  EXPECT_EQ(gpu::precision_named(nullptr), gpu::Precision::f32);
  EXPECT_EQ(gpu::precision_named("tf32"), gpu::Precision::tf32);
  EXPECT_EQ(gpu::precision_named("bf16"), gpu::Precision::bf16);
  EXPECT_THROW(gpu::precision_named("half"), Error);
}

TEST(Precision, OfBf16ConvertsEachElementOnceIntoMemoryOfItsOwn) {
  const Trial trial =
      matmul({f32, {3, 4, 8}, {0, 1, 5}}, row_major_layout(f32, {3, 8, 6}), row_major_layout(f32, {3, 4, 6}));
  const gpu::NarrowedProduct narrowed(gpu::Placement(trial.plan, {}).operands(trial.plan.steps[0]), true, {});
  EXPECT_EQ(narrowed.operands().inputs[0].layout, (Layout{bf16, {3, 4, 8}, {0, 1, 4}}));
  EXPECT_EQ(narrowed.operands().inputs[1].layout, row_major_layout(bf16, {3, 8, 6}));

  gpu::Sequence sequence = narrowed.around(gpu::with_workspace(narrowed.operands(), 1000, {}).launches[0]);
  ASSERT_EQ(sequence.launches.size(), 4);
  const gpu::Launch& call = sequence.launches[2];
  EXPECT_FALSE(any_overlap(call.inputs, call.outputs) || call.outputs[0].overlaps(call.outputs[1]));
  EXPECT_LE(call.outputs[1].extent().end, sequence.scratch_bytes);
  sequence.launches.erase(sequence.launches.begin() + 2);
  expect_compiles({sequence});
}

}  // namespace
}  // namespace wengert::testing
