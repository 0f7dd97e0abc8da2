#include "base/working_memory.h"

#include <algorithm>
#include <cstring>

#include "base/memory.h"
#include "base/poison.h"
#include "base/thread_instance.h"
#include "base/trim.h"

namespace wengert {
namespace {

// A plan that needs more runs for many milliseconds, beside which a lock is nothing, so threads that take
// turns share its block through the process's cache. That has room for four of the largest.
constexpr std::size_t largest_kept_block = std::size_t{64} << 20;
constexpr std::size_t largest_shared_block = std::size_t{256} << 20;

struct KeptBlock {
  ~KeptBlock() { drop(); }

  void drop() {
    if (block != nullptr) free_recycled(std::exchange(block, nullptr), std::exchange(bytes, 0));
  }

  void* block = nullptr;
  std::size_t bytes = 0;
};

struct KeptBlocks {
  KeptBlock by_use[2];
};

KeptBlock* kept_block(WorkingMemory::Use use) {
  KeptBlocks* const kept = thread_instance<KeptBlocks>();
  return kept == nullptr ? nullptr : &kept->by_use[static_cast<int>(use)];
}

}  // namespace

WorkingMemory::Spare::~Spare() {
  if (block_ != nullptr) free_recycled(block_, bytes_);
}

WorkingMemory::WorkingMemory(Use use, std::size_t bytes, const Spare* spare)
    : bytes_(std::max<std::size_t>(bytes, 1)),
      use_(use),
      spare_(bytes > largest_shared_block ? spare : nullptr) {
  if (spare_ != nullptr) {
    block_ = spare_->block_.exchange(nullptr);
  } else if (KeptBlock* const kept = kept_block(use); kept != nullptr && kept->bytes >= bytes_) {
    block_ = std::exchange(kept->block, nullptr);
    bytes_ = std::exchange(kept->bytes, 0);
    ASAN_UNPOISON_MEMORY_REGION(block_, bytes);
  }
  if (block_ == nullptr) block_ = allocate_recycled(bytes_);
}

WorkingMemory::~WorkingMemory() {
  if (spare_ != nullptr) {
    spare_->bytes_ = bytes_;
    block_ = spare_->block_.exchange(block_);
  } else if (KeptBlock* const kept = kept_block(use_);
             kept != nullptr && kept->bytes < bytes_ && bytes_ <= largest_kept_block) {
    ASAN_POISON_MEMORY_REGION(block_, bytes_);
    std::swap(block_, kept->block);
    std::swap(bytes_, kept->bytes);
  }
  if (block_ != nullptr) free_recycled(block_, bytes_);
}

void WorkingMemory::reserve(Use use, std::size_t bytes) {
  if (bytes <= largest_kept_block) std::memset(WorkingMemory(use, bytes).data(), 0, bytes);
}

void WorkingMemory::make_room(std::size_t bytes) {
  KeptBlock* const kept = kept_block(Use::plan);
  const bool is_growing = kept != nullptr && kept->bytes < bytes;
  if (is_growing && bytes <= largest_kept_block) kept->drop();
  free_large_blocks();
  // Trimming then costs about as much as the first touch of the plan's own pages.
  if (is_growing && is_large_for_process(bytes)) trim_heap();
}

void WorkingMemory::release() {
  if (KeptBlocks* const kept = thread_instance<KeptBlocks>()) {
    for (KeptBlock& each : kept->by_use) each.drop();
  }
}

}  // namespace wengert
