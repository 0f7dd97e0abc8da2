#include "wengert/tensor/losses.h"

#include <limits>

#include "tensor/reduction.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

Tensor combined(const Tensor& losses, LossReduction reduction) {
  return reduction == LossReduction::mean  ? mean(losses)
         : reduction == LossReduction::sum ? sum(losses)
                                           : losses;
}

void check_same_shape(const Tensor& prediction, const Tensor& target) {
  if (prediction.shape() == target.shape()) return;
  fail(ErrorKind::shape, "the prediction, {}, and the target, {}, differ in shape.", prediction.spec(),
       target.spec());
}

Tensor error_of(const Tensor& prediction, const Tensor& target) {
  check_same_shape(prediction, target);
  // A difference of integers would wrap around, as it does for images held as u8.
  if (!is_inexact(prediction.dtype()) && !is_inexact(target.dtype()))
    require_floating(prediction, "the prediction");
  return prediction - target;
}

/// `loss` of each difference, combined.
Tensor of_errors(const Tensor& prediction, const Tensor& target, LossReduction reduction, const auto& loss,
                 double setting = 0) {
  const auto formula = [&](const Tensor& x, const Tensor& y) {
    return combined(loss(error_of(x, y)), reduction);
  };
  return detail::fused({static_cast<double>(reduction), setting}, formula, prediction, target);
}

void check_settings(const Tensor& logits, const CrossEntropyOptions& options) {
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
    fail(ErrorKind::value, "label_smoothing is {}, but must be from 0 to 1.", options.label_smoothing);
  if (options.weight.defined() && options.weight.shape() != Shape{logits.size(-1)}) {
    fail(ErrorKind::shape, "the weight, {}, must have one entry for each of the {} classes.",
         options.weight.spec(), logits.size(-1));
  }
}

// A class of probability 0 adds nothing, even if its logit is -infinity.
Tensor expected_surprise(const Tensor& logits, const Tensor& probabilities, const Tensor& weight) {
  const Tensor shares = weight.defined() ? probabilities * weight : probabilities;
  return -sum(chain(shares, log_softmax(logits)), -1);
}

Tensor loss_of_probabilities(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  if (options.ignore_index)
    fail(ErrorKind::value, "ignore_index needs labels, but the target is {}.", target.spec());
  const double smoothing = options.label_smoothing;
  const Tensor smoothed = target * (1 - smoothing) + smoothing / static_cast<double>(logits.size(-1));
  return combined(expected_surprise(logits, smoothed, options.weight), options.reduction);
}

Tensor loss_of_labels(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  const std::int64_t rows = target.size(), classes = logits.size(-1);
  const Tensor given[] = {logits, target};
  Tensor scores = reshape(logits, {rows, classes});
  Tensor labels = reshape(target.to(common_device(given)), {rows});
  Tensor counts;  // Whether each sample does, unless all do.
  if (options.ignore_index) {
    counts = cast(labels, i64) != *options.ignore_index;
    labels = where(counts, labels, 0);
    scores = where(unsqueeze(counts, 1), scores, 0);  // Padding may hold anything, even NaN.
  }
  const Tensor operands[] = {scores, checked_indices(labels, classes, prim::CheckIndex::Meaning::label)};
  Tensor losses = apply_all(prim::SoftmaxCrossEntropy{}, operands).front();
  Tensor weights = ones_like(losses);
  if (options.weight.defined()) {
    weights = take(options.weight, operands[1], 0);
    losses = losses * weights;
  }
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    const Tensor even_share = smoothing / static_cast<double>(classes);
    losses = losses * (1 - smoothing) + expected_surprise(scores, even_share, options.weight);
  }
  if (counts.defined()) {
    losses = where(counts, losses, 0);
    weights = where(counts, weights, 0);
  }
  if (options.reduction == LossReduction::mean && (counts.defined() || options.weight.defined())) {
    const Tensor total = sum(weights);
    return sum(losses) / where(total == 0, 1, total);
  }
  return combined(options.reduction == LossReduction::none ? reshape(losses, target.shape()) : losses,
                  options.reduction);
}

