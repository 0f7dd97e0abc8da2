#pragma once

// The primitives: all that a graph is made of. Each is a struct of its attributes.
//
// Rules are overloads on these structs, reached through std::visit, so a primitive that lacks one does not
// compile. Operands arrive with the types that the primitive needs: promotion is the tensor layer's job.

#include <variant>
#include <vector>

#include "graph/collective.h"
#include "graph/control.h"
#include "graph/special.h"
#include "wengert/base/shape.h"

namespace wengert {

enum class Function : std::uint8_t;  // A row of the table in wengert/scalar/table.h.

/// A window sliding over the last two axes of [batch, channels, height, width] images.
struct Window {
  Size2d size, stride = 1;
  Size2d padding = 0;  ///< Added on both sides.
  Size2d dilation = 1;
  Size2d image;  ///< The height and width slid over, which a gradient's operands do not determine.

  /// How many positions the window takes.
  Size2d positions() const {
    return {(image.height + 2 * padding.height - dilation.height * (size.height - 1) - 1) / stride.height + 1,
            (image.width + 2 * padding.width - dilation.width * (size.width - 1) - 1) / stride.width + 1};
  }
  auto attributes() const { return std::tie(size, stride, padding, dilation, image); }
};

namespace prim {

// Elementwise

/// () -> i64[length]: 0, 1, 2, ...
struct Iota {
  std::int64_t length;
  Device device;
  WG_PRIMITIVE("iota", length, device)
};

/// (operands...) -> function of them, with NumPy's broadcasting.
struct Pointwise {
  Function function;
  WG_PRIMITIVE("pointwise", function)
};

/// (x) -> x as `dtype`. A complex number made real keeps its real part.
struct Cast {
  DType dtype;
  WG_PRIMITIVE("cast", dtype)
};

/// (x) -> x on `device`.
struct Transfer {
  Device device;
  WG_PRIMITIVE("transfer", device)
};

/// (x) -> x, with no derivative.
struct StopGradient {
  WG_PRIMITIVE("stop_gradient")
};

/// (x) -> x reduced to length 1 along each axis whose bit is set in `axes`.
struct Reduce {
  Reduction reduction;
  std::uint32_t axes;
  WG_PRIMITIVE("reduce", reduction, axes)

  bool reduces(int axis) const { return ((axes >> axis) & 1) != 0; }
};

// Rearranging

/// (x) -> the same elements in row-major order, as `shape`.
struct Reshape {
  Shape shape;
  WG_PRIMITIVE("reshape", shape)
};

/// (x) -> y, where axis i of y is axis `order[i]` of x.
struct Transpose {
  Dims order;
  WG_PRIMITIVE("transpose", order)
};

/// (x) -> x repeated to `shape`, aligning the last axes.
struct Broadcast {
  Shape shape;
  WG_PRIMITIVE("broadcast", shape)
};

/// (x) -> `length` entries along `axis`, from `start` in steps of `step`, which may be negative.
struct Slice {
  int axis;
  std::int64_t start, step, length;
  WG_PRIMITIVE("slice", axis, start, step, length)
};

/// (x) -> zeros of `length` along `axis`, with x written from `start` in steps of `step`. Transposes Slice.
struct Unslice {
  int axis;
  std::int64_t start, step, length;
  WG_PRIMITIVE("unslice", axis, start, step, length)
};

/// (x, patch) -> x, with the patch in place of what `slices` pick out. Each of them has an axis of its own.
///
/// It works in the memory of x if that is not needed again, and then costs only as much as the patch.
struct Update {
  std::vector<Slice> slices;
  WG_PRIMITIVE("update", slices)
};

/// (parts...) -> the parts end to end along `axis`.
struct Concat {
  int axis;
  WG_PRIMITIVE("concat", axis)
};

// Indexing

/// (i64 indices) -> the same, known to lie in [0, length). Any other is an Error.
///
/// All indices pass through here, so the kernels that use them check nothing.
struct CheckIndex {
  /// A position may count from the end, and comes out with `length` added. A class label, or the start of a
  /// slice, may not. A misfit is 1 if a plain number was lost in becoming an integer, and has a length of 1.
  enum class Meaning : std::uint8_t { position, label, start, misfit };

  std::int64_t length;
  Meaning meaning;
  WG_PRIMITIVE("check_index", length, meaning)

