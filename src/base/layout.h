#pragma once

#include <optional>

#include "wengert/base/shape.h"

namespace wengert {

/// How a tensor's elements lie in memory. Strides count elements, and may be zero or negative.
///
/// The stride of an axis of length 1 means nothing and may be anything.
struct Layout {
  DType dtype = f32;
  Shape shape;
  Dims strides;

  int rank() const { return shape.size(); }
  std::int64_t count() const { return element_count(shape); }
  /// The size of a dense copy.
  std::int64_t bytes() const { return count() * size_of(dtype); }
  bool operator==(const Layout&) const = default;
};

/// A layout that starts `offset` elements into the one it was made from.
struct Subview {
  Layout layout;
  std::int64_t offset = 0;
};

/// Axes from the outermost in memory to the innermost.
using AxisOrder = Dims;

AxisOrder row_major_order(int rank);
/// The order of [batch, channels, height, width] images, and of their weights, inside a plan.
inline AxisOrder channels_last_order() { return {0, 2, 3, 1}; }
/// The axes by falling stride. Axes that are broadcast or of length 1 stay where they are.
AxisOrder memory_order(const Layout& layout);
/// `result[i] = dims[order[i]]`
Dims permuted(const Dims& dims, const AxisOrder& order);
AxisOrder inverse(const AxisOrder& order);

Layout dense_layout(DType dtype, const Shape& shape, const AxisOrder& order);
Layout row_major_layout(DType dtype, const Shape& shape);
/// Whether the elements fill their memory without gaps or repeats, in `order` or in any order.
bool is_dense(const Layout& layout, const AxisOrder& order);
inline bool is_dense(const Layout& layout) { return is_dense(layout, memory_order(layout)); }
bool is_row_major(const Layout& layout);
/// How many elements there are, without the repeats of a broadcast.
std::int64_t distinct_count(const Layout& layout);

/// Whether each element has the same address in both, given equal shapes.
bool same_addresses(const Layout& a, const Layout& b);

Layout transposed(const Layout& layout, const AxisOrder& order);
/// Broadcasts as NumPy does, aligning the last axes.
Layout broadcast(const Layout& layout, const Shape& shape);
/// The same elements in row-major order under another shape, if strides can express that.
std::optional<Layout> reshaped(const Layout& layout, const Shape& shape);

/// Throws Error if a length is negative or the size in bytes would overflow.
void check_size(const Shape& shape);

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t unit) {
  return ceil_div(value, unit) * unit;
}

/// Whether a row of `length` leaves at most a fifth of its vectors' lanes idle, and so is worth running
/// along.
constexpr bool fills_vectors(std::int64_t length, std::int64_t lanes) {
  return 5 * length >= 4 * round_up(length, lanes);
}

}  // namespace wengert
