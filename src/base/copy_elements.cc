#include "base/copy_elements.h"

#include <algorithm>
#include <cstring>

namespace wengert {
namespace {

// Even with a cache line for each element, a block of this many stays in a core's own cache.
constexpr std::int64_t block_elements = 4096;

template <int size>
struct StridedCopy {
  // Halves the longest axis until a block is small, so that a transposition misses each line only once.
  void blocks(std::byte* target, const std::byte* source) {
    if (element_count(shape) <= block_elements) return along(0, target, source);
    const int axis = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
    const std::int64_t length = shape[axis], half = length / 2;
    shape[axis] = half;
    blocks(target, source);
    shape[axis] = length - half;
    blocks(target + half * to[axis] * size, source + half * from[axis] * size);
    shape[axis] = length;
  }

  void along(int axis, std::byte* target, const std::byte* source) const {
    const std::int64_t length = shape[axis], target_step = to[axis] * size, source_step = from[axis] * size;
    if (axis + 1 < shape.size()) {
      for (std::int64_t i = 0; i < length; ++i)
        along(axis + 1, target + i * target_step, source + i * source_step);
    } else {
      for (std::int64_t i = 0; i < length; ++i)
        std::memcpy(target + i * target_step, source + i * source_step, size);
    }
  }

  Shape shape;
  Dims to, from;
};

}  // namespace

void copy_elements(std::byte* target, const Layout& to, const std::byte* source, const Layout& from) {
  if (to.count() == 0) return;
  if (same_addresses(to, from) && is_dense(to)) {
    std::memcpy(target, source, to.bytes());
    return;
  }
  const AxisOrder order = memory_order(to);
  const auto copy = [&]<int size>(StridedCopy<size> strided) {
    strided = {permuted(to.shape, order), permuted(to.strides, order), permuted(from.strides, order)};
    strided.blocks(target, source);
  };
  switch (size_of(to.dtype)) {
    case 1: return copy(StridedCopy<1>());
    case 2: return copy(StridedCopy<2>());
    case 4: return copy(StridedCopy<4>());
    case 8: return copy(StridedCopy<8>());
    default: return copy(StridedCopy<16>());
  }
}

}  // namespace wengert
