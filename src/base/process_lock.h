#pragma once

#include <atomic>
#include <cstddef>
#include <new>

namespace wengert {

/// Holds the one lock for what threads share but seldom touch. It nests, and `fork` waits for it, so a child
/// never finds it taken. Run no user's code under it, destructors included.
class ProcessLock {
 public:
  ProcessLock();
  ~ProcessLock();
  ProcessLock(const ProcessLock&) = delete;
  ProcessLock& operator=(const ProcessLock&) = delete;
};

/// What the lambda `make` returned at the first call that did not throw.
///
/// Unlike a static, it is never destroyed, so threads may use it while the process exits, and a forked child
/// never waits for a thread of its parent to finish making it.
template <class Make>
auto& made_once(Make make) {
  using T = decltype(make());
  alignas(T) static constinit std::byte storage[sizeof(T)] = {};
  static constinit std::atomic<T*> made = nullptr;
  if (made.load(std::memory_order_acquire) == nullptr) [[unlikely]] {
    const ProcessLock lock;
    if (made.load() == nullptr) made.store(new (storage) T(make()));
  }
  return *made.load(std::memory_order_relaxed);
}

}  // namespace wengert
