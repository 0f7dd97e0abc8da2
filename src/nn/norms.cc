#include "wengert/nn/norms.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "nn/construction.h"
#include "wengert/distributed/collectives.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/formula.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"

namespace wengert::nn {
namespace {

/// The mean and variance of `x`, from its distances to a `guess` at the mean.
///
/// Both sums come from one pass, and with a fair guess they do not cancel. No result depends on the guess, so
/// it needs no derivative at any order, which spares the backward pass a reduction of its own.
struct Moments {
  /// The guess is the mean of `sample`. `across_ranks` takes in the other ranks' samples and `x`, of any
  /// size.
  Moments(const Tensor& x, const Dims& axes, const Tensor& sample, bool across_ranks = false) {
    const auto total = [&](const Tensor& terms) { return sum(terms, axes, keep_dims); };
    const auto means = [&](std::vector<Tensor> totals, const Tensor& terms) {
      count = terms.size() / std::max<std::int64_t>(totals[0].size(), 1);
      if (across_ranks) {
        std::tie(totals, count) =
            distributed::all_reduce(std::pair{totals, full({}, count, x.dtype(), x.device())});
      }
      for (Tensor& each : totals) each = each / count;
      return totals;
    };
    guess = means({total(stop_gradient(sample))}, sample)[0];
    distance = x - guess;
    const std::vector<Tensor> first_two = means({total(distance), total(square(distance))}, x);
    offset = first_two[0];
    const Tensor difference = first_two[1] - square(offset);
    variance = where(difference < 0, 0, difference);
  }

