// A model-predictive controller. It learns a pendulum's dynamics from samples, and then swings it up with a
// motor that is too weak to lift it, by planning through the learned network at every tick.

#include <wengert/wengert.h>

#include <cmath>
#include <cstdio>
#include <numbers>

#include "command.h"

namespace wg = wengert;
using wg::Tensor;

namespace {

constexpr float tick = 0.1F, most_torque = 6, pi = std::numbers::pi_v<float>;
constexpr int horizon = 15;

/// The angle from upright, and its rate.
using State = std::array<float, 2>;

/// The real pendulum, which the controller knows only from samples.
State advance(State state, float torque) {
  constexpr int substeps = 20;
  auto& [angle, rate] = state;
  for (int step = 0; step < substeps; ++step) {
    rate += tick / substeps * (9.81F * std::sin(angle) - 0.1F * rate + torque);
    angle += tick / substeps * rate;
  }
  return state;
}

struct Dynamics {
  wg::nn::Linear hidden, head;
  WG_FIELDS(hidden, head)

  /// The state a tick later.
  Tensor operator()(const Tensor& state, const Tensor& torque) const {
    const Tensor angle = state[0], rate = state[1];
    const Tensor features = wg::stack({wg::sin(angle), wg::cos(angle), rate / 8, torque / most_torque});
    return state + head(wg::tanh(hidden(features)));
  }
};

Dynamics learn_dynamics(wg::Rng& rng) {
  constexpr int samples = 512;
  const Tensor states = (2 * rng.uniform({samples, 2}) - 1) * wg::tensor({pi, 8.0F});
  const Tensor torques = (2 * rng.uniform({samples}) - 1) * most_torque;
  std::vector<Tensor> outcomes;
  for (int i = 0; i < samples; ++i) {
    const State start{states[{i, 0}].item<float>(), states[{i, 1}].item<float>()};
    outcomes.push_back(wg::tensor(advance(start, torques[i].item<float>())));
  }

  const auto error = [](const Dynamics& model, const Tensor& before, const Tensor& torque,
                        const Tensor& after) { return wg::mse_loss(wg::vmap(model)(before, torque), after); };
  const auto error_and_gradient = wg::compile(wg::value_and_grad(error));
  const Tensor observed = wg::stack(outcomes);
  Dynamics model{{4, 32, rng}, {32, 2, rng}};
  const auto fit = wg::optim::lbfgs(
      [&](const Dynamics& trial) { return error_and_gradient(trial, states, torques, observed); }, model,
      {.max_iterations = 500});
  std::printf("mean squared error of the learned dynamics %.1e\n", fit.value);
  return model;
}

/// A plan holds unbounded commands, so that the planner needs no constraints.
Tensor torque_of(const Tensor& command) { return most_torque * wg::tanh(command); }

/// What a good plan keeps small at each tick: the distance from the top, the speed and the effort.
Tensor residuals(const Tensor& plan, const Dynamics& model, const Tensor& start) {
  const auto step = [&](const Tensor& state, const Tensor& command) {
    const Tensor next = model(state, torque_of(command));
    return std::pair{next, wg::stack({wg::sin(next[0] / 2), 0.05 * next[1], 0.1 * command})};
  };
  return wg::flatten(wg::scan(step, start, plan).second);
}

/// Improves the `plan`, returns its first torque, and leaves the rest to start from at the next tick.
Tensor next_torque(Tensor& plan, const Dynamics& model, const Tensor& reading) {
  const Tensor state = reading.to(plan.device());
  const auto cost = [&](const Tensor& trial) { return wg::sum(wg::square(residuals(trial, model, state))); };
  // A Gauss-Newton step, of the best among several lengths. Plain descent is too slow where the pendulum is
  // unstable.
  for (int iteration = 0; iteration < 3; ++iteration) {
    const Tensor slopes = wg::transpose(wg::jacobian(residuals)(plan, model, state));
    const Tensor step = wg::solve(wg::matmul(slopes, wg::transpose(slopes)),
                                  wg::matmul(slopes, residuals(plan, model, state)));
    const Tensor trials =
        plan - wg::outer(wg::tensor({1.0F, 0.5F, 0.2F, 0.05F, 0.0F}).to(plan.device()), step);
    plan = wg::take(trials, wg::argmin(wg::vmap(cost)(trials)), 0);
  }
  Tensor torque = torque_of(plan[0]);
  plan = wg::pad(plan[wg::slice(1)], {{0, 1}});
  return torque;
}

void swing_up(std::uint64_t seed, wg::Device device) {
  wg::Rng rng(seed);
  const Dynamics model = wg::to(learn_dynamics(rng), device);

  const wg::ThreadCountScope one_thread(1);
  const auto control = wg::compile(next_torque);
  Tensor plan = wg::zeros({horizon}, wg::f32, device);
  control.prepare(plan, model, wg::Spec{{2}});

  State state{pi - 0.1F, 0};
  for (int count = 0; count < 80; ++count) {
    float torque = 0;
    control.into(torque, plan, model, wg::view(state.data(), {2}));
    if (count % 5 == 0) std::printf("%3.1f s  angle %6.3f  torque %6.3f\n", count * tick, state[0], torque);
    state = advance(state, torque);
  }
  const float miss = std::abs(std::remainder(state[0], 2 * pi));
  if (!(miss < 0.05F && std::abs(state[1]) < 0.1F))
    throw wg::Error(wg::ErrorKind::value, "the pendulum is not at rest on top.");
  std::printf("upright to within %.3f radians\n", miss);
}

}  // namespace

int main(int argc, char** argv) {
  std::uint64_t seed = 0;
  wg::Device device = wg::cpu;
  return run_command(argc, argv, "Swings a pendulum up by planning through its learned dynamics.",
                     {{"--seed", &seed, "Decides the samples and the first weights"},
                      {"--device", &device, "Where to plan"}},
                     [&] { swing_up(seed, device); });
}
