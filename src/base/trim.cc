#include "base/trim.h"

#include <unistd.h>

#include <fstream>
#include <mutex>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace wengert {

void trim_heap() {
#ifdef __GLIBC__
  // In a program with another allocator, the first call sets up glibc's heap, which is safe on one thread
  // only.
  static std::once_flag first_call;
  bool is_trimmed = false;
  std::call_once(first_call, [&] {
    malloc_trim(0);
    is_trimmed = true;
  });
  if (!is_trimmed) malloc_trim(0);
#endif
}

bool is_large_for_process(std::size_t bytes) {
  // The smallest process has a few megabytes, so small plans need not ask.
  constexpr std::size_t least_bytes = std::size_t{1} << 20, share = 8;
  if (bytes < least_bytes) return false;
  std::size_t pages = 0, resident_pages = 0;
  return std::ifstream("/proc/self/statm") >> pages >> resident_pages &&
         bytes >= resident_pages * sysconf(_SC_PAGESIZE) / share;
}

}  // namespace wengert
