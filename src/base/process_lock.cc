#include "base/process_lock.h"

#include <pthread.h>

#include <mutex>

namespace wengert {
namespace {

// Not a recursive mutex, which would not know its owner again in a child.
constinit std::mutex process_mutex;
constinit thread_local int process_lock_depth = 0;

void lock_process() {
  if (process_lock_depth++ == 0) process_mutex.lock();
}

void unlock_process() {
  if (--process_lock_depth == 0) process_mutex.unlock();
}

[[maybe_unused]] const int lock_across_fork = pthread_atfork(lock_process, unlock_process, unlock_process);

}  // namespace

ProcessLock::ProcessLock() { lock_process(); }

ProcessLock::~ProcessLock() { unlock_process(); }

}  // namespace wengert
