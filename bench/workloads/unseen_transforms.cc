// Models that loop over time or map over samples, whose shapes were fixed before any was timed.

#include "workloads/mlp.h"
#include "workloads/workload.h"

namespace wengert::bench {
namespace {

struct Tagger {
  nn::LSTM lstm;
  nn::Linear head;
  WG_FIELDS(lstm, head)
};

auto lstm(Setup setup) {
  constexpr int length = 45, features = 39, tags = 13;
  const std::int64_t batch = 27 * setup.batch_scale;
  Rng& rng = setup.rng;
  const auto loss = [](const Tagger& net, const Tensor& x, const Tensor& y) {
    return cross_entropy(net.head(net.lstm(x).first), y);
  };
  const Tagger net{.lstm = {features, 150, rng, {.num_layers = 2}}, .head = {150, tags, rng}};
  const Tensor x = rng.normal({length, batch, features}), y = rng.integers({length, batch}, tags);
  return setup.train(net, loss, x, y);
}

Tensor runge_kutta_step(const Mlp<tanh>& field, const Tensor& y) {
  constexpr double dt = 0.05;
  const Tensor k1 = field(y), k2 = field(y + dt / 2 * k1), k3 = field(y + dt / 2 * k2),
               k4 = field(y + dt * k3);
  return y + dt / 6 * (k1 + 2 * (k2 + k3) + k4);
}

auto neural_ode(Setup setup) {
  const std::int64_t batch = 90 * setup.batch_scale;
  Rng& rng = setup.rng;
  const auto loss = [](const Mlp<tanh>& field, const Tensor& start, const Tensor& observed) {
    const auto advance = [&](const Tensor& y, const Tensor& /*observation*/) {
      const Tensor next = runge_kutta_step(field, y);
      return std::pair{next, next};
    };
    return mse_loss(scan(advance, start, observed).second, observed);
  };
  const auto to_f64 = [](const Tensor& parameter) { return cast(parameter, f64); };
  const auto field = tree::map(to_f64, Mlp<tanh>({6, 50, 50, 6}, rng));
  const Tensor start = rng.normal({batch, 6}, f64), observed = rng.normal({20, batch, 6}, f64);
  return setup.train(field, loss, start, observed);
}

// Each sample's gradient is clipped before the mean is taken, as in differentially private training.
auto clipped_mlp(Setup setup) {
  const std::int64_t batch = 75 * setup.batch_scale;
  Rng& rng = setup.rng;
  const auto differentiate = [](const Mlp<relu>& net, const Tensor& xs, const Tensor& ys) {
    const auto of_sample = [&](const Tensor& x, const Tensor& y) {
      auto result = value_and_grad([&](const Mlp<relu>& model) { return cross_entropy(model(x), y); })(net);
      optim::clip_grad_norm(result.second, 1.0);
      return result;
    };
    return tree::map([](const Tensor& each) { return mean(each, 0); }, vmap(of_sample)(xs, ys));
  };
  const Mlp<relu> net({123, 190, 70, 10}, rng);
  const Tensor x = rng.normal({batch, 123}), y = rng.integers({batch}, 10);
  return setup.train_with(net, differentiate, x, y);
}

const WorkloadList listed_unseen_transforms("unseen", {{"lstm", lstm},
                                                       {"neural_ode", neural_ode},
                                                       {"clipped_mlp", clipped_mlp}});

}  // namespace
}  // namespace wengert::bench
