#pragma once

namespace wengert {

/// The most threads that an operation started on this thread may use, the caller included.
///
/// The default is `WENGERT_THREADS`, or else the number of CPUs that the process may run on, within its
/// container's limit. Results are bit-identical from run to run at a given count.
int thread_count();

/// Sets `thread_count()` on this thread until the scope ends. Throws Error unless 1 <= `count` <= 1024.
class ThreadCountScope {
 public:
  explicit ThreadCountScope(int count);
  ~ThreadCountScope();
  ThreadCountScope(const ThreadCountScope&) = delete;
  ThreadCountScope& operator=(const ThreadCountScope&) = delete;

 private:
  int previous_;
};

}  // namespace wengert
