#pragma once

// A first layer for inputs that are nearly all zeros, as in the NNUE evaluators of game engines.
//
// An input is a list of `features`: integers [..., active], each the position of a one. A feature that is
// listed twice counts twice, and `no_feature` fills up a short list.

#include "wengert/tensor/random.h"

namespace wengert::nn {

/// Fills up a short list of features.
inline constexpr std::int64_t no_feature = -1;

struct SparseLinearOptions {
  /// About how many features are active at once. It sets the size of the first parameters.
  std::int64_t active = 32;
  bool bias = true;
  DType dtype = f32;
};

/// The sum of one row of `weight` for each active feature, plus a bias.
///
///     nn::SparseLinear input(40'960, 256, rng);
///     input(tensor({{7, 40'000, -1}, {3, 4, 5}}));  // shape [2, 256]
///
/// Its ordinary gradient is as large as the weight. To train at the cost of a batch, see `ActiveRows`.
struct SparseLinear {
  /// Draws the parameters uniformly within ±1 / sqrt(active), on the device of `rng`.
  SparseLinear(std::int64_t in_features, std::int64_t out_features, Rng& rng,
               const SparseLinearOptions& options = {}, Caller caller = {});

  /// Maps [..., active] to [..., out_features]. A feature out of range is an Error.
  Tensor operator()(const Tensor& features, Caller caller = {}) const;

  Tensor weight;  ///< [in_features, out_features], as in PyTorch's EmbeddingBag.
  Tensor bias;    ///< [out_features], or not `defined`.
  WG_FIELDS(weight, bias)
};

/// The part of a layer that one batch uses. Its gradient is the layer's, without the rows that are zero.
///
///     const nn::ActiveRows active(input, features);
///     const auto gradient = grad([&](const nn::ActiveRows& rows) { return mse_loss(rows(), y); })(active);
///     optim::update_rows(adam, input, active, gradient);
///
/// Its shapes follow from those of the layer and the features, so a compiled step keeps one plan.
struct ActiveRows {
  ActiveRows(const SparseLinear& whole, const Tensor& batch, Caller caller = {});

  /// The whole layer's output for the batch.
  Tensor operator()(Caller caller = {}) const { return layer(features, caller); }

  /// The batch's features in rising order, each once, then `no_feature` in the places that are left over.
  Tensor rows;
  SparseLinear layer;  ///< With one row of the weight for each of the `rows`.
  Tensor features;     ///< The batch, as positions in `rows`.
  WG_FIELDS(rows, layer, features)
};

/// A layer's output, kept up to date from the few features that change. To take a move back, keep a copy.
///
///     nn::Accumulator accumulator(input, features);
///     accumulator.update(input, tensor({to}), tensor({from, captured}));
///     head(accumulator.output);
///
/// Each update rounds, so the output drifts from a fresh one unless the layer is `rounded_for_exact_sums`.
struct Accumulator {
  Accumulator(const SparseLinear& layer, const Tensor& features, Caller caller = {})
      : output(layer(features, caller)) {}

  /// The lists have the leading axes of the first features, and any lengths. If it throws, nothing has
  /// changed.
  void update(const SparseLinear& layer, const Tensor& added, const Tensor& removed, Caller caller = {});

  Tensor output;  ///< [..., out_features]
  WG_FIELDS(output)
};

/// `layer` with its parameters rounded to multiples of a power of two, so that the bias and up to
/// `most_active` rows add up without error in any order. An `Accumulator` then equals the full pass, bit for
/// bit, after any number of updates.
///
/// In f32, no parameter moves by more than (most_active + 1) / 2^23 of the largest. Throws Error unless the
/// parameters are finite and f32 or f64.
SparseLinear rounded_for_exact_sums(SparseLinear layer, std::int64_t most_active, Caller caller = {});

}  // namespace wengert::nn
