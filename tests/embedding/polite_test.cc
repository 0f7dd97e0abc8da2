#include <dlfcn.h>
#include <sched.h>

#include <cfenv>
#include <csignal>
#include <latch>
#include <thread>

#include "base/cpus.h"
#include "base/process_lock.h"
#include "base/team.h"
#include "base/trim.h"
#include "embedding/host.h"
#include "support/tensors.h"
#include "wengert/data/stream.h"

namespace wengert::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;

// Compiles, takes large blocks and uses the pool. Returns whether the result was right.
bool does_some_of_everything(int size = 300) {
  const ThreadCountScope threads(4);
  const auto f = compile(grad([](const Tensor& x) { return sum(matmul(x, x)); }));
  return mean(f(ones({size, size})) + zeros({16, size, size})).item<double>() == 2 * size;
}

data::Stream<int> counting() {
  return data::stream([next = 0]() mutable { return std::optional(next++); }).prefetch();
}

std::size_t other_threads() { return status_of_other_threads("State").size(); }

bool comes_true(FunctionRef<bool()> condition) {
  for (int attempt = 0; attempt < 10'000 && !condition(); ++attempt) std::this_thread::sleep_for(2ms);
  return condition();
}

TEST(Polite, IdleThreadsSleepAndNeverWake) {
  ASSERT_TRUE(does_some_of_everything());
  auto stream = counting();
  stream.next();
  EXPECT_TRUE(comes_true([] {
    const auto switches = status_of_other_threads("voluntary_ctxt_switches");
    std::this_thread::sleep_for(100ms);
    return ::testing::Value(status_of_other_threads("State"), Each("S (sleeping)")) &&
           switches == status_of_other_threads("voluntary_ctxt_switches");
  }));
}

TEST(Polite, ItsThreadsTakeNoSignalsAndItHandlesNone) {
  ASSERT_TRUE(does_some_of_everything());
  auto stream = counting();
  stream.next();
  const std::vector<std::string> masks = status_of_other_threads("SigBlk");
  ASSERT_FALSE(masks.empty());
  sigset_t own;
  pthread_sigmask(SIG_BLOCK, nullptr, &own);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM, SIGUSR1, SIGUSR2, SIGWINCH}) {
    for (const std::string& mask : masks)
      EXPECT_TRUE(std::stoull(mask, nullptr, 16) >> (signal - 1) & 1) << signal;
    EXPECT_FALSE(sigismember(&own, signal)) << signal;
  }
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
#ifdef __SANITIZE_ADDRESS__
    if (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE) continue;  // The sanitizer's.
#endif
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << signal;
  }
}

TEST(Polite, PrintsNothing) {
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  const auto shift = compile([](const Tensor& x, int amount) { return wg::log(x - amount); });
  for (int amount = 0; amount < 300; ++amount) shift(tensor(1.0), amount);
  EXPECT_FALSE(attempt([] { return matmul(ones({2, 3}), ones({2, 3})); }));
  EXPECT_TRUE(does_some_of_everything());
  EXPECT_EQ(::testing::internal::GetCapturedStderr() + ::testing::internal::GetCapturedStdout(), "");
}

TEST(Polite, LeavesTheFloatingPointModeAlone) {
  const auto is_callers_mode = [] {
    const volatile float least = std::numeric_limits<float>::denorm_min();
    return 1 + least > 1 && least + least > least;  // Rounded up, and not flushed to zero.
  };
  int callbacks_in_that_mode = 0;
  const Operation refuse(
      "refuse", [](const std::vector<Spec>& specs) { return specs; },
      [&](const Buffers& /*buffers*/) {
        callbacks_in_that_mode += static_cast<int>(is_callers_mode());
        throw std::domain_error("refused");
      });
  const auto f = compile([](const Operation& operation, const Tensor& x) { return operation(matmul(x, x)); });
  const ThreadCountScope threads(4);
  std::fesetround(FE_UPWARD);
  does_some_of_everything();
  EXPECT_THROW(refuse(ones({300, 300})), std::domain_error);
  EXPECT_THROW(f(refuse, ones({300, 300})), std::domain_error);
  const bool is_kept = is_callers_mode();
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(is_kept);
  EXPECT_EQ(callbacks_in_that_mode, 2);
  EXPECT_FALSE(is_callers_mode());
}

bool pin_to_one_cpu() {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  return sched_setaffinity(0, sizeof one, &one) == 0;
}

