#pragma once

#include "wengert/tensor/reduce.h"

namespace wengert {

/// The same elements in row-major order. One length may be -1, and is then worked out.
Tensor reshape(const Tensor& x, const Shape& shape, Caller caller = {});
/// Merges the axes from `first` to `last` into one.
Tensor flatten(const Tensor& x, int first = 0, int last = -1, Caller caller = {});
/// Drops `axis`, which must have length 1.
Tensor squeeze(const Tensor& x, int axis, Caller caller = {});
/// Adds an axis of length 1, which is `axis` of the result.
Tensor unsqueeze(const Tensor& x, int axis, Caller caller = {});

/// Reverses the order of the axes.
Tensor transpose(const Tensor& x, Caller caller = {});
/// Swaps two axes.
Tensor transpose(const Tensor& x, int first, int second, Caller caller = {});
/// Axis i of the result is axis `order[i]` of `x`.
Tensor transpose(const Tensor& x, const Dims& order, Caller caller = {});

/// `x` repeated to `shape` by the rules of broadcasting, without a copy.
Tensor broadcast_to(const Tensor& x, const Shape& shape, Caller caller = {});

/// Joins tensors along an axis that they have, or along a new one.
Tensor concat(const std::vector<Tensor>& parts, int axis = 0, Caller caller = {});
Tensor stack(const std::vector<Tensor>& parts, int axis = 0, Caller caller = {});

/// Cuts `axis` into `count` equal parts. Throws Error if they do not divide it.
std::vector<Tensor> split(const Tensor& x, std::int64_t count, int axis = 0, Caller caller = {});
/// Cuts `axis` before each of the `positions`, as NumPy does: {2, 5} gives [0, 2), [2, 5) and the rest.
std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& positions, int axis = 0,
                          Caller caller = {});
inline std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> positions, int axis = 0,
                                 Caller caller = {}) {
  return split(x, std::vector(positions), axis, caller);
}

/// Copies of `x` side by side, as many along each of the last axes as `repeats` says, which may add axes.
Tensor tile(const Tensor& x, const Dims& repeats, Caller caller = {});
/// Reverses some axes, or by default all.
Tensor flip(const Tensor& x, const Axes& axes = {}, Caller caller = {});
/// Moves entry i of `axis` to i + shift, around the end. Without an axis, rolls the elements in row-major
/// order.
Tensor roll(const Tensor& x, std::int64_t shift, std::optional<int> axis = {}, Caller caller = {});

/// `length` entries of `axis` from `start`, an integer scalar that may change between calls of a compiled
/// function.
///
/// Throws Error unless the slice lies within the axis; `start` does not count from the end.
Tensor dynamic_slice(const Tensor& x, const Tensor& start, std::int64_t length, int axis = 0,
                     Caller caller = {});
/// `x` with `values` in place of that slice. They have its rank, and the other axes broadcast.
///
/// It costs only the slice if `x` is moved in and shares its memory with no other tensor:
///
///     cache = dynamic_update_slice(std::move(cache), key, position, 1);
Tensor dynamic_update_slice(Tensor x, const Tensor& values, const Tensor& start, int axis = 0,
                            Caller caller = {});

/// The entries of `axis` at the integer `indices`, whose shape replaces that axis.
///
/// An index may count from the end. One out of range is an Error. Gradients of repeated indices add.
Tensor take(const Tensor& x, const Tensor& indices, int axis, Caller caller = {});
/// `result[a, j, b] = x[a, indices[a, j, b], b]`. The ranks are equal, and the other axes broadcast.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis, Caller caller = {});
/// `x` with `values[a, j, b]` added to `x[a, indices[a, j, b], b]`. Repeated indices all add.
///
/// The indices have the rank of `x`, and are read as by `take`. They and the values broadcast.
Tensor scatter_add(const Tensor& x, const Tensor& indices, const Tensor& values, int axis,
                   Caller caller = {});

/// The same values, stored with the channels of [batch, channels, height, width] innermost, as convolution
/// wants them. Layout never changes a result; this only saves a copy for a weight that is used many times.
Tensor channels_last(const Tensor& x, Caller caller = {});

}  // namespace wengert
