#include "io/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "base/signals.h"
#include "wengert/base/threads.h"

namespace wengert::io {
namespace {

// A few threads use up the bandwidth of memory, and each holds a tensor.
constexpr std::int64_t max_readers = 4;
// Reading this much takes ten times as long as starting a thread.
constexpr std::int64_t bytes_per_reader = 8 << 20;

}  // namespace

void for_each_read(const TensorFile& file, std::size_t count, FunctionRef<void(std::size_t)> work) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> next = 0;
  const auto take_work = [&, site = CallScope::current(), threads = thread_count()] {
    const CallScope scope(site);
    const ThreadCountScope limit(threads);
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        failures[index] = std::current_exception();
        next = count;
      }
    }
  };
  const std::int64_t readers =
      std::min<std::int64_t>({thread_count(), max_readers, file.size() / bytes_per_reader});
  {
    // Each future waits for its thread. One that could get no thread does nothing.
    std::vector<std::future<void>> helpers;
    while (file.allows_threads() && std::ssize(helpers) + 1 < readers) {
      const SignalsBlocked blocked;
      helpers.push_back(std::async(take_work));
    }
    take_work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace wengert::io