TEST(Polite, StartsNoThreadsBeyondItsCpusOrItsCount) {
  ASSERT_TRUE(does_some_of_everything());
  EXPECT_EQ(in_child([] { return pin_to_one_cpu() && does_some_of_everything() && other_threads() == 0; }),
            Outcome::passed);
  EXPECT_EQ(in_child([] {
              const ThreadCountScope alone(1);
              const auto product = [] { return std::optional(matmul(ones({300, 300}), ones({300, 300}))); };
              auto stream = data::stream(product).prefetch();
              return stream.next() && product() && other_threads() == 1;
            }),
            Outcome::passed);
}

TEST(Polite, OnePinnedThreadDoesNotLimitTheOthers) {
  if (usable_cpus() < 2) GTEST_SKIP() << "there is no worker on one CPU";
  EXPECT_EQ(in_child([] {
              bool has_run_pinned = false;
              std::jthread([&] { has_run_pinned = pin_to_one_cpu() && does_some_of_everything(); }).join();
              return has_run_pinned && comes_true([] { return other_threads() == 0; }) &&
                     does_some_of_everything() && other_threads() > 0;
            }),
            Outcome::passed);
}

TEST(Polite, TrimsTheHeapOnlyForAPlanThatIsLargeBesideIt) {
  const std::vector<char> host(std::size_t{64} << 20, 1);
  EXPECT_FALSE(is_large_for_process(host.size() / 10));
  EXPECT_TRUE(is_large_for_process(host.size() * 10));
}

TEST(Fork, WorksWhileAnotherThreadHoldsTheLockAndThePool) {
  std::latch holding(1), forked(1);
  const std::jthread holder([&] {
    const Team team(2);
    {
      const ProcessLock lock;
      holding.count_down();
      std::this_thread::sleep_for(50ms);
    }
    forked.wait();
  });
  holding.wait();
  EXPECT_EQ(
      in_child([] { return does_some_of_everything() && (other_threads() > 0) == (usable_cpus() > 1); }),
      Outcome::passed);
  forked.count_down();
}

TEST(Fork, WorksAtAnyMoment) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's own allocator may stay locked in the child";
#endif
  const auto shared = compile([](const Tensor& x, int amount) { return x + amount; });
  const std::jthread other([&](const std::stop_token& stop) {
    for (int amount = 0; !stop.stop_requested(); ++amount) {
      shared(tensor(1), amount);
      if (amount % 20 == 0) does_some_of_everything();
    }
  });
  for (int child = 0; child < 20; ++child) {
    ASSERT_EQ(in_child([&] { return shared(tensor(1), -3).item<int>() == -2 && does_some_of_everything(); }),
              Outcome::passed);
  }
}

TEST(Fork, LeavesAPrefetchingStreamToTheParent) {
  std::optional stream = counting();
  EXPECT_EQ(stream->next(), 0);
  EXPECT_EQ(in_child([&] {
              const auto item = attempt([&] { return stream->next(); });
              stream.reset();
              return !item && std::string(item.error().what()).find("fork") != std::string::npos &&
                     counting().next() == 0;
            }),
            Outcome::passed);
  EXPECT_EQ(stream->next(), 1);
}

// Its destructor runs after those of the library's statics, which are made later.
struct UserOfTheLibraryAtExit {
  ~UserOfTheLibraryAtExit() {
    if (is_armed && !does_some_of_everything(200)) std::_Exit(1);
  }
  bool is_armed = false;
};
[[gnu::init_priority(101)]] UserOfTheLibraryAtExit user_at_exit;

[[noreturn]] void exit_while_working() {
  user_at_exit.is_armed = true;
  static std::latch working(1);
  std::thread([] {
    does_some_of_everything();
    for (working.count_down();;) does_some_of_everything();
  }).detach();
  working.wait();
  std::exit(0);
}

TEST(Exit, IsCleanWhileThreadsAndStaticsStillCompute) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_while_working(), ::testing::ExitedWithCode(0), "^$");
}

#ifdef PLUGIN
TEST(Plugin, TakesItsThreadsAlongWhenItIsUnloaded) {
  const std::size_t before = other_threads();
  for (int round = 0; round < 2; ++round) {
    void* const plugin = dlopen(PLUGIN, RTLD_NOW);
    ASSERT_NE(plugin, nullptr) << dlerror();
    // The C library unloads nothing while a thread that has used it lives.
    std::jthread([&] { EXPECT_EQ(reinterpret_cast<double (*)()>(dlsym(plugin, "compute"))(), 300); }).join();
    EXPECT_EQ(other_threads() > before || usable_cpus() == 1, true);
    dlclose(plugin);
    EXPECT_EQ(dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD), nullptr);
    EXPECT_TRUE(comes_true([&] { return other_threads() <= before; }));
  }
}
#endif

}  // namespace
}  // namespace wengert::testing
