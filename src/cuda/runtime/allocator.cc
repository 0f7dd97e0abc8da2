// The driver's stream-ordered pool, behind free lists for small blocks, where its calls would cost as much as
// a kernel's launch.

#include "cuda/runtime/allocator.h"

#include <algorithm>
#include <array>
#include <limits>
#include <mutex>
#include <vector>

#include "base/fail.h"
#include "cuda/runtime/context.h"

namespace wengert::gpu {
namespace {

// Small blocks come in the powers of two from 256 bytes to 1 MiB.
constexpr int smallest_class = 8, largest_class = 20;
// With the classes above, the lists hold 512 MiB at most.
constexpr int list_capacity = 256;

int class_of(std::size_t bytes) { return std::max<int>(std::bit_width(bytes - 1), smallest_class); }

class Allocator {
 public:
  Allocator() {
    CUdevice device = 0;
    WG_CUDA(cuCtxGetDevice)(&device);
    CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    WG_CUDA(cuMemPoolCreate)(&pool_, &properties);
    // By default the pool gives its memory back at every wait for the device.
    cuuint64_t keep = std::numeric_limits<cuuint64_t>::max();
    WG_CUDA(cuMemPoolSetAttribute)(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
    for (auto& list : lists_) list.reserve(list_capacity);
  }

  std::byte* take(std::size_t bytes) {
    const int size_class = class_of(bytes);
    if (size_class > largest_class) return from_pool(bytes);
    if (const std::lock_guard lock(mutex_); !lists_[size_class].empty()) {
      std::byte* block = lists_[size_class].back();
      lists_[size_class].pop_back();
      return block;
    }
    return from_pool(std::size_t{1} << size_class);
  }

  void give(std::byte* block, std::size_t bytes) noexcept {
    if (is_forked()) return;
    if (const int size_class = class_of(bytes); size_class <= largest_class) {
      const std::lock_guard lock(mutex_);
      if (lists_[size_class].size() < list_capacity) return lists_[size_class].push_back(block);
    }
    to_pool(block);
  }

 private:
  static void to_pool(std::byte* block) {
    WG_CUDA(cuMemFreeAsync).unchecked(device_pointer(block), context().stream);
  }

  std::byte* from_pool(std::size_t bytes) {
    const Context& device = context();
    const auto& request = WG_CUDA(cuMemAllocFromPoolAsync);
    CUdeviceptr block = 0;
    const auto attempt = [&] {
      if (bytes > device.memory_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
      return request.unchecked(&block, bytes, pool_, device.stream);
    };
    CUresult status = attempt();
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
      release_unused();
      status = attempt();
    }
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
      release_unused();
      std::size_t free = 0, total = 0;
      WG_CUDA(cuMemGetInfo)(&free, &total);
      fail(ErrorKind::memory, "out of GPU memory: cannot allocate {} bytes, with {} free of {}.", bytes, free,
           total);
    }
    request.check(status);
    return std::bit_cast<std::byte*>(block);
  }

  void release_unused() {
    const std::lock_guard lock(mutex_);
    for (auto& list : lists_) {
      std::for_each(list.begin(), list.end(), to_pool);
      list.clear();
    }
    WG_CUDA(cuStreamSynchronize)(context().stream);
    WG_CUDA(cuMemPoolTrimTo)(pool_, 0);
  }

  CUmemoryPool pool_ = nullptr;
  std::mutex mutex_;
  std::array<std::vector<std::byte*>, largest_class + 1> lists_;
};

}  // namespace

Buffer allocate(std::size_t bytes) {
  context();
  bytes = std::max<std::size_t>(bytes, 1);
  return {immortal<Allocator>().take(bytes), bytes,
          [](std::byte* block, std::size_t size) noexcept { immortal<Allocator>().give(block, size); }};
}

}  // namespace wengert::gpu
