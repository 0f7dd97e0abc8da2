#include "base/memory.h"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <new>

#include "base/fail.h"
#include "base/poison.h"
#include "base/process_lock.h"
#include "base/trim.h"

namespace wengert {
namespace {

constexpr std::size_t kib = 1024, mib = 1024 * kib;

// Four classes to each doubling, so that a block wastes at most a fifth of itself.
constexpr int class_of(std::size_t bytes) {
  const std::size_t last_line = bytes == 0 ? 0 : (bytes - 1) / memory_alignment;
  const int shift = last_line < 8 ? 0 : static_cast<int>(std::bit_width(last_line)) - 3;
  return 4 * shift + static_cast<int>(last_line >> shift);
}

constexpr std::size_t size_of_class(int size_class) {
  const int shift = size_class < 8 ? 0 : size_class / 4 - 1;
  return (static_cast<std::size_t>(size_class - 4 * shift + 1) << shift) * memory_alignment;
}

// Each thread caches small and medium blocks without a lock. Medium ones that it has no room for, and large
// ones, are cached by the process.
constexpr std::size_t largest_small_block = 64 * kib, small_cache_limit = 4 * mib;
constexpr std::size_t largest_medium_block = 4 * mib, medium_cache_limit = 8 * mib;
constexpr std::size_t process_cache_limit = 1024 * mib;
constexpr std::size_t huge_page = 2 * mib;

std::align_val_t alignment_for(std::size_t bytes) {
  return std::align_val_t(bytes >= 2 * huge_page ? huge_page : memory_alignment);
}

void free_to_system(void* block, int size_class) {
  ASAN_UNPOISON_MEMORY_REGION(block, size_of_class(size_class));
  ::operator delete(block, alignment_for(size_of_class(size_class)));
}

// Free blocks by class, each list threaded through the blocks themselves.
template <std::size_t largest_block>
class FreeLists {
 public:
  void* take(int size_class) {
    void* block = heads_[size_class];
    if (block == nullptr) return nullptr;
    heads_[size_class] = *static_cast<void**>(block);
    bytes_ -= size_of_class(size_class);
    return block;
  }

  void put(void* block, int size_class) {
    ASAN_POISON_MEMORY_REGION(block, size_of_class(size_class));
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof(void*));
    *static_cast<void**>(block) = std::exchange(heads_[size_class], block);
    bytes_ += size_of_class(size_class);
  }

  void empty_into(void (*sink)(void* block, int size_class)) {
    for (int size_class = 0; bytes_ > 0; ++size_class) {
      while (void* block = take(size_class)) sink(block, size_class);
    }
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::array<void*, class_of(largest_block) + 1> heads_{};
  std::size_t bytes_ = 0;
};

// This and the threads' caches have no destructors, so tensors that die during the exit of a thread or
// process can still use them.
constinit FreeLists<process_cache_limit> process_cache;

void clear_process_cache() {
  auto blocks = [] {
    const ProcessLock lock;  // Not while freeing, which may take milliseconds.
    return std::exchange(process_cache, {});
  }();
  blocks.empty_into(free_to_system);
}

void* take_from_process(int size_class) {
  const ProcessLock lock;
  return process_cache.take(size_class);
}

void free_to_process(void* block, int size_class) {
  for (;; clear_process_cache()) {
    const ProcessLock lock;
    // Starting over drops sizes that are no longer asked for, which would otherwise fill the cache for good.
    if (process_cache.bytes() + size_of_class(size_class) <= process_cache_limit)
      return process_cache.put(block, size_class);
  }
}

template <std::size_t largest_block, void (*pass_on)(void* block, int size_class)>
class ThreadCache {
 public:
  void* take(int size_class) {
    void* block = lists_.take(size_class);
    // Full, and yet without what is asked for: it starts over, or a loop might never find room for its
    // blocks.
    if (block == nullptr && has_overflowed_) clear();
    return block;
  }