Tensor scaled(const Tensor& losses, const Tensor& factor) {
  return factor.defined() ? losses * broadcast_to(factor, losses.shape()) : losses;
}

// `losses_of` gives those that a target of 1 and a target of 0 would have.
Tensor binary_loss(const Tensor& prediction, const Tensor& target, const BinaryCrossEntropyOptions& options,
                   const auto& losses_of) {
  check_same_shape(prediction, target);
  const auto formula = [&](const Tensor& x, const Tensor& y, const Tensor& pos_weight, const Tensor& weight) {
    const auto [if_positive, if_negative] = losses_of(widened(x));
    const Tensor share = cast(y, if_positive.dtype());
    const Tensor losses = scaled(chain(share, if_positive), pos_weight) + chain(1 - share, if_negative);
    return cast(combined(scaled(losses, weight), options.reduction), x.dtype());
  };
  return detail::fused({static_cast<double>(options.reduction)}, formula, prediction, target,
                       options.pos_weight, options.weight);
}

// -log(x), held at 100. Where it is held, the slope is still that at 1e-12, as in PyTorch, so that a
// probability that has rounded to the wrong end can recover.
Tensor bounded_surprise(const Tensor& x, const Tensor& logarithm) {
  constexpr double least = 1e-12;
  const Tensor bounded = stop_gradient(maximum(logarithm, -100));
  return -where(x < least, bounded + (x - stop_gradient(x)) / least, logarithm);
}

}  // namespace

Tensor mse_loss(const Tensor& prediction, const Tensor& target, const LossOptions& options, Caller caller) {
  CallScope scope("mse_loss", caller);
  return of_errors(prediction, target, options.reduction, [](const Tensor& error) {
    return is_complex(error.dtype()) ? abs2(error) : square(error);
  });
}

Tensor l1_loss(const Tensor& prediction, const Tensor& target, const LossOptions& options, Caller caller) {
  CallScope scope("l1_loss", caller);
  return of_errors(prediction, target, options.reduction, [](const Tensor& error) { return abs(error); });
}

Tensor huber_loss(const Tensor& prediction, const Tensor& target, const HuberOptions& options,
                  Caller caller) {
  CallScope scope("huber_loss", caller);
  const double delta = options.delta;
  if (!(delta > 0)) fail(ErrorKind::value, "delta is {}, but must be positive.", delta);
  const auto loss = [&](const Tensor& error) {
    require_floating(error, "the prediction");
    const Tensor size = abs(error);
    return where(size < delta, 0.5 * square(error), delta * (size - 0.5 * delta));
  };
  return of_errors(prediction, target, options.reduction, loss, delta);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options,
                     Caller caller) {
  CallScope scope("cross_entropy", caller);
  require_floating(logits, "the logits");
  const bool is_soft = is_floating(target.dtype()) && target.shape() == logits.shape();
  if (logits.rank() == 0 || (!is_soft && target.shape() != logits.shape().without(logits.rank() - 1))) {
    fail(ErrorKind::shape,
         "the labels, {}, do not match the logits, {}.\n"
         "  There must be one label for each row of class scores, or one probability for each score.",
         target.spec(), logits.spec());
  }
  check_settings(logits, options);
  return cast((is_soft ? loss_of_probabilities : loss_of_labels)(widened(logits), target, options),
              logits.dtype());
}

Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target,
                            const BinaryCrossEntropyOptions& options, Caller caller) {
  CallScope scope("binary_cross_entropy", caller);
  require_floating(probabilities, "the probabilities");
  return binary_loss(probabilities, target, options, [](const Tensor& given) {
    const Tensor p = given + where(given < 0 || given > 1, std::numeric_limits<double>::quiet_NaN(), 0.0);
    return std::pair(bounded_surprise(p, log(p)), bounded_surprise(1 - p, log1p(-p)));
  });
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options, Caller caller) {
  CallScope scope("binary_cross_entropy_with_logits", caller);
  require_floating(logits, "the logits");
  return binary_loss(logits, target, options,
                     [](const Tensor& x) { return std::pair(softplus(-x), softplus(x)); });
}

}  // namespace wengert
