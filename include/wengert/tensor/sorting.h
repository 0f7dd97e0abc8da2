#pragma once

#include "wengert/tensor/walk.h"

namespace wengert {

/// Pass `descending` to put the largest first.
enum class SortOrder : bool { ascending, descending };
inline constexpr SortOrder descending = SortOrder::descending;

/// The i64 positions that put `axis` in order. Equal elements keep their order, and NaN counts as the largest
/// number. Throws Error for complex numbers.
Tensor argsort(const Tensor& x, int axis = -1, SortOrder order = {}, Caller caller = {});
/// The elements in the order of `argsort`. Each gradient goes back to where its element came from.
Tensor sort(const Tensor& x, int axis = -1, SortOrder order = {}, Caller caller = {});

/// The largest elements, and their i64 positions.
struct TopK {
  Tensor values, indices;
  WG_FIELDS(values, indices)
};

/// The first `k` entries of a descending sort along `axis`. Throws Error if there are fewer.
///
///     auto [values, indices] = top_k(tensor({1.0, 3.0, 2.0}), 2);  // [3, 2] and [1, 2]
TopK top_k(const Tensor& x, std::int64_t k, int axis = -1, Caller caller = {});

}  // namespace wengert
