#include "wengert/nn/sparse.h"

#include <cmath>
#include <limits>

#include "base/fail.h"
#include "nn/construction.h"
#include "wengert/core.h"
#include "wengert/nn/parameters.h"
#include "wengert/tensor/formula.h"

namespace wengert::nn {
namespace {

Tensor as_features(const Tensor& features) {
  if (!is_integer(features.dtype()))
    fail(ErrorKind::type, "the features must be integers, the positions of the ones, not {}.",
         features.spec());
  if (features.rank() == 0)
    fail(ErrorKind::shape, "the features must be a list, [..., active], not {}.", features.spec());
  return cast(features, i64);
}

// `no_feature` gets row 0. Any other negative number is left for the lookup to refuse.
Tensor rows_of(const Tensor& weight, const Tensor& features) {
  return embedding(where(features == no_feature, 0, features), weight);
}

Tensor sum_of_rows(const Tensor& weight, const Tensor& any_features) {
  const auto formula = [](const Tensor& table, const Tensor& features) {
    return sum(where(unsqueeze(features == no_feature, -1), 0, rows_of(table, features)), -2);
  };
  return wengert::detail::fused({}, formula, weight, as_features(any_features));
}

}  // namespace

SparseLinear::SparseLinear(std::int64_t in_features, std::int64_t out_features, Rng& rng,
                           const SparseLinearOptions& options, Caller caller) {
  CallScope scope("SparseLinear", caller);
  check_at_least("in_features", in_features, 1);
  check_at_least("out_features", out_features, 1);
  check_at_least("active", options.active, 1);
  weight = initial_parameter({in_features, out_features}, options.active, options.dtype, rng);
  if (options.bias) bias = initial_parameter({out_features}, options.active, options.dtype, rng);
}

Tensor SparseLinear::operator()(const Tensor& features, Caller caller) const {
  CallScope scope("SparseLinear", caller);
  const Tensor total = sum_of_rows(weight, features);
  return bias.defined() ? total + bias : total;
}

ActiveRows::ActiveRows(const SparseLinear& whole, const Tensor& batch, Caller caller) : layer(whole) {
  CallScope scope("ActiveRows", caller);
  const Tensor listed = flatten(as_features(batch));
  if (listed.size() == 0) fail(ErrorKind::shape, "the batch, {}, is empty.", batch.spec());

  // In sorted order, equal features form a run, and `no_feature` comes before the first run.
  const Tensor order = argsort(listed), sorted = take(listed, order, 0);
  const Tensor previous = pad(sorted[slice(0, -1)], {{1, 0}}, {.value = no_feature});
  const Tensor starts_run = sorted != previous;
  const Tensor run = cumsum(starts_run) - 1;
  features = reshape(scatter_add(zeros_like(run), order, run, 0), batch.shape());

  // Only a batch with a feature out of range has more runs than the layer has rows. One spare place lets that
  // feature through to the lookup, whose error names it.
  const std::int64_t capacity = std::min(listed.size(), whole.weight.size(0) + 1);
  rows = scatter_add(full({capacity}, no_feature, i64, listed.device()), clamp(run, 0, capacity - 1),
                     where(starts_run && run < capacity, sorted - no_feature, 0), 0);
  assign(layer, {{"weight", rows_of(whole.weight, rows)}});
}

void Accumulator::update(const SparseLinear& layer, const Tensor& added, const Tensor& removed,
                         Caller caller) {
  CallScope scope("Accumulator::update", caller);
  const auto change = [&](const Tensor& features) {
    Tensor rows = sum_of_rows(layer.weight, features);
    if (rows.shape() != output.shape()) {
      fail(ErrorKind::shape, "the accumulator holds {}, but the layer maps the features {} to {}.",
           output.spec(), features.spec(), rows.spec());
    }
    return rows;
  };
  // Removing first keeps every partial sum within the bound of `rounded_for_exact_sums`.
  output = (output - change(removed)) + change(added);
}

SparseLinear rounded_for_exact_sums(SparseLinear layer, std::int64_t most_active, Caller caller) {
  CallScope scope("rounded_for_exact_sums", caller);
  check_at_least("most_active", most_active, 1);
  const DType type = layer.weight.dtype();
  if (type != f32 && type != f64) fail(ErrorKind::type, "the layer must be f32 or f64, not {}.", type);
  double bound = static_cast<double>(most_active) * amax(abs(layer.weight)).item<double>();
  if (layer.bias.defined()) bound += amax(abs(layer.bias)).item<double>();
  if (!std::isfinite(bound)) fail(ErrorKind::value, "the layer has parameters that are NaN or infinite.");
  if (bound == 0) return layer;

  // Multiples of `unit` are exact up to 2^digits of them. Rounding at most doubles a parameter, so twice the
  // bound must fit.
  const int digits = type == f32 ? std::numeric_limits<float>::digits : std::numeric_limits<double>::digits;
  const double unit = std::ldexp(1.0, std::ilogb(bound) + 2 - digits);
  return tree::map([&](const Tensor& parameter) { return round(parameter / unit) * unit; }, std::move(layer));
}

}  // namespace wengert::nn
