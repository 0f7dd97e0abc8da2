#include "base/trim.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <thread>

namespace wengert::testing {
namespace {

[[noreturn]] void trim_on_two_threads() {
  std::atomic<int> absent = 2;
  const auto trim = [&] {
    // A barrier that sleeps would wake them too far apart.
    for (--absent; absent > 0;) {
    }
    trim_heap();
  };
  { const std::jthread first(trim), second(trim); }
  std::_Exit(0);
}

// A sanitizer brings its own allocator, so there a new process has yet to set up glibc's.
TEST(Trim, IsFirstCalledOnTwoThreadsAtOnce) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (int process = 0; process < 10; ++process)
    EXPECT_EXIT(trim_on_two_threads(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace wengert::testing