  /// Throws the Error for `index`.
  [[noreturn]] void reject(std::int64_t index) const;
};

/// (x, i64 indices) -> y of the indices' shape: y[a, j, b] = x[a, indices[a, j, b], b].
///
/// The operands' shapes are equal except along `axis`. Taking whole rows uses broadcast indices.
struct Gather {
  int axis;
  WG_PRIMITIVE("gather", axis)
};

/// (x, i64 indices of x's shape) -> zeros of `length` along `axis`, with y[a, indices[a, j, b], b] += x[a, j,
/// b].
struct ScatterAdd {
  int axis;
  std::int64_t length;
  WG_PRIMITIVE("scatter_add", axis, length)
};

/// (x, patch, i64 indices of the patch's shape) -> x, with x[a, indices[a, j, b], b] = patch[a, j, b].
///
/// If it `adds`, that is +=, for f32, f64 or i64. If not, no index is repeated along `axis`. Like Update, it
/// may work in the memory of x.
struct Scatter {
  int axis;
  bool adds = false;
  WG_PRIMITIVE("scatter", axis, adds)
};

// Products

/// (a[..., m, k], b[..., k, n]) -> [..., m, n]. The leading axes are equal.
struct Matmul {
  WG_PRIMITIVE("matmul")
};

/// The three faces of a 2-D cross-correlation, which ties together
///
///     input [batch, in, image.height, image.width]
///     weight[out, in / groups, size.height, size.width]
///     output[batch, out, positions.height, positions.width]
///
/// The operands are the two that are not the `result`, in that order. With the output's gradient in the
/// output's place, the other two faces are the gradients of the input and of the weight.
struct Conv {
  enum class Role : std::uint8_t { input, weight, output };

  Role result;
  Window window;
  std::int64_t groups;
  WG_PRIMITIVE("conv", result, window, groups)
};

// Pooling

/// (images) -> (each window's maximum, i32 tap that holds it).
///
/// A tap is `row * size.width + column` within the window. Padding never wins; ties go to the first tap, and
/// NaN beats any number. Every window covers at least one pixel.
struct MaxPool {
  Window window;
  WG_PRIMITIVE("max_pool", window)
};

/// (images, taps) -> each window's pixel at its tap. (images) -> each window's sum.
struct WindowGather {
  Window window;
  WG_PRIMITIVE("window_gather", window)
};

/// (pooled, taps) or (pooled) -> images: the transpose of WindowGather.
struct WindowScatter {
  Window window;
  WG_PRIMITIVE("window_scatter", window)
};

// Composites, which a device without a kernel for them gets as their decomposition.

/// (logits[rows, classes], checked i64 labels[rows]) -> (-log_softmax at the label [rows], softmax[rows,
/// classes]).
///
/// A row whose logits are all -infinity has a softmax of zeros and an infinite loss.
struct SoftmaxCrossEntropy {
  WG_PRIMITIVE("softmax_cross_entropy")
};

}  // namespace prim

using Op =
    std::variant<prim::Iota, prim::Pointwise, prim::Cast, prim::Transfer, prim::StopGradient, prim::Reduce,
                 prim::Reshape, prim::Transpose, prim::Broadcast, prim::Slice, prim::Unslice, prim::Concat,
                 prim::CheckIndex, prim::Gather, prim::ScatterAdd, prim::Matmul, prim::Conv, prim::MaxPool,
                 prim::WindowGather, prim::WindowScatter, prim::SoftmaxCrossEntropy, prim::Update,
                 prim::Scatter, prim::Cumulative, prim::Recurrence, prim::Argsort, prim::Solve,
                 prim::Cholesky, prim::Determinant, prim::Cofactors, prim::Eigh, prim::Svd, prim::Control,
                 prim::Barrier, prim::Attach, prim::Callback, prim::Collective>;

template <class... Primitives>
bool is_one_of(const Op& op) {
  return (std::holds_alternative<Primitives>(op) || ...);
}

/// Whether `op` holds graphs or a user's code, or reaches other processes, so that nothing can be assumed of
/// how it uses its operands.
inline bool is_opaque(const Op& op) {
  return is_one_of<prim::Control, prim::Attach, prim::Callback, prim::Collective>(op);
}

/// Whether `op` is one of those in graph/special.h.
inline bool is_special(const Op& op) {
  return is_one_of<prim::Cumulative, prim::Recurrence, prim::Argsort, prim::Solve, prim::Cholesky,
                   prim::Determinant, prim::Cofactors, prim::Eigh, prim::Svd>(op);
}

}  // namespace wengert
