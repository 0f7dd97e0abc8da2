#pragma once

// The memory of tapes and replays.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace wengert::scalar {

/// The most bytes that one tape or recording may take, in any thread. At first, half of the machine's memory.
std::size_t memory_limit();
void set_memory_limit(std::size_t bytes);

/// Frees what this thread keeps, up to 1 GB, to spare its next tape or replay the page faults.
void release_memory();

namespace detail {

/// What tells a tape's or a recorder's numbers from all others: the high half of their slots. It is never 0.
std::uint64_t new_base();
/// The base when there is no tape, which no slot has.
inline constexpr std::uint64_t no_base = ~std::uint64_t{0} << 32;

/// Memory that this thread's last Block left behind, if there was one.
class Block {
 public:
  Block();
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void* data() const { return data_; }
  /// Keeps the contents. A large block moves without a copy.
  void reserve(std::size_t bytes);

 private:
  void* data_ = nullptr;
  std::size_t bytes_ = 0;
};

template <class T>
class Recycled {
 public:
  void resize(std::size_t size) { block_.reserve(size * sizeof(T)); }
  T* data() const { return static_cast<T*>(block_.data()); }

 private:
  Block block_;
};

/// An array with `resize` and `data`, whose new elements must be assigned before they are read.
template <class T>
using Scratch = std::conditional_t<std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t),
                                   Recycled<T>, std::vector<T>>;

template <class T>
T* zeros_in(Scratch<T>& scratch, std::size_t size, const T& zero) {
  scratch.resize(size);
  T* const data = scratch.data();
  if constexpr (std::is_arithmetic_v<T>) {
    __builtin_memset(data, 0, size * sizeof(T));
  } else {
    for (std::size_t i = 0; i < size; ++i) data[i] = zero;
  }
  return data;
}

/// Makes `Owner` the thread's current one for as long as it lives, and then the one before it again.
///
/// It and its owners are visible, so that a program built with -fvisibility=hidden shares the library's.
template <class Owner>
class [[gnu::visibility("default")]] Current {
 public:
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

  static Owner* get() { return static_cast<Owner*>(state.top); }
  static std::uint64_t base() { return state.base; }
  /// Whether the slot, or each of the two, belongs to the current owner.
  static bool owns(std::uint64_t slot) { return (slot ^ state.base) >> 32 == 0; }
  static bool owns(std::uint64_t a, std::uint64_t b) {
    return ((a ^ state.base) | (b ^ state.base)) >> 32 == 0;
  }

  /// Lets the one before it be current again, until `resume`, which any thread may call.
  void suspend() {
    Current** link = &state.top;
    while (*link != nullptr && *link != this) link = &(*link)->below_;
    if (*link == this) *link = below_;
    state.base = state.top == nullptr ? no_base : state.top->base_;
  }
  void resume() {
    suspend();
    below_ = state.top;
    state = {base_, this};
  }

 protected:
  Current() : below_(state.top) { state = {base_, this}; }
  ~Current() { suspend(); }

  bool is_current() const { return state.top == this; }

 private:
  struct State {
    std::uint64_t base;
    Current* top;
  };
  static inline constinit thread_local State state{no_base, nullptr};

  std::uint64_t base_ = new_base();
  Current* below_;
};

}  // namespace detail
}  // namespace wengert::scalar
