// The parts that decide things on the host, and so need no GPU.

#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "cuda/dependencies.h"
#include "cuda/generate/kernels.h"
#include "cuda/placement.h"
#include "cuda/runtime/nvrtc.h"
#include "cuda/trial.h"
#include "cuda/trials.h"
#include "wengert/base/error.h"

namespace wengert::testing {
namespace {

using gpu::View;
using Lists = std::vector<std::vector<int>>;

View floats(int first, int count, int base = View::arena) {
  return {base, 4 * first, row_major_layout(f32, {count})};
}
gpu::Launch launch(std::vector<View> inputs, std::vector<View> outputs) {
  return {{std::move(inputs), std::move(outputs)}};
}

TEST(Dependencies, FollowOverlapsAndLeaveOutWhatOthersImply) {
  const std::vector launches{launch({}, {floats(0, 8)}),
                             launch({floats(0, 4)}, {floats(8, 4)}),
                             launch({floats(0, 8)}, {floats(12, 4)}),
                             launch({floats(0, 1), floats(11, 2)}, {floats(16, 4)}),
                             launch({}, {floats(7, 1)}),
                             launch({}, {floats(0, 20, View::scratch)})};
  EXPECT_EQ(find_dependencies(launches), (Lists{{}, {0}, {0}, {2, 1}, {2}, {}}));
}

TEST(Dependencies, PutAWriteBackAfterTheReadsOfItsInput) {
  View state = floats(0, 4, View::first_port + 2);
  state.replaces = View::first_port;
  const std::vector launches{launch({floats(0, 4, View::first_port)}, {floats(0, 4)}),
                             launch({floats(0, 4, View::first_port + 1)}, {floats(4, 4)}),
                             launch({}, {state})};
  EXPECT_EQ(find_dependencies(launches), (Lists{{}, {}, {0}}));
}

TEST(Placement, PartsIntermediatesThatShareMemoryIfThereIsRoom) {
  Trial trial;
  const Operand first = trial.intermediate(row_major_layout(f32, {100}));
  Operand second = first;
  second.index = 1;
  trial.add(Loop{}, {}, {first, second});
  const auto overlap = [&](std::int64_t spare_bytes) {
    const gpu::Placement placement(trial.plan, {spare_bytes});
    const std::vector<View> views = placement.operands(trial.plan.steps[0]).outputs;
    EXPECT_LE(views[1].extent().end, placement.arena_bytes());
    return views[0].overlaps(views[1]);
  };
  EXPECT_FALSE(overlap(2000));
  EXPECT_TRUE(overlap(500));
}

TEST(Trials, AgreeOnlyWithinTheRoundingOfTheirPrecision) {
  using gpu::Precision;
  using Floats = std::vector<float>;
  constexpr float nan = std::numeric_limits<float>::quiet_NaN(), inf = std::numeric_limits<float>::infinity();
  const Floats expected{3, -4, nan};
  EXPECT_TRUE(agree(Floats{3.0001F, -4, nan}, expected, Precision::f32));
  EXPECT_FALSE(agree(Floats{3.002F, -4, nan}, expected, Precision::f32));
  EXPECT_TRUE(agree(Floats{3.02F, -4, nan}, expected, Precision::bf16));
  for (const Floats& wrong :
       {Floats{3.2F, -4, nan}, Floats{3, -4, 0}, Floats{nan, -4, nan}, Floats{inf, -4, nan}})
    EXPECT_FALSE(agree(wrong, expected, Precision::bf16));
}

TEST(Trials, RunOnNumbersThatBf16Holds) {
  const Layout layout = row_major_layout(f32, {20000});
  const gpu::LoopStep fill = gpu::random_fill({.layout = layout}, 7, 1);
  Trial trial;
  trial.add(fill.loop, {}, {trial.output(layout)});
  const Array numbers = trial.on_cpu()[0];
  std::set<double> seen, all;
  for (int index = 0; index < layout.count(); ++index) seen.insert(read(numbers, index));
  for (int step = -128; step < 128; ++step) all.insert(step / 128.0);
  EXPECT_EQ(seen, all);

  gpu::Sequence sequence;
  generate(fill, {.specialised = false}, sequence);
  expect_compiles({sequence});
}

class DiskCache : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }
  std::ptrdiff_t files() const { return std::distance(std::filesystem::directory_iterator(folder), {}); }

  const std::filesystem::path folder = ::testing::TempDir() + "wengert_cache_" + std::to_string(getpid());
  const gpu::DiskCache cache{folder};
};

TEST_F(DiskCache, KeepsValuesAndMissesDamagedOnes) {
  const std::string value("with\0zero", 9);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.keep("key", value);
  EXPECT_EQ(cache.find("key"), value);
  EXPECT_EQ(cache.find("other"), std::nullopt);
  ASSERT_EQ(files(), 1);
  const std::filesystem::path file = *std::filesystem::directory_iterator(folder);
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(DiskCache, KeepsNothingWhereItCannotWrite) {
  std::ofstream(folder) << "a file in the folder's place";
  cache.keep("key", "value");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(DiskCache, HoldsMachineCodeForEachArchitecture) {
  const std::string sources[] = {"extern \"C\" __global__ void nothing() {}"};
  const std::vector<std::string> first = gpu::compile(sources, 90, cache);
  EXPECT_NE(gpu::compile(sources, 80, cache), first);
  EXPECT_EQ(gpu::compile(sources, 90, cache), first);
  EXPECT_EQ(files(), 2);
}

TEST_F(DiskCache, HoldsNothingOfASourceThatIsRejected) {
  const std::string sources[] = {"nonsense"};
  EXPECT_THAT([&] { gpu::compile(sources, 90, cache); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("NVRTC")));
  EXPECT_FALSE(std::filesystem::exists(folder));
}

}  // namespace
}  // namespace wengert::testing