  Tensor guess, distance;
  Tensor offset;  ///< The mean, less the guess.
  Tensor variance;
  Tensor count;  ///< Of the terms in each mean.
};

Dims axes_from(int first, const Tensor& x) {
  Dims axes;
  for (int axis = first; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

Tensor standardised(const Tensor& x, const Dims& axes, double eps) {
  const Moments moments(x, axes, x);
  const Tensor scale = rsqrt(moments.variance + eps);
  return moments.distance * scale -
         moments.offset * scale;  // So that the backward pass keeps no centred copy.
}

Tensor affine(Tensor x, const Tensor& weight, const Tensor& bias) {
  if (weight.defined()) x = x * weight;
  return bias.defined() ? x + bias : x;
}

void check_settings(const Shape& shape, double eps, DType dtype) {
  if (shape.empty()) fail(ErrorKind::value, "there must be an axis to normalise.");
  for (const std::int64_t length : shape) check_at_least("the number of features", length, 1);
  if (!(eps >= 0)) fail(ErrorKind::value, "eps is {}, but must not be negative.", eps);
  if (!is_floating(dtype)) fail(ErrorKind::type, "parameters must be floating-point, not {}.", dtype);
}

Dims last_axes(const Tensor& x, const Shape& shape) {
  const int first = x.rank() - shape.size();
  if (first < 0 || x.shape().range(first, x.rank()) != shape)
    fail(ErrorKind::shape, "the layer normalises last axes of {}, but the input is {}.", shape, x.spec());
  return axes_from(first, x);
}

void check_channels(const Tensor& x, std::int64_t channels) {
  if (x.rank() < 2 || x.size(1) != channels)
    fail(ErrorKind::shape, "the layer takes [batch, {}, ...], but the input is {}.", channels, x.spec());
}

Moments batch_moments(const Tensor& x, std::int64_t channels) {
  check_channels(x, channels);
  const bool across_ranks = distributed::size() > 1;
  if (x.size() / channels < 2 && !across_ranks) {
    fail(ErrorKind::shape,
         "the statistics of a batch need more than one value for each channel, but the input is {}.\n"
         "  Drop a last batch of one, or call wg::nn::eval(model) to use the running statistics.",
         x.spec());
  }
  // The mean of a sixteenth of the batch is within four standard deviations of the whole one's, whatever the
  // data, so the variance loses at most four bits, and the batch is read once instead of twice.
  constexpr std::int64_t parts = 16;
  const Tensor values = at_least_f32(x);
  return {values, axes_from(0, x).without(1), values[slice(0, (x.size(0) + parts - 1) / parts)],
          across_ranks};
}

// All but one multiply-add is done once for each channel.
Tensor normalise_channels(const BatchNorm& layer, const Tensor& distance, const Tensor& offset,
                          const Tensor& variance) {
  const Tensor scale = affine(rsqrt(flatten(variance) + layer.eps), layer.weight, {});
  const Tensor shift = affine(-flatten(offset), scale, layer.bias);
  return distance * per_channel(scale, distance) + per_channel(shift, distance);
}

}  // namespace

BatchNorm::BatchNorm(std::int64_t num_features, const BatchNormOptions& options, Caller caller)
    : num_features(num_features), eps(options.eps), momentum(options.momentum) {
  CallScope scope("BatchNorm", caller);
  const Shape shape{num_features};
  check_settings(shape, eps, options.dtype);
  check_fraction("momentum", momentum);
  if (options.affine) {
    weight = ones(shape, options.dtype);
    bias = zeros(shape, options.dtype);
  }
  if (options.track_running_stats) {
    *running_mean = zeros(shape, options.dtype);
    *running_var = ones(shape, options.dtype);
    *num_batches_tracked = tensor(0);
  }
}

Tensor BatchNorm::operator()(const Tensor& x, Caller caller) {
  CallScope scope("BatchNorm", caller);
  if (mode == Mode::evaluation || !running_mean->defined()) return std::as_const(*this)(x);
  const Moments moments = batch_moments(x, num_features);
  Tensor result =
      cast(normalise_channels(*this, moments.distance, moments.offset, moments.variance), x.dtype());

  const auto advanced = [&](const Tensor& running, const Tensor& latest) {
    return cast(running * (1 - momentum) + flatten(stop_gradient(latest)) * momentum, running.dtype());
  };
  // Only a count over several ranks can be 1 here, and the variance is then 0.
  const double count = static_cast<double>(x.size()) / static_cast<double>(num_features);
  const Tensor unbiasing =
      distributed::size() == 1 ? Tensor(count / (count - 1)) : moments.count / maximum(moments.count - 1, 1);
  Tensor next_mean = advanced(*running_mean, moments.guess + moments.offset);
  *running_var = advanced(*running_var, moments.variance * unbiasing);
  *running_mean = std::move(next_mean);
  *num_batches_tracked += 1;
  return result;
}

Tensor BatchNorm::operator()(const Tensor& x, Caller caller) const {
  CallScope scope("BatchNorm", caller);
  if (!running_mean->defined()) {
    const Moments moments = batch_moments(x, num_features);
    return cast(normalise_channels(*this, moments.distance, moments.offset, moments.variance), x.dtype());
  }
  require_evaluation(mode);
  check_channels(x, num_features);
  const Tensor distance = at_least_f32(x) - per_channel(*running_mean, x);
  return cast(normalise_channels(*this, distance, zeros_like(*running_mean), at_least_f32(*running_var)),
              x.dtype());
}

LayerNorm::LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options, Caller caller)
    : normalized_shape(normalized_shape), eps(options.eps) {
  CallScope scope("LayerNorm", caller);
  check_settings(normalized_shape, eps, options.dtype);
  if (options.elementwise_affine) weight = ones(normalized_shape, options.dtype);
  if (options.elementwise_affine && options.bias) bias = zeros(normalized_shape, options.dtype);
}

Tensor LayerNorm::operator()(const Tensor& x, Caller caller) const {
  CallScope scope("LayerNorm", caller);
  const Dims axes = last_axes(x, normalized_shape);
  const auto formula = [&](const Tensor& values, const Tensor& scale, const Tensor& shift) {
    return cast(affine(standardised(at_least_f32(values), axes, eps), scale, shift), values.dtype());
  };
  return wengert::detail::fused({static_cast<double>(axes.size()), eps}, formula, x, weight, bias);
}

GroupNorm::GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options,
                     Caller caller)
    : num_groups(num_groups), num_channels(num_channels), eps(options.eps) {
  CallScope scope("GroupNorm", caller);
  check_settings({num_channels}, eps, options.dtype);
  if (num_groups < 1 || num_channels % num_groups != 0)
    fail(ErrorKind::value, "{} groups do not divide {} channels.", num_groups, num_channels);
  if (!options.affine) return;
  weight = ones({num_channels}, options.dtype);
  bias = zeros({num_channels}, options.dtype);
}

Tensor GroupNorm::operator()(const Tensor& x, Caller caller) const {
  CallScope scope("GroupNorm", caller);
  check_channels(x, num_channels);
  // Splitting an axis, unlike merging several, suits any layout in memory.
  const Tensor groups =
      reshape(at_least_f32(x), x.shape().with(1, num_channels / num_groups).with_inserted(1, num_groups));
  const Tensor result = reshape(standardised(groups, axes_from(2, groups), eps), x.shape());
  return cast(weight.defined() ? affine(result, per_channel(weight, x), per_channel(bias, x)) : result,
              x.dtype());
}

RMSNorm::RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options, Caller caller)
    : normalized_shape(normalized_shape),
      eps(options.eps.value_or(options.dtype == f64 ? std::numeric_limits<double>::epsilon()
                                                    : std::numeric_limits<float>::epsilon())) {
  CallScope scope("RMSNorm", caller);
  check_settings(normalized_shape, eps, options.dtype);
  if (options.elementwise_affine) weight = ones(normalized_shape, options.dtype);
}

Tensor RMSNorm::operator()(const Tensor& x, Caller caller) const {
  CallScope scope("RMSNorm", caller);
  const Dims axes = last_axes(x, normalized_shape);
  const auto formula = [&](const Tensor& given, const Tensor& scale) {
    const Tensor values = at_least_f32(given);
    return cast(affine(values * rsqrt(mean(square(values), axes, keep_dims) + eps), scale, {}),
                given.dtype());
  };
  return wengert::detail::fused({static_cast<double>(axes.size()), eps}, formula, x, weight);
}

}  // namespace wengert::nn
