#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/layout.h"

namespace wengert {

/// A cache line, and the widest vector.
inline constexpr std::int64_t memory_alignment = 64;

/// Aligned host memory from a bounded cache of freed blocks, so that a loop in a steady state never reaches
/// the system's allocator. Throws Error when memory is exhausted.
void* allocate_recycled(std::size_t bytes);
/// `bytes` is the size that was asked for. Any thread may give a block back.
void free_recycled(void* block, std::size_t bytes) noexcept;

/// Makes `new` and `delete` of a class use the recycled memory.
struct Recycled {
  static void* operator new(std::size_t bytes) { return allocate_recycled(bytes); }
  static void operator delete(void* block, std::size_t bytes) noexcept { free_recycled(block, bytes); }
};

template <class T>
struct RecycledAllocator {
  using value_type = T;

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_recycled(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { free_recycled(block, count * sizeof(T)); }
  bool operator==(const RecycledAllocator&) const = default;
};

/// A list that a kernel may make as it runs.
template <class T>
using RecycledVector = std::vector<T, RecycledAllocator<T>>;

/// A shared handle to memory on some device.
class Buffer {
 public:
  using Release = void (*)(std::byte* data, std::size_t bytes) noexcept;

  Buffer() = default;
  /// Takes over `data`, and calls `release` when the last handle goes.
  Buffer(std::byte* data, std::size_t bytes, Release release);
  /// Uninitialised host memory.
  static Buffer allocate(std::size_t bytes);

  Buffer(const Buffer& other) : block_(other.block_) {
    if (block_ != nullptr) block_->handles.fetch_add(1, std::memory_order_relaxed);
  }
  Buffer(Buffer&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Buffer() {
    if (block_ != nullptr && (unique() || block_->handles.fetch_sub(1, std::memory_order_acq_rel) == 1))
      destroy();
  }

  std::byte* data() const { return block_ == nullptr ? nullptr : block_->data; }
  /// Whether this is the only handle, so that a write is seen by nobody else.
  bool unique() const { return block_ != nullptr && block_->handles.load(std::memory_order_acquire) == 1; }

 private:
  struct Block {
    std::atomic<std::int64_t> handles;
    std::byte* data;
    std::size_t bytes;
    Release release;  // Null when the data follows this header in one block.
  };

  void destroy() noexcept;

  Block* block_ = nullptr;
};

/// Elements in memory. `buffer` keeps them alive, and is empty when they are borrowed.
struct Array {
  Buffer buffer;
  std::byte* data = nullptr;  ///< The element whose indices are all zero.
  Layout layout;

  /// Uninitialised host memory for a dense `layout`.
  static Array allocate(const Layout& layout) {
    Buffer buffer = Buffer::allocate(layout.bytes());
    std::byte* data = buffer.data();
    return {std::move(buffer), data, layout};
  }
};

}  // namespace wengert
