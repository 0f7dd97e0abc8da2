#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "base/key.h"
#include "base/process_lock.h"

namespace wengert {

/// Counts that many threads change are kept in stripes, each on cache lines of its own. Threads take them in
/// turn.
inline constexpr int stripe_count = 32;

inline int stripe_of_this_thread() {
  static constinit std::atomic<unsigned> next = 0;
  static constinit thread_local int stripe = -1;
  if (stripe < 0) stripe = static_cast<int>(next++ % stripe_count);
  return stripe;
}

/// A bounded cache in which a reader never waits, and writes to no memory that other readers use.
///
/// A reader pins a slot and then checks its tag. To empty a slot, a writer clears the tag and then checks the
/// pins. One of the two is sure to see the other.
template <class Value, int capacity>
class SharedCache {
 public:
  struct Entry {
    Key key;
    Value value;
    /// It is dropped only if all others are lasting too, or in use.
    mutable std::atomic<bool> is_lasting = false;
  };

 private:
  using Pins = std::atomic<std::uint16_t>;
  struct Unpin {
    void operator()(Pins* pins) const { pins->fetch_sub(1, std::memory_order_release); }
  };

 public:
  /// Keeps an entry alive, and must not outlive the cache.
  class Handle {
   public:
    explicit operator bool() const { return entry_ != nullptr; }
    const Entry* operator->() const { return entry_; }

   private:
    friend class SharedCache;
    const Entry* entry_ = nullptr;
    std::unique_ptr<Pins, Unpin> pin_;
    std::unique_ptr<const Entry> uncached_;
  };

  /// An entry with `key` whose value `suits`, if there is one.
  template <class Suits>
  Handle find(const Key& key, Suits suits) const {
    const std::uint32_t tag = tag_of(key);
    for (int slot = 0, end = size_.load(std::memory_order_acquire); slot < end; ++slot) {
      if (tags_[slot].load(std::memory_order_relaxed) != tag) continue;
      if (Handle found = pin(slot, tag); found && found->key == key && suits(found->value)) return found;
    }
    return {};
  }

  /// Adds `entry`, unless another thread has added its like meanwhile. With `limit` entries or more, it takes
  /// the place of the oldest that is not in use.
  template <class Suits>
  Handle add(std::unique_ptr<const Entry> entry, Suits suits, int limit = capacity) {
    const ProcessLock lock;  // Ends before `entry` does, in which whatever is dropped is left.
    if (Handle known = find(entry->key, suits)) return known;
    const int slot = size_ < limit ? size_.load() : vacate();
    if (slot < 0) {
      Handle handle;
      handle.entry_ = entry.get();
      handle.uncached_ = std::move(entry);
      return handle;
    }
    entries_[slot].swap(entry);
    tags_[slot] = tag_of(entries_[slot]->key);
    size_ = std::max(size_.load(), slot + 1);
    latest_ = slot;
    return pin(slot, tags_[slot]);
  }

  /// The entry that was added last, if any.
  Handle latest() const {
    const ProcessLock lock;
    return size_ == 0 ? Handle() : pin(latest_, tags_[latest_]);
  }

  /// Only while no other thread uses the cache.
  void clear() {
    while (size_ > 0) entries_[--size_].reset();
  }

 private:
  static constexpr std::uint32_t no_tag = 0;
  static std::uint32_t tag_of(const Key& key) { return static_cast<std::uint32_t>(Key::Hash()(key)) | 1; }

  Handle pin(int slot, std::uint32_t tag) const {
    Handle handle;
    handle.pin_.reset(&stripes_[stripe_of_this_thread()].pins[slot]);
    ++*handle.pin_;
    if (tags_[slot] == tag) handle.entry_ = entries_[slot].get();
    return handle;
  }

  bool is_pinned(int slot) const {
    return std::ranges::any_of(stripes_, [&](const Stripe& stripe) { return stripe.pins[slot] != 0; });
  }

  /// A slot that no reader has or can find, or -1.
  int vacate() {
    for (const bool spares_lasting : {true, false}) {
      for (int step = 1; step <= size_; ++step) {
        const int slot = (latest_ + step) % size_;
        if ((spares_lasting && entries_[slot]->is_lasting) || is_pinned(slot)) continue;
        const std::uint32_t tag = tags_[slot].exchange(no_tag);
        if (!is_pinned(slot)) return slot;
        tags_[slot] = tag;
      }
    }
    return -1;
  }

  struct alignas(64) Stripe {
    mutable std::array<Pins, capacity> pins{};
  };

  std::atomic<int> size_ = 0;
  int latest_ = 0;
  std::array<std::atomic<std::uint32_t>, capacity> tags_{};
  std::array<std::unique_ptr<const Entry>, capacity> entries_;
  std::array<Stripe, stripe_count> stripes_;
};

}  // namespace wengert
