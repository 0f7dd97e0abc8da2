#include "cpu/loop/lookup.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cpu/caches.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/loop/lookup.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {
namespace {

using Word = std::uint32_t;

template <bool in_words>
HWY_INLINE void copy_piece(std::byte* to, const std::byte* from, std::int64_t bytes) {
  if constexpr (in_words) {
    for_each_vector<Word>(bytes / sizeof(Word), [&](std::int64_t start, auto lanes) HWY_ATTR {
      lanes.store(lanes.load(reinterpret_cast<const Word*>(from) + start),
                  reinterpret_cast<Word*>(to) + start);
    });
  } else {
    std::memcpy(to, from, bytes);
  }
}

// Starts at `indices[at]`, and returns the end of what it has written.
template <bool in_words>
std::byte* copy_pieces(std::byte* to, const std::byte* table, const std::int64_t* indices, std::int64_t at,
                       const Lookup& lookup, int axis) {
  const Lookup::Axis along = lookup.axes[axis];
  const std::int64_t bytes = lookup.piece_bytes, pitch = lookup.row_pitch, reach = lookup.reach;
  for (std::int64_t i = 0; i < along.length; ++i, at += along.indices) {
    const std::byte* const columns = table + i * along.table;
    if (axis > 0) {
      to = copy_pieces<in_words>(to, columns, indices, at, lookup, axis - 1);
      continue;
    }
    if (const std::int64_t later = at + rows_ahead * along.indices; std::abs(later) <= reach)
      prefetch_row(columns + indices[later] * pitch, bytes);
    copy_piece<in_words>(to, columns + indices[at] * pitch, bytes);
    to += bytes;
  }
  return to;
}

template <bool in_words>
void look_up(void* to, const void* table, const void* pointers, const void* geometry, std::size_t /*count*/) {
  const auto& lookup = *static_cast<const Lookup*>(geometry);
  const auto indices_at = [&](int pointer) {
    return reinterpret_cast<const std::int64_t*>(static_cast<std::byte* const*>(pointers)[pointer]);
  };
  const std::int64_t* const indices = indices_at(lookup.origin_pointer);
  copy_pieces<in_words>(static_cast<std::byte*>(to), static_cast<const std::byte*>(table), indices,
                        indices_at(lookup.indices_pointer) - indices, lookup, std::max(lookup.rank - 1, 0));
}

}  // namespace

BlockFunction choose_lookup(int element_bytes) {
  return element_bytes >= static_cast<int>(sizeof(Word)) && (width<Word>) > 1 ? look_up<true>
                                                                              : look_up<false>;
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(choose_lookup);

BlockFunction find_lookup(int element_bytes) { return HWY_DYNAMIC_DISPATCH(choose_lookup)(element_bytes); }

}  // namespace wengert::kernels
#endif
