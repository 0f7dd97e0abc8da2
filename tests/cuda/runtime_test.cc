// Memory, arguments, threads and faults.

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "cuda/trial.h"
#include "wengert/base/error.h"

namespace wengert::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Property;

auto ThrowsError(ErrorKind kind, const ::testing::Matcher<std::string>& message) {
  return ::testing::Throws<Error>(AllOf(
      Property(&Error::kind, kind), Property(&Error::what, ::testing::MatcherCast<const char*>(message))));
}

TEST(Driver, IsAnErrorEachTimeWhenThereIsNoGpu) {
  if (has_gpu()) GTEST_SKIP() << "there is a GPU";
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT([] { cuda_backend(); }, ThrowsError(ErrorKind::device, HasSubstr("cannot use the GPU")));
  }
}

TEST(Driver, IsAnErrorInAForkedChild) {
  WG_NEEDS_GPU();
  auto in_child = [inherited = cuda_backend().allocate(1 << 24)]() mutable {
    inherited = {};
    try {
      cuda_backend();
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(0), "forked");
}

TEST(Memory, ExhaustedIsAnErrorAndTheProcessGoesOn) {
  WG_NEEDS_GPU();
  constexpr std::size_t too_much = std::size_t{1} << 45;
  EXPECT_THAT([] { cuda_backend().allocate(too_much); },
              ThrowsError(ErrorKind::memory, AllOf(HasSubstr(std::to_string(too_much)), HasSubstr("free"))));
  EXPECT_NE(cuda_backend().allocate(1 << 24).data(), nullptr);
}

TEST(Memory, UploadsTakeTheSourceAsItWasAtTheCall) {
  WG_NEEDS_GPU();
  // Inline, one slot, and once round the ring of slots.
  for (const std::int64_t count : {3, 100'001, 24'000'001}) {
    const Array host = Array::allocate(row_major_layout(i32, {count}));
    const std::span values(reinterpret_cast<std::int32_t*>(host.data), count);
    std::iota(values.begin(), values.end(), 5);
    const OnDevice device(host);
    std::fill(values.begin(), values.end(), 0);
    const Array back = device.to_host();
    std::iota(values.begin(), values.end(), 5);
    EXPECT_EQ(std::memcmp(back.data, host.data, host.layout.bytes()), 0) << count;
  }
}

Loop binary(Opcode opcode, DType dtype = f32) {
  LoopCase loop({1});
  const int first = loop.load(dtype);
  loop.store(loop.compute(opcode, first, loop.load(dtype)), dtype);
  return loop.loop;
}

/// Two branches that meet, with a product in one and memory used twice in the other.
Trial diamond(int seed) {
  Trial trial;
  trial.generator.seed(seed);
  const Layout square = row_major_layout(f64, {48, 48});
  const Operand a = trial.input(square, -3, 3), b = trial.input(square, -3, 3);
  const Operand left = trial.intermediate(square), right = trial.intermediate(square);
  trial.add(prim::Matmul{}, {a, b}, {left});
  trial.add(binary(Opcode::add, f64), {a, b}, {right});
  trial.add(binary(Opcode::multiply, f64), {left, right}, {trial.output(square)});
  trial.add(binary(Opcode::subtract, f64), {a, b}, {right});
  trial.add(prim::Matmul{}, {right, left}, {trial.output(square)});
  return trial;
}

class Plans : public InEachMode {};
INSTANTIATE_TEST_SUITE_P(Gpu, Plans, ::testing::Values(Mode::eager, Mode::whole_program), mode_name);

TEST_P(Plans, RunFromManyThreadsOnMovingArguments) {
  const Trial::Runner run = load(diamond(0).plan);
  std::array<std::jthread, 4> threads;
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      for (int seed = 20 * thread; seed < 20 * (thread + 1); ++seed) {
        const Trial trial = diamond(seed);
        trial.expect_near(trial.on_gpu(run, seed % 5 == 4 ? 1 : 0), trial.on_cpu());
      }
    });
  }
}

