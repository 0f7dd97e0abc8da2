#include "wengert/base/threads.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/cpus.h"
#include "base/fail.h"

namespace wengert {
namespace {

constexpr int max_threads = 1024;

constinit thread_local int count_on_this_thread = 0;

// 0 until it is first needed.
constinit std::atomic<int> count_of_process = 0;

int default_count(int limit = max_threads) {
  const char* setting = std::getenv("WENGERT_THREADS");
  if (setting == nullptr || *setting == '\0')
    return std::clamp(std::min(process_cpus(), cpu_quota().value_or(limit)), 1, limit);
  const std::string_view text = setting;
  int count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (*end != '\0' || count < 1 || count > max_threads) {
    fail(ErrorKind::value, "WENGERT_THREADS is \"{}\", but must be a number from 1 to {}.", text,
         max_threads);
  }
  return count;
}

}  // namespace

int thread_count() {
  if (count_on_this_thread > 0) return count_on_this_thread;
  if (count_of_process.load(std::memory_order_relaxed) == 0) count_of_process = default_count();
  return count_of_process.load(std::memory_order_relaxed);
}

void limit_default_threads(int count) { count_of_process = default_count(std::min(count, max_threads)); }

ThreadCountScope::ThreadCountScope(int count) {
  if (count < 1 || count > max_threads) {
    fail(ErrorKind::value, "a thread count must be from 1 to {}, not {}.", max_threads, count);
  }
  previous_ = std::exchange(count_on_this_thread, count);
}

ThreadCountScope::~ThreadCountScope() { count_on_this_thread = previous_; }

}  // namespace wengert
