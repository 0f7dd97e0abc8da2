#pragma once

// All that the engine knows of other processes. src/mpi provides it.

#include <cstddef>
#include <string>

#include "wengert/base/shape.h"

namespace wengert {

/// How the ranks' operands become each rank's result: their sum, the root's, or all of them end to end.
enum class Pattern : std::uint8_t { all_reduce, broadcast, all_gather };

std::string_view name(Pattern pattern);

/// One collective, which must be the same on all ranks.
struct Message {
  Pattern pattern = Pattern::all_reduce;
  DType dtype = f32;
  Device device = cpu;
  int root = 0;
  std::int64_t count = 0;      ///< Elements from each rank.
  std::uint32_t contents = 0;  ///< A hash of the shapes that are packed in it.

  /// MPI counts in `int`.
  static constexpr std::int64_t max_count = 0x7FFFFFFF;

  /// Large messages start in order among themselves, and so do the others, but each rank may interleave the
  /// two kinds in its own way. Below this size, a message costs latency and little else.
  bool is_large() const { return count * size_of(dtype) >= 64 << 10; }
};

class Transport {
 public:
  /// `source` and `target` are on the host, do not overlap, and are in use until `finish(target)`. A large
  /// message travels in the meantime.
  virtual void start(const Message& message, const std::byte* source, std::byte* target) = 0;
  /// Waits for all ranks, and throws Error unless they name the same message. Comes before each `finish`, in
  /// the program's order.
  virtual void agree(const Message& message) = 0;
  virtual void finish(const std::byte* target) = 0;

  int rank = 0, size = 1;
  int rank_on_host = 0;

 protected:
  ~Transport() = default;
};

/// Null unless the process has joined others. A transport lasts as long as the process.
Transport* joined_transport();
void set_joined_transport(Transport* transport);

/// Counts the `distributed::Alone` scopes on this thread.
inline constinit thread_local int alone_scopes = 0;

/// The number of ranks that this thread works with.
inline int rank_count() {
  const Transport* transport = joined_transport();
  return transport == nullptr || alone_scopes > 0 ? 1 : transport->size;
}

}  // namespace wengert