TEST_P(Plans, TakeConstantsAndPortsOnTheHost) {
  Trial trial;
  const Layout vector = row_major_layout(f32, {20000}), number{f32, vector.shape, {0}};
  const Operand batch = trial.input(vector), scaled = trial.intermediate(vector);
  Operand rate = trial.input(row_major_layout(f32, {}));
  rate.layout = number;
  trial.plan.constants = {poisoned(row_major_layout(u8, {3})), poisoned(row_major_layout(f32, {}))};
  write(trial.plan.constants[1], 0, 10);
  trial.add(binary(Opcode::multiply), {batch, rate}, {scaled});
  trial.add(binary(Opcode::add), {scaled, {Operand::Place::constant, 1, 0, number}}, {trial.output(vector)});
  trial.plan.inputs[0].device = trial.plan.inputs[1].device = trial.plan.outputs[0].device = cpu;

  const Trial::Runner run = load(trial.plan);
  const Array result = poisoned(vector);
  int element = 0;
  for (const int factor : {2, 2, 3}) {
    write(trial.inputs[0], 19999, ++element);
    write(trial.inputs[1], 0, factor);
    run(std::array{trial.inputs[0].data, trial.inputs[1].data, result.data});
    EXPECT_EQ(read(result, 19999), element * factor + 10);
  }
}

/// Checks labels for ten classes, and doubles some state.
Trial checked_step() {
  Trial trial;
  const Layout labels = row_major_layout(i64, {500}), state = row_major_layout(f32, {1000});
  trial.add(prim::CheckIndex{10, prim::CheckIndex::Meaning::label}, {trial.input(labels, 0, 10)},
            {trial.intermediate(labels)});
  trial.plan.steps[0].site = {"cross_entropy", Caller({}, "train.cc", 41)};
  const Operand old = trial.input(state, 3, 4);
  trial.add(binary(Opcode::add), {old, old}, {trial.output(state)});
  trial.plan.outputs[0].replaces = 1;
  trial.plan.first_commit = 1;
  return trial;
}

TEST(Faults, HoldBackEveryCommitUntilTheyAreRead) {
  WG_NEEDS_GPU();
  const Trial trial = checked_step();
  const auto step = cuda_backend().load(trial.plan, {.whole_program = true});
  const OnDevice good(trial.inputs[0]), state(trial.inputs[1]), moved(poisoned(trial.inputs[1].layout));
  write(trial.inputs[0], 321, 12);
  const OnDevice bad(trial.inputs[0]);

  step->run(std::array{good.data(), state.data(), state.data()});
  step->run(std::array{bad.data(), state.data(), state.data()});
  step->run(std::array{good.data(), state.data(), moved.data()});
  const CallScope reading("item", {});
  EXPECT_THAT([&] { state.to_host(); },
              ThrowsError(ErrorKind::index, HasSubstr("train.cc:41: cross_entropy: label 12 ")));
  EXPECT_EQ(read(state.to_host(), 999), 6);
  EXPECT_EQ(read(moved.to_host(), 999), 6);

  step->run(std::array{good.data(), state.data(), state.data()});
  EXPECT_EQ(read(state.to_host(), 999), 12);
}

TEST(Faults, HoldBackALibrarysWritesToo) {
  WG_NEEDS_GPU();
  Trial trial = checked_step();
  const Layout square = row_major_layout(f64, {5, 5});
  const Operand factor = trial.input(square, 1, 2);
  trial.input(square, 7, 8);
  trial.add(prim::Matmul{}, {factor, factor}, {trial.output(square)});
  trial.plan.outputs[1].replaces = 3;
  const auto step = cuda_backend().load(trial.plan, {.whole_program = true});
  EXPECT_EQ(read(trial.on_gpu([&](auto arguments) { step->run(arguments); })[1], 24), 5);

  write(trial.inputs[0], 0, 10);
  const auto fail_and_read = [&](auto arguments) {
    step->run(arguments);
    EXPECT_THROW(cuda_backend().copy_to_host(nullptr, nullptr, 0), Error);
  };
  EXPECT_EQ(read(trial.on_gpu(fail_and_read)[1], 24), 7);
}

TEST(Faults, OfAnEagerOperationAreThrownByItself) {
  WG_NEEDS_GPU();
  const Trial trial = checked_step();
  const auto step = cuda_backend().load(trial.plan, {});
  write(trial.inputs[0], 0, -1);
  const OnDevice bad(trial.inputs[0]), state(trial.inputs[1]);
  EXPECT_THAT(
      [&] {
        step->run(std::array{bad.data(), state.data(), state.data()});
      },
      ThrowsError(ErrorKind::index, HasSubstr("label -1 ")));
  EXPECT_NO_THROW(state.to_host());
}

}  // namespace
}  // namespace wengert::testing
