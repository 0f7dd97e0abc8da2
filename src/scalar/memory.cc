#include "wengert/scalar/memory.h"

#include <sys/mman.h>
#include <unistd.h>
#ifdef MADV_HUGEPAGE
#include <malloc.h>
#endif

#include <atomic>
#include <cstdlib>

#include "base/fail.h"
#include "base/process_lock.h"
#include "base/thread_instance.h"

namespace wengert::scalar {
namespace {

constexpr std::size_t most_kept_bytes = std::size_t{1} << 30;

std::atomic<std::size_t>& limit() {
  return made_once([] {
    return std::atomic(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 2);
  });
}

/// Blocks nest, so a stack gives each the memory that served the same purpose last time.
struct Spares {
  struct Spare {
    void* data;
    std::size_t bytes;
  };

  ~Spares() { clear(); }

  void clear() {
    while (count > 0) std::free(blocks[--count].data);
    bytes = 0;
  }

  static constexpr int capacity = 16;
  Spare blocks[capacity];
  int count = 0;
  std::size_t bytes = 0;
};

/// A tape that is too large to keep would spend most of its time in faults on small pages.
void ask_for_huge_pages([[maybe_unused]] void* block) {
#ifdef MADV_HUGEPAGE
  // From this size on, glibc gives a block a mapping of its own.
  constexpr std::size_t least_bytes = std::size_t{32} << 20;
  const std::size_t bytes = malloc_usable_size(block);
  if (bytes < least_bytes) return;
  // Advice on just a part would split that mapping, and realloc could no longer move it without a copy.
  const std::size_t header = reinterpret_cast<std::uintptr_t>(block) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<char*>(block) - header, header + bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace

std::size_t memory_limit() { return limit().load(std::memory_order_relaxed); }
void set_memory_limit(std::size_t bytes) { limit().store(bytes, std::memory_order_relaxed); }

void release_memory() {
  if (Spares* spares = thread_instance<Spares>()) spares->clear();
}

namespace detail {

std::uint64_t new_base() {
  // Threads take numbers in batches, so that short tapes do not contend for the counter.
  constexpr std::uint32_t batch = 256;
  static std::atomic<std::uint32_t> next_batch = 0;
  thread_local std::uint32_t next = 0;
  for (;;) {
    if (next % batch == 0) next = next_batch.fetch_add(batch, std::memory_order_relaxed);
    const std::uint64_t base = std::uint64_t{next++} << 32;
    if (base != 0 && base != no_base) return base;
  }
}

Block::Block() {
  Spares* spares = thread_instance<Spares>();
  if (spares == nullptr || spares->count == 0) return;
  const Spares::Spare& spare = spares->blocks[--spares->count];
  data_ = spare.data;
  bytes_ = spare.bytes;
  spares->bytes -= bytes_;
}

Block::~Block() {
  Spares* spares = thread_instance<Spares>();
  if (spares == nullptr || spares->count == Spares::capacity || spares->bytes + bytes_ > most_kept_bytes) {
    std::free(data_);
    return;
  }
  spares->blocks[spares->count++] = {data_, bytes_};
  spares->bytes += bytes_;
}

void Block::reserve(std::size_t bytes) {
  if (bytes <= bytes_) return;
  void* grown = std::realloc(data_, bytes);
  if (grown == nullptr) fail(ErrorKind::memory, "cannot allocate {} bytes for a tape.", bytes);
  ask_for_huge_pages(grown);
  data_ = grown;
  bytes_ = bytes;
}

}  // namespace detail
}  // namespace wengert::scalar
