#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <queue>
#include <thread>

#include "base/fail.h"
#include "base/signals.h"
#include "wengert/base/threads.h"
#include "wengert/data/stream.h"
#include "wengert/distributed/ranks.h"

namespace wengert::data::detail {
namespace {

class Prefetcher {
 public:
  Prefetcher(Source source, std::int64_t depth) : source_(std::move(source)), depth_(depth) {
    const SignalsBlocked blocked;
    thread_ = std::thread([this, threads = thread_count(), is_alone = distributed::size() == 1] {
      const ThreadCountScope limit(threads);
      std::optional<distributed::Alone> alone;
      if (is_alone) alone.emplace();
      produce();
    });
  }
  ~Prefetcher() {
    finish();
    thread_.join();
  }
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  /// False in a forked child, which has no thread to read from or to wait for, and may find it half way
  /// through.
  bool is_at_home() const { return getpid() == home_; }

  std::shared_ptr<void> next() {
    if (!is_at_home()) {
      fail(ErrorKind::value,
           "prefetch: this stream's thread stayed in the parent process.\n  Make the stream after the fork.");
    }
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || is_finished_; });
    if (ready_.empty()) {
      if (breakdown_) std::rethrow_exception(breakdown_);
      return nullptr;
    }
    Outcome outcome = std::move(ready_.front());
    ready_.pop();
    changed_.notify_all();
    if (outcome.failure) std::rethrow_exception(outcome.failure);
    return std::move(outcome.item);
  }

 private:
  /// An item, or the exception in its place. With neither, the source has ended.
  struct Outcome {
    std::shared_ptr<void> item;
    std::exception_ptr failure;
  };

  Outcome attempt() {
    try {
      return {source_(), nullptr};
    } catch (...) {
      return {nullptr, std::current_exception()};
    }
  }

  void produce() {
    while (wait_for_room()) {
      Outcome outcome = attempt();
      if (!outcome.item && !outcome.failure) break;
      const std::lock_guard lock(mutex_);
      try {
        ready_.push(std::move(outcome));
      } catch (const std::bad_alloc&) {
        breakdown_ = std::current_exception();
        break;
      }
      changed_.notify_all();
    }
    finish();
  }

  /// Returns false if the reader has gone.
  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return std::ssize(ready_) < depth_ || is_finished_; });
    return !is_finished_;
  }

  void finish() {
    const std::lock_guard lock(mutex_);
    is_finished_ = true;
    changed_.notify_all();
  }

  Source source_;
  std::int64_t depth_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::queue<Outcome> ready_;
  bool is_finished_ = false;
  std::exception_ptr breakdown_;  // Ends the stream, since an item was lost for want of memory.
  pid_t home_ = getpid();
  std::thread thread_;
};

}  // namespace

Source prefetched(Source source, std::int64_t depth) {
  if (depth < 1) fail(ErrorKind::value, "the depth is {}, but must be at least 1.", depth);
  try {
    const std::shared_ptr<Prefetcher> prefetcher(new Prefetcher(std::move(source), depth),
                                                 [](Prefetcher* unused) {
                                                   if (unused->is_at_home()) delete unused;
                                                 });
    return [prefetcher] { return prefetcher->next(); };
  } catch (const std::system_error& error) {
    fail(ErrorKind::memory, "cannot start a thread: {}.", error.what());
  }
}

}  // namespace wengert::data::detail
