// Models that are formulas over broadcast tensors, with no layers.

#include "workloads/workload.h"

namespace wengert::bench {
namespace {

struct Mixture {
  Tensor centre, log_scale, logit;
  WG_FIELDS(centre, log_scale, logit)
};

auto mixture(Setup setup) {
  const auto draw = [&](const Shape& shape) { return 0.3 * setup.rng.normal(shape); };
  const auto loss = [](const Mixture& model, const Tensor& x) {
    const Tensor density =
        sum(-0.5 * square((x - model.centre) * exp(-model.log_scale)) - model.log_scale, -1);
    return -mean(logsumexp(density + log_softmax(model.logit), 1));
  };
  const Mixture model{draw({32, 8}), draw({32, 8}), draw({32})};
  return setup.train(model, loss, setup.rng.normal({20000 * setup.batch_scale, 1, 8}));
}

struct Spectrum {
  Tensor amplitude, rate;
  WG_FIELDS(amplitude, rate)
};

auto spectrum(Setup setup) {
  const std::int64_t samples = 4096 * setup.batch_scale;
  const auto loss = [](const Spectrum& model, const Tensor& t, const Tensor& target) {
    return mean(abs2(sum(model.amplitude * exp(model.rate * t), 1) - target));
  };
  const Spectrum model{setup.rng.normal({64}, c64), setup.rng.normal({64}, c64)};
  const Tensor t = setup.rng.uniform({samples, 1}), target = setup.rng.normal({samples}, c64);
  return setup.train(model, loss, t, target);
}

const WorkloadList listed_formulas("tuned", {{"mixture", mixture}, {"spectrum", spectrum}});

}  // namespace
}  // namespace wengert::bench
