#pragma once

// Normalisation. Each `weight` starts at 1 and each `bias` at 0; one that is not wanted is not `defined`.

#include "wengert/tensor/tree.h"

namespace wengert::nn {

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;  ///< The share of each new batch in the running statistics.
  bool affine = true;
  bool track_running_stats = true;  ///< Without them, evaluation too uses the batch's statistics.
  DType dtype = f32;
};

/// Gives each channel of [batch, channels, ...] mean 0 and variance 1, then scales and shifts it.
///
/// Training uses the batch's statistics and updates the running ones, which evaluation uses. With several
/// ranks, the batch is that of all of them together.
struct BatchNorm {
  BatchNorm(std::int64_t num_features, const BatchNormOptions& options = {}, Caller caller = {});

  /// Throws Error in training if a channel has only one value.
  Tensor operator()(const Tensor& x, Caller caller = {});
  /// Throws Error in training, when the running statistics must advance.
  Tensor operator()(const Tensor& x, Caller caller = {}) const;

  Tensor weight, bias;  ///< [num_features]
  State<Tensor> running_mean, running_var, num_batches_tracked;
  std::int64_t num_features;
  double eps, momentum;
  Mode mode = Mode::training;
  WG_FIELDS(weight, bias, running_mean, running_var, num_batches_tracked, num_features, eps, momentum, mode)
};

/// PyTorch's names. One layer serves every rank.
using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
  DType dtype = f32;
};

/// Gives each sample mean 0 and variance 1 over its last axes, then scales and shifts each element.
struct LayerNorm {
  LayerNorm(std::int64_t features, const LayerNormOptions& options = {}, Caller caller = {})
      : LayerNorm(Shape{features}, options, caller) {}
  LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {}, Caller caller = {});

  /// Throws Error unless the shape of `x` ends in `normalized_shape`.
  Tensor operator()(const Tensor& x, Caller caller = {}) const;

  Tensor weight, bias;  ///< Of `normalized_shape`.
  Shape normalized_shape;
  double eps;
  WG_FIELDS(weight, bias, normalized_shape, eps)
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
  DType dtype = f32;
};

/// Gives each group of channels, in each sample of [batch, channels, ...], mean 0 and variance 1, then scales
/// and shifts each channel.
struct GroupNorm {
  /// Throws Error unless the groups divide the channels.
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options = {},
            Caller caller = {});

  Tensor operator()(const Tensor& x, Caller caller = {}) const;

  Tensor weight, bias;  ///< [num_channels]
  std::int64_t num_groups, num_channels;
  double eps;
  WG_FIELDS(weight, bias, num_groups, num_channels, eps)
};

struct RMSNormOptions {
  std::optional<double> eps = {};  ///< By default the machine epsilon: of f64 for f64, and otherwise of f32.
  bool elementwise_affine = true;
  DType dtype = f32;
};

/// Divides each sample by the root of its mean square over its last axes, then scales each element.
struct RMSNorm {
  RMSNorm(std::int64_t features, const RMSNormOptions& options = {}, Caller caller = {})
      : RMSNorm(Shape{features}, options, caller) {}
  RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options = {}, Caller caller = {});

  /// Throws Error unless the shape of `x` ends in `normalized_shape`.
  Tensor operator()(const Tensor& x, Caller caller = {}) const;

  Tensor weight;  ///< Of `normalized_shape`.
  Shape normalized_shape;
  double eps;
  WG_FIELDS(weight, normalized_shape, eps)
};

}  // namespace wengert::nn
