#pragma once

#include "wengert/tensor/tensor.h"

namespace wengert {

struct ConvOptions {
  Size2d stride = 1;
  Size2d padding = 0;  ///< Zeros on both sides.
  Size2d dilation = 1;
  std::int64_t groups = 1;
};

/// Cross-correlates images [batch, in, height, width] with a weight [out, in / groups, height, width], as
/// PyTorch does.
///
/// Throws Error if the types differ or are not floating-point, or if the window exceeds the padded image.
Tensor conv2d(const Tensor& images, const Tensor& weight, const ConvOptions& options = {},
              Caller caller = {});

struct Conv1dOptions {
  std::int64_t stride = 1;
  std::int64_t padding = 0;  ///< Zeros at both ends.
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
};

/// Cross-correlates signals [batch, in, length] with a weight [out, in / groups, size].
Tensor conv1d(const Tensor& signals, const Tensor& weight, const Conv1dOptions& options = {},
              Caller caller = {});

template <class Size>
struct ConvTransposeOptions {
  Size stride = 1;
  Size padding = 0;         ///< Taken off both sides of the result.
  Size output_padding = 0;  ///< Added at the far side; less than the stride.
  Size dilation = 1;
  std::int64_t groups = 1;
};

/// The transpose of `conv2d`, which enlarges images [batch, in, height, width] with a weight
/// [in, out / groups, height, width].
///
/// A side of n becomes (n - 1) stride - 2 padding + dilation (size - 1) + output_padding + 1.
Tensor conv_transpose2d(const Tensor& images, const Tensor& weight,
                        const ConvTransposeOptions<Size2d>& options = {}, Caller caller = {});
Tensor conv_transpose1d(const Tensor& signals, const Tensor& weight,
                        const ConvTransposeOptions<std::int64_t>& options = {}, Caller caller = {});

}  // namespace wengert
