#pragma once

// Drawing a parameter afresh. Each keeps its shape, type and device, and whether it is frozen.
//
//     nn::init::kaiming_normal(conv.weight, rng, {.fan = nn::init::Fan::out});

#include "wengert/tensor/random.h"

namespace wengert::nn::init {

/// Sets every element to `value`.
void constant(Tensor& parameter, double value, Caller caller = {});
/// Draws from [low, high).
void uniform(Tensor& parameter, Rng& rng, double low = 0, double high = 1, Caller caller = {});
/// Draws from a normal distribution.
void normal(Tensor& parameter, Rng& rng, double mean = 0, double stddev = 1, Caller caller = {});

/// Glorot and Bengio's: variance 2 gain^2 / (fan in + fan out), for a weight [out, in, window...].
void xavier_uniform(Tensor& weight, Rng& rng, double gain = 1, Caller caller = {});
void xavier_normal(Tensor& weight, Rng& rng, double gain = 1, Caller caller = {});

/// `in` keeps the variance of activations from layer to layer, and `out` that of gradients.
enum class Fan { in, out };

struct KaimingOptions {
  double negative_slope = 0;  ///< Of the leaky ReLU that follows.
  Fan fan = Fan::in;
};

/// Kaiming He's: variance 2 / ((1 + negative_slope^2) fan), for a weight [out, in, window...].
void kaiming_uniform(Tensor& weight, Rng& rng, const KaimingOptions& options = {}, Caller caller = {});
void kaiming_normal(Tensor& weight, Rng& rng, const KaimingOptions& options = {}, Caller caller = {});

}  // namespace wengert::nn::init
