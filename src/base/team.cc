#include "base/team.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "base/cpus.h"
#include "base/signals.h"

namespace wengert {
namespace {

using namespace std::chrono_literals;

// Long enough to bridge the gap between two steps of a training loop; waking a sleeper costs about 50 us.
constexpr auto spin_before_sleep = 500us;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// The rounding and flush-to-zero settings, which must be the caller's on every thread for results to repeat.
struct FloatingPointMode {
#if defined(__x86_64__)
  static std::uint64_t get() { return __builtin_ia32_stmxcsr() & ~0x3FU; }  // Less the sticky flags.
  static void set(std::uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
  static std::uint64_t get() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif
};

// Where one thread waits for another. It never yields: that would hand a whole time slice to any busy
// process, at each of a step's hundreds of meetings, whereas a sleeper is given the core back when it is
// woken.
class Signal {
 public:
  // Returns once `ready()`, or after any `notify` that finds it asleep.
  template <class Ready>
  void wait(Ready ready) {
    if (spin(ready)) return;
    for (const auto start = Clock::now(); Clock::now() < start + spin_before_sleep;) {
      if (spin(ready)) return;
    }
    std::unique_lock lock(mutex_);
    asleep_.store(true);
    if (!ready()) wake_.wait(lock);
    asleep_.store(false);
  }

  void notify() {
    if (!asleep_.load()) return;
    mutex_.lock();  // So that a thread on its way to sleep gets there first.
    mutex_.unlock();
    wake_.notify_one();
  }

 private:
  using Clock = std::chrono::steady_clock;

  // For a few microseconds, which is long beside a look at the clock.
  template <class Ready>
  static bool spin(Ready ready) {
    for (int attempt = 0; attempt < 200; ++attempt) {
      if (ready()) return true;
      relax();
    }
    return false;
  }

  std::atomic<bool> asleep_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// One thread's run of parts.
struct Share {
  const FunctionRef<void(int)>* work = nullptr;
  int begin = 0, end = 0;

  // Stops at the first part that throws, and returns what it threw.
  std::exception_ptr run() const {
    try {
      for (int part = begin; part < end; ++part) (*work)(part);
    } catch (...) {
      return std::current_exception();
    }
    return nullptr;
  }
};

class alignas(64) Worker {
 public:
  Worker() {
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { serve(); });
  }
  ~Worker() {
    state_.store(State::dismissed);
    posted_.notify();
    thread_.join();
  }

  void post(const Share& share) {
    share_ = share;
    mode_ = FloatingPointMode::get();
    state_.store(State::posted);
    posted_.notify();
  }

  // Does the posted share here if the thread has not begun it. Returns what it threw.
  std::exception_ptr finish() {
    run_if_posted();
    const auto is_idle = [&] { return state_.load() == State::idle; };
    while (!is_idle()) finished_.wait(is_idle);
    return error_ ? std::exchange(error_, nullptr) : nullptr;
  }

  // It began with those of whichever thread first needed it.
  void keep_to(const cpu_set_t& cpus) {
    if (CPU_EQUAL(&cpus, &cpus_)) return;
    cpus_ = cpus;
    pthread_setaffinity_np(thread_.native_handle(), sizeof cpus_, &cpus_);
  }

  Worker*& next() { return next_; }

 private:
  enum class State { idle, posted, running, dismissed };

  bool is_posted() const { return state_.load() == State::posted; }

  void run_if_posted() {
    State expected = State::posted;
    if (!is_posted() || !state_.compare_exchange_strong(expected, State::running)) return;
    if (FloatingPointMode::get() != mode_) FloatingPointMode::set(mode_);
    error_ = share_.run();
    state_.store(State::idle);
    finished_.notify();
  }

  void serve() {
#ifdef __linux__
    pthread_setname_np(pthread_self(), "wengert");
#endif
    while (state_.load() != State::dismissed) {
      // Any wake-up will do: the share may be gone already, but more are on their way.
      posted_.wait([&] {
        const State state = state_.load();
        return state == State::posted || state == State::dismissed;
      });
      run_if_posted();
    }
  }

  // What a hand-over passes between the cores fits one cache line.
  std::atomic<State> state_ = State::idle;
  Share share_;
  std::uint64_t mode_ = 0;
  std::exception_ptr error_;
  alignas(64) Signal posted_;
  alignas(64) Signal finished_;
  alignas(64) Worker* next_ = nullptr;
  cpu_set_t cpus_{};
  std::thread thread_;
};

// Read once on each thread, since asking is a system call.
constinit thread_local int cpus_of_this_thread = 0;
constinit thread_local cpu_set_t affinity_of_this_thread{};

}  // namespace

class Pool {
 public:
  bool acquire(int size) {
    if (cpus_of_this_thread == 0) {
      cpus_of_this_thread = usable_cpus();
      sched_getaffinity(0, sizeof(cpu_set_t), &affinity_of_this_thread);
    }
    // More threads than CPUs would only take turns, so each does several parts instead.
    const int threads = std::min(size, cpus_of_this_thread);
    if (threads == 1 || !try_hold()) return false;
    try {
      Worker** worker = &first_;
      for (threads_ = 1; threads_ < threads; ++threads_, worker = &(*worker)->next()) {
        if (*worker == nullptr) *worker = new Worker;
        (*worker)->keep_to(affinity_of_this_thread);
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): those that there are do the work.
    }
    return true;
  }

  void release() { held_.store(false, std::memory_order_release); }

  void run(int parts, FunctionRef<void(int)> work) {
    const int threads = std::min(parts, threads_);
    const auto share = [&](int thread) {
      return Share{&work, parts * thread / threads, parts * (thread + 1) / threads};
    };
    Worker* worker = first_;
    for (int thread = 1; thread < threads; ++thread, worker = worker->next()) worker->post(share(thread));
    std::exception_ptr first_error = share(0).run();
    worker = first_;
    for (int thread = 1; thread < threads; ++thread, worker = worker->next()) {
      const std::exception_ptr error = worker->finish();
      if (!first_error) first_error = error;
    }
    if (first_error) std::rethrow_exception(first_error);
  }

  // A forked child has none of its parent's threads, and their locks may be held. It may also choose other
  // CPUs.
  void forget_threads() {
    first_ = nullptr;
    threads_ = 1;
    cpus_of_this_thread = 0;
    release();
  }

  // From here on, every caller works alone. A pool that is in use is left to the end of the process.
  void close() {
    if (!try_hold()) return;
    while (first_ != nullptr) delete std::exchange(first_, first_->next());
  }

 private:
  bool try_hold() {
    return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire);
  }

  std::atomic<bool> held_ = false;
  int threads_ = 1;  // Of the team that holds it.
  Worker* first_ = nullptr;
};

namespace {

// It has no destructor, so operations still work during the destruction of statics.
constinit Pool the_pool;

// The threads must be gone before their code is, if that is in a plugin.
const struct PoolLifetime {
  PoolLifetime() {
    pthread_atfork(nullptr, nullptr, [] { the_pool.forget_threads(); });
  }
  ~PoolLifetime() { the_pool.close(); }
} pool_lifetime;

}  // namespace

Team::Team(int size) {
  if (size > 1 && the_pool.acquire(size)) pool_ = &the_pool;
}

Team::~Team() {
  if (pool_ != nullptr) pool_->release();
}

void Team::run_shared(int parts, FunctionRef<void(int)> work) { pool_->run(parts, work); }

}  // namespace wengert
