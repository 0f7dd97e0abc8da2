#pragma once

// Convolutions, each plus a bias for every output channel.
//
// Parameters are drawn as in PyTorch, uniformly within ±1 / sqrt(size of weight[0]), on the device of `rng`.
// The constructors throw Error unless `groups` divides both numbers of channels.

#include "wengert/tensor/convolution.h"
#include "wengert/tensor/padding.h"
#include "wengert/tensor/random.h"

namespace wengert::nn {

/// What a convolution adds on both sides: `1`, `{1, 2}`, `Padding::valid` or `Padding::same`.
struct Padding {
  /// `valid` adds nothing. `same` keeps the size, with any odd entry at the far side; it needs a stride of 1.
  enum Rule { valid, same };

  Padding(Rule rule) : keeps_size(rule == same) {}
  Padding(std::int64_t both) : size(both) {}
  Padding(std::int64_t height, std::int64_t width) : size(height, width) {}
  Padding(Size2d size) : size(size) {}

  Size2d size = 0;
  bool keeps_size = false;
};

template <class Size>
struct ConvLayerOptions {
  Size stride = 1;
  Padding padding = 0;
  Size dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::constant;  ///< The constant is 0.
  DType dtype = f32;
};

/// `Size` is one number for signals, and a `Size2d` for images.
///
///     nn::Conv2d conv(1, 16, 3, rng, {.padding = 1});
///     conv(zeros({64, 1, 28, 28}));  // shape [64, 16, 28, 28]
template <class Size>
struct Conv {
  Conv(std::int64_t in_channels, std::int64_t out_channels, Size kernel_size, Rng& rng,
       const ConvLayerOptions<Size>& options = {}, Caller caller = {});

  /// Maps [batch, in_channels, sides...] to [batch, out_channels, new sides...].
  Tensor operator()(const Tensor& x, Caller caller = {}) const;

  Tensor weight;  ///< [out_channels, in_channels / groups, kernel_size...]
  Tensor bias;    ///< [out_channels], or not `defined`.
  Size stride, padding, dilation;
  Size far_padding;  ///< Added to `padding` at the far side.
  std::int64_t groups;
  PadMode padding_mode;
  WG_FIELDS(weight, bias, stride, padding, dilation, far_padding, groups, padding_mode)
};

/// For signals [batch, channels, length], and for images [batch, channels, height, width].
using Conv1d = Conv<std::int64_t>;
using Conv2d = Conv<Size2d>;

template <class Size>
struct ConvTransposeLayerOptions {
  Size stride = 1, padding = 0, output_padding = 0, dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  DType dtype = f32;
};

/// See `conv_transpose2d`.
///
///     nn::ConvTranspose2d enlarge(16, 8, 4, rng, {.stride = 2, .padding = 1});
///     enlarge(zeros({64, 16, 7, 7}));  // shape [64, 8, 14, 14]
template <class Size>
struct ConvTranspose {
  ConvTranspose(std::int64_t in_channels, std::int64_t out_channels, Size kernel_size, Rng& rng,
                const ConvTransposeLayerOptions<Size>& options = {}, Caller caller = {});

  Tensor operator()(const Tensor& x, Caller caller = {}) const;

  Tensor weight;  ///< [in_channels, out_channels / groups, kernel_size...]
  Tensor bias;    ///< [out_channels], or not `defined`.
  Size stride, padding, output_padding, dilation;
  std::int64_t groups;
  WG_FIELDS(weight, bias, stride, padding, output_padding, dilation, groups)
};

/// For signals, and for images.
using ConvTranspose1d = ConvTranspose<std::int64_t>;
using ConvTranspose2d = ConvTranspose<Size2d>;

extern template struct Conv<std::int64_t>;
extern template struct Conv<Size2d>;
extern template struct ConvTranspose<std::int64_t>;
extern template struct ConvTranspose<Size2d>;

}  // namespace wengert::nn
