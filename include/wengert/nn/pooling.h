#pragma once

// Pooling and flattening as layers, for a `Sequential`. Each calls the function of the same name.

#include "wengert/tensor/fields.h"
#include "wengert/tensor/pooling.h"
#include "wengert/tensor/rearrange.h"

namespace wengert::nn {
namespace detail {

template <auto pool, class Size, class Options>
struct Pool {
  Pool(Size kernel_size, const Options& options = {})
      : kernel_size(kernel_size), stride(options.stride), padding(options.padding) {}

  Tensor operator()(const Tensor& x, Caller caller = {}) const {
    return pool(x, kernel_size, {stride, padding}, caller);
  }

  Size kernel_size, stride, padding;
  WG_FIELDS(kernel_size, stride, padding)
};

}  // namespace detail

/// Made from a window and options, as in `MaxPool2d(3, {.stride = 2, .padding = 1})`.
using MaxPool2d = detail::Pool<max_pool2d, Size2d, PoolOptions>;
using AvgPool2d = detail::Pool<avg_pool2d, Size2d, PoolOptions>;
using MaxPool1d = detail::Pool<max_pool1d, std::int64_t, Pool1dOptions>;
using AvgPool1d = detail::Pool<avg_pool1d, std::int64_t, Pool1dOptions>;

/// Averages images of any size to `output_size`.
struct AdaptiveAvgPool2d {
  AdaptiveAvgPool2d(Size2d output_size) : output_size(output_size) {}

  Tensor operator()(const Tensor& images, Caller caller = {}) const {
    return adaptive_avg_pool2d(images, output_size, caller);
  }

  Size2d output_size;
  WG_FIELDS(output_size)
};

/// Maps [batch, channels, ...] to the mean of each channel.
struct GlobalAvgPool {
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return global_avg_pool(x, caller); }
};

/// Maps [batch, channels, ...] to the largest value of each channel.
struct GlobalMaxPool {
  Tensor operator()(const Tensor& x, Caller caller = {}) const { return global_max_pool(x, caller); }
};

/// By default, merges all axes but the batch.
struct Flatten {
  Tensor operator()(const Tensor& x, Caller caller = {}) const {
    return flatten(x, start_dim, end_dim, caller);
  }

  int start_dim = 1, end_dim = -1;
  WG_FIELDS(start_dim, end_dim)
};

}  // namespace wengert::nn
