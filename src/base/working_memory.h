#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace wengert {

/// Aligned memory for the length of a scope.
///
/// A thread keeps its largest block for each use, so a call that has run once needs no lock and no
/// allocation, whatever else the thread or the process has done since.
class WorkingMemory {
 public:
  enum class Use : std::uint8_t { plan, results };

  /// Where a block waits that is too large for any cache. Every use of one must ask for the same size.
  class Spare {
   public:
    ~Spare();

   private:
    friend class WorkingMemory;
    mutable std::atomic<void*> block_ = nullptr;
    mutable std::atomic<std::size_t> bytes_ = 0;
  };

  WorkingMemory(Use use, std::size_t bytes, const Spare* spare = nullptr);
  ~WorkingMemory();
  WorkingMemory(const WorkingMemory&) = delete;
  WorkingMemory& operator=(const WorkingMemory&) = delete;

  std::byte* data() const { return static_cast<std::byte*>(block_); }

  /// Has this thread's block ready for `bytes`, with its pages in memory.
  static void reserve(Use use, std::size_t bytes);
  /// Frees what would otherwise lie idle beside the working memory of a new plan.
  static void make_room(std::size_t bytes);
  /// Frees this thread's blocks, but for those in use.
  static void release();

 private:
  void* block_ = nullptr;
  std::size_t bytes_;
  Use use_;
  const Spare* spare_;  // Null unless the block needs one.
};

}  // namespace wengert
