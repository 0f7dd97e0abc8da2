#include "wengert/optim/gradients.h"

#include "base/fail.h"
#include "optim/rules.h"
#include "wengert/distributed/collectives.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/reduce.h"

namespace wengert::optim {
namespace {

using wengert::detail::for_each_trained;

Tensor widened(const Tensor& gradient) { return cast(gradient, working_type(gradient)); }

void check_limit(std::string_view name, double limit) {
  if (!(limit >= 0)) fail(ErrorKind::value, "{} is {}, but must be 0 or more.", name, limit);
}

}  // namespace

Tensor detail::clip_grad_norm(wengert::detail::TreeRef gradients, double max_norm) {
  check_limit("max_norm", max_norm);
  Tensor squares = 0.0F;
  for_each_trained(gradients,
                   [&](const Tensor& gradient) { squares = squares + sum(abs2(widened(gradient))); });
  Tensor norm = sqrt(squares);
  const Tensor factor = minimum(max_norm / (norm + 1e-6), 1);
  for_each_trained(gradients, [&](Tensor& gradient) {
    gradient = cast(scaled(factor, widened(gradient)), gradient.dtype());
  });
  return norm;
}

void detail::clip_grad_value(wengert::detail::TreeRef gradients, double limit) {
  check_limit("the limit", limit);
  for_each_trained(gradients, [](const Tensor& gradient) {
    if (is_complex(gradient.dtype()))
      fail(ErrorKind::type, "complex numbers have no order, so {} needs clip_grad_norm.", gradient.spec());
  });
  for_each_trained(gradients, [&](Tensor& gradient) { gradient = clamp(gradient, -limit, limit); });
}

void GradientAccumulator::start(const NamedTensors& parameters) {
  *total_weight = cast(first_step(parameters), f64);
  *sums = tree::map(empty_history, parameters);
}

void GradientAccumulator::check_fit(const NamedTensors& tensors) const {
  wengert::detail::check_same_structure(*sums, tensors);
  for (const auto& [name, tensor] : tensors) {
    const Spec& kept = sums->at(name).spec();
    if (kept != Spec{tensor.shape(), working_type(tensor), tensor.device()})
      fail(ErrorKind::shape, "\"{}\" is {}, but the accumulator was made for {}.", name, tensor.spec(), kept);
  }
}

void GradientAccumulator::add_named(const NamedTensors& gradients, const Tensor& weight) {
  check_fit(gradients);
  const Tensor factor = real_scalar("the weight", weight, total_weight->device());
  for (auto& [name, sum] : *sums) sum += scaled(factor, widened(gradients.at(name)));
  *total_weight += factor;
}

NamedTensors GradientAccumulator::take_named(NamedTensors parameters) {
  check_fit(parameters);
  std::tie(*sums, *total_weight) = distributed::all_reduce(std::pair{*sums, *total_weight});
  const Tensor share = where(*total_weight == 0, 0, 1 / *total_weight);
  for (auto& [name, tensor] : parameters) tensor = cast(scaled(share, sums->at(name)), tensor.dtype());
  start(parameters);
  return parameters;
}

}  // namespace wengert::optim
