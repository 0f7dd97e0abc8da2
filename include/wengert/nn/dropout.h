#pragma once

#include "wengert/tensor/random.h"

namespace wengert::nn {

/// Zeroes each element with probability `p`, and divides the others by 1 - p. Each rank draws its own mask.
Tensor dropout(const Tensor& x, double p, Rng& rng, Caller caller = {});

/// `dropout` in training, and nothing in evaluation.
struct Dropout {
  /// Splits a generator of its own off `rng`. Throws Error unless `p` is from 0 to 1.
  Dropout(double p, Rng& rng, Caller caller = {});

  Tensor operator()(const Tensor& x, Caller caller = {});
  /// Throws Error in training, when the generator must advance.
  Tensor operator()(const Tensor& x, Caller caller = {}) const;

  double p;
  State<Rng> generator;
  Mode mode = Mode::training;
  WG_FIELDS(p, generator, mode)
};

}  // namespace wengert::nn