  void put(void* block, int size_class) {
    if (lists_.bytes() + size_of_class(size_class) <= capacity) return lists_.put(block, size_class);
    has_overflowed_ = true;
    pass_on(block, size_class);
  }

  void clear() {
    lists_.empty_into(pass_on);
    has_overflowed_ = false;
  }

  std::size_t capacity = 0;

 private:
  FreeLists<largest_block> lists_;
  bool has_overflowed_ = false;
};

constinit thread_local ThreadCache<largest_small_block, free_to_system> small_cache;
constinit thread_local ThreadCache<largest_medium_block, free_to_process> medium_cache;

struct ThreadCacheLifetime {
  ThreadCacheLifetime() {
    small_cache.capacity = small_cache_limit;
    medium_cache.capacity = medium_cache_limit;
  }
  ~ThreadCacheLifetime() {
    small_cache.capacity = medium_cache.capacity = 0;
    small_cache.clear();
    medium_cache.clear();
  }
};

// A plugin that is unloaded leaves no blocks behind.
const struct ProcessCacheLifetime {
  ~ProcessCacheLifetime() { clear_process_cache(); }
} process_cache_lifetime;

void* allocate_from_system(std::size_t bytes) {
  void* block = ::operator new(bytes, alignment_for(bytes), std::nothrow);
  if (block == nullptr) {
    free_large_blocks();
    free_small_blocks();
    block = ::operator new(bytes, alignment_for(bytes), std::nothrow);
  }
  if (block == nullptr) fail(ErrorKind::memory, "out of memory: cannot allocate {} bytes.", bytes);
#ifdef MADV_HUGEPAGE
  if (alignment_for(bytes) == std::align_val_t(huge_page)) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

[[gnu::noinline]] void* allocate_outside_thread(std::size_t bytes, int size_class) {
  static thread_local const ThreadCacheLifetime lifetime;
  const bool is_shared = bytes > largest_small_block && bytes <= process_cache_limit;
  void* block = is_shared ? take_from_process(size_class) : nullptr;
  return block != nullptr ? block : allocate_from_system(size_of_class(size_class));
}

}  // namespace

void* allocate_recycled(std::size_t bytes) {
  const int size_class = class_of(bytes);
  void* block = bytes <= largest_small_block    ? small_cache.take(size_class)
                : bytes <= largest_medium_block ? medium_cache.take(size_class)
                                                : nullptr;
  if (block == nullptr) block = allocate_outside_thread(bytes, size_class);
  ASAN_POISON_MEMORY_REGION(block, size_of_class(size_class));
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void free_recycled(void* block, std::size_t bytes) noexcept {
  const int size_class = class_of(bytes);
  if (bytes <= largest_small_block) return small_cache.put(block, size_class);
  if (bytes <= largest_medium_block) return medium_cache.put(block, size_class);
  if (bytes <= process_cache_limit) return free_to_process(block, size_class);
  free_to_system(block, size_class);
}

void free_large_blocks() {
  medium_cache.clear();
  clear_process_cache();
}

void free_small_blocks() { small_cache.clear(); }

Buffer::Buffer(std::byte* data, std::size_t bytes, Release release) {
  try {
    block_ = new (allocate_recycled(sizeof(Block))) Block{1, data, bytes, release};
  } catch (...) {
    release(data, bytes);
    throw;
  }
}

Buffer Buffer::allocate(std::size_t bytes) {
  static_assert(sizeof(Block) <= memory_alignment);
  auto* memory = static_cast<std::byte*>(allocate_recycled(memory_alignment + bytes));
  Buffer buffer;
  buffer.block_ = new (memory) Block{1, memory + memory_alignment, bytes, nullptr};
  return buffer;
}

void Buffer::destroy() noexcept {
  if (block_->release == nullptr) return free_recycled(block_, memory_alignment + block_->bytes);
  block_->release(block_->data, block_->bytes);
  free_recycled(block_, sizeof(Block));
}

}  // namespace wengert
