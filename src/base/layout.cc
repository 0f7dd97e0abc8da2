#include "base/layout.h"

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"

namespace wengert {

AxisOrder row_major_order(int rank) {
  AxisOrder order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

AxisOrder memory_order(const Layout& layout) {
  const auto moves = [&](int axis) { return layout.shape[axis] > 1 && layout.strides[axis] != 0; };
  Dims moving;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (moves(axis)) moving.push_back(axis);
  }
  std::sort(moving.begin(), moving.end(), [&](std::int64_t a, std::int64_t b) {
    return std::pair(std::abs(layout.strides[a]), b) > std::pair(std::abs(layout.strides[b]), a);
  });
  AxisOrder order;
  for (int axis = 0, next = 0; axis < layout.rank(); ++axis)
    order.push_back(moves(axis) ? moving[next++] : axis);
  return order;
}

Dims permuted(const Dims& dims, const AxisOrder& order) {
  Dims result;
  for (const std::int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

AxisOrder inverse(const AxisOrder& order) {
  AxisOrder result = order;
  for (int position = 0; position < order.size(); ++position) result[order[position]] = position;
  return result;
}

Layout dense_layout(DType dtype, const Shape& shape, const AxisOrder& order) {
  Layout layout{dtype, shape, shape};
  std::int64_t stride = 1;
  for (int position = shape.size() - 1; position >= 0; --position) {
    layout.strides[order[position]] = stride;
    stride *= shape[order[position]];
  }
  return layout;
}

Layout row_major_layout(DType dtype, const Shape& shape) {
  return dense_layout(dtype, shape, row_major_order(shape.size()));
}

bool is_dense(const Layout& layout, const AxisOrder& order) {
  return same_addresses(layout, dense_layout(layout.dtype, layout.shape, order));
}

bool is_row_major(const Layout& layout) { return is_dense(layout, row_major_order(layout.rank())); }

std::int64_t distinct_count(const Layout& layout) {
  std::int64_t count = 1;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] != 0) count *= layout.shape[axis];
  }
  return count;
}

bool same_addresses(const Layout& a, const Layout& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return a.count() == 0;
  }
  return true;
}

Layout transposed(const Layout& layout, const AxisOrder& order) {
  return {layout.dtype, permuted(layout.shape, order), permuted(layout.strides, order)};
}

Layout broadcast(const Layout& layout, const Shape& shape) {
  Layout result{layout.dtype, shape, Dims::filled(shape.size(), 0)};
  const int added = shape.size() - layout.rank();
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] != 1) result.strides[added + axis] = layout.strides[axis];
  }
  return result;
}

std::optional<Layout> reshaped(const Layout& layout, const Shape& shape) {
  if (layout.count() <= 1) return row_major_layout(layout.dtype, shape);
  // Works outwards from the last axis, handing out a run of evenly spaced elements to the new axes.
  Layout result{layout.dtype, shape, shape};
  int source = layout.rank() - 1;
  std::int64_t run_length = 1;
  std::int64_t run_stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    for (; run_length % shape[axis] != 0; --source) {
      if (layout.shape[source] == 1) continue;
      if (run_length == 1) run_stride = layout.strides[source];
      if (layout.strides[source] != run_stride * run_length) return std::nullopt;
      run_length *= layout.shape[source];
    }
    result.strides[axis] = run_stride;
    run_stride *= shape[axis];
    run_length /= shape[axis];
  }
  return result;
}

void check_size(const Shape& shape) {
  std::int64_t bytes = size_of(c128);
  for (const std::int64_t length : shape) {
    if (length < 0) fail(ErrorKind::shape, "the shape {} has a negative length.", shape);
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(length, 1), &bytes)) {
      fail(ErrorKind::shape, "the shape {} has too many elements to address.", shape);
    }
  }
}

}  // namespace wengert
