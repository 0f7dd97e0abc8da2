// Solves Burgers' equation with a physics-informed neural network:
//
//     u_t + u u_x = (0.01 / pi) u_xx     for t in [0, 1] and x in [-1, 1]
//     u(0, x) = -sin(pi x),   u(t, -1) = u(t, 1) = 0
//
// The wave steepens into a front at x = 0 that is about 0.01 wide. There is no grid and no training data: a
// network stands for u, forward mode gives its derivatives in t and x, and L-BFGS moves its weights until the
// equation holds at random points. The problem and the network are those of Raissi, Perdikaris and
// Karniadakis, Physics-informed neural networks (2019), who report a relative L2 error of 6.7e-4.

#include <fmt/format.h>
#include <wengert/wengert.h>

#include <CLI/CLI.hpp>
#include <numbers>

#include "cole_hopf.h"

namespace wg = wengert;
using std::numbers::pi;
using wg::Tensor;

namespace {

constexpr double viscosity = 0.01 / pi;

struct Settings {
  std::string device = "cpu", out = "burgers.svg";
  int points = 2000, rounds = 10, iterations = 1000;
  std::uint64_t seed = 0;
};

// 1. The unknown function: eight hidden layers of 20, with 3,021 parameters. They are f64, since in f32 the
// rounding of the residual stops L-BFGS at an error near 1e-2.

struct Solution {
  std::vector<wg::nn::Linear> hidden;
  wg::nn::Linear head;
  WG_FIELDS(hidden, head)

  explicit Solution(wg::Rng& rng, const wg::nn::LinearOptions& options = {.dtype = wg::f64})
      : head(20, 1, rng, options) {
    for (int depth = 0; depth < 8; ++depth) {
      wg::nn::Linear& layer = hidden.emplace_back(depth == 0 ? 2 : 20, 20, rng, options);
      // The default weights pass on a third of the variance, and eight layers would leave nothing.
      layer.weight *= std::sqrt(3.0);
    }
  }

  // u at the points (t[i], x[i]).
  Tensor operator()(const Tensor& t, const Tensor& x) const {
    Tensor features = wg::stack({2 * t - 1, x}, 1);
    for (const wg::nn::Linear& layer : hidden) features = wg::tanh(layer(features));
    // Whatever the network gives, this meets the initial and boundary conditions, so the loss need not.
    return -wg::sin(pi * x) + t * (1 - x * x) * wg::squeeze(head(features), 1);
  }
};

// 2. The loss: by how much the equation fails.

Tensor mean_square_residual(const Solution& u, const Tensor& t, const Tensor& x) {
  // `jvp` gives a value and its derivative along a direction. Each u depends on its own point alone, so
  // moving all points at once gives the derivative at each. Nesting it gives the second.
  const Tensor ones = wg::ones_like(x);
  const auto in_t = [&](const Tensor& at) { return u(at, x); };
  const auto in_x = [&](const Tensor& at) { return u(t, at); };
  const auto with_slope = [&](const Tensor& at) { return wg::jvp(in_x, at, ones); };

  const auto [value, u_t] = wg::jvp(in_t, t, ones);
  const auto [u_x, u_xx] = wg::jvp(with_slope, x, ones).second;
  return wg::mean(wg::square(u_t + value * u_x - viscosity * u_xx));
}

// 3. Where the equation is asked to hold. Evenly spread points would all but miss the front.

std::pair<Tensor, Tensor> draw_points(int count, wg::Rng& rng) {
  const Tensor t = rng.uniform({count}, wg::f64), even = 2 * rng.uniform({count}, wg::f64) - 1;
  return {t, 0.1 * even + 0.9 * wg::pow(even, 3)};
}

// 4. Judging the result, on 100 times by 256 places. Training never sees this.

struct Grid {
  Tensor t = wg::unsqueeze(wg::linspace(0, 0.99, 100, wg::f64), 1), x = wg::linspace(-1, 1, 256, wg::f64);
  Tensor exact = cole_hopf(t, x, viscosity);

  Tensor sample(const Solution& u) const {
    const auto listed = [&](const Tensor& coordinate) {
      return wg::flatten(wg::broadcast_to(coordinate, exact.shape()));
    };
    return wg::reshape(wg::to(u, wg::cpu)(listed(t), listed(x)), exact.shape());
  }

  double error(const Solution& u) const {
    return (wg::norm(sample(u) - exact) / wg::norm(exact)).item<double>();
  }

  // A line over x for each of a few times.
  std::vector<wg::report::Line> lines(const Tensor& values) const {
    std::vector<wg::report::Line> lines;
    for (const int row : {0, 25, 50, 75, 99}) {
      wg::report::Line line{fmt::format("t = {:.2f}", t[row].item<double>()), {}};
      for (int i = 0; i < x.size(); ++i)
        line.points.push_back({x[i].item<double>(), values[{row, i}].item<double>()});
      lines.push_back(std::move(line));
    }
    return lines;
  }
};

// 5. Training.

void solve(const Settings& settings) {
  { const wg::AtomicFile trial(settings.out); }  // Fails now, not at the end, if the plot has nowhere to go.
  wg::Rng rng = wg::to(wg::Rng(settings.seed), settings.device == "cuda" ? wg::cuda : wg::cpu);
  Solution u(rng);
  const Grid grid;
  wg::report::Line losses{"loss", {}}, errors{"relative L2 error", {}};

  // Reverse mode over two levels of forward mode, fused into one plan.
  const auto loss_and_gradient = wg::compile(wg::value_and_grad(mean_square_residual));

  // L-BFGS needs a loss that holds still, but in time it fits the points and not the equation. So each round
  // draws new ones.
  double iterations = 0;
  for (int round = 1; round <= settings.rounds; ++round) {
    const auto points = draw_points(settings.points, rng);
    const auto objective = [&](const Solution& at) {
      return loss_and_gradient(at, points.first, points.second);
    };
    const auto result =
        wg::optim::lbfgs(objective, u, {.history = 100, .max_iterations = settings.iterations});

    const double error = grid.error(u);
    fmt::print("round {}/{}: loss {:.2e} and error {:.2e} after {} evaluations; {}\n", round, settings.rounds,
               result.value, error, result.evaluations, describe(result.stop));
    std::fflush(stdout);
    iterations += result.iterations;
    losses.points.push_back({iterations, result.value});
    errors.points.push_back({iterations, error});
  }

  const Tensor values = grid.sample(u);
  wg::report::save_svg(
      settings.out,
      {{.title = "The network's solution", .x_label = "x", .y_label = "u", .lines = grid.lines(values)},
       {.title = "Its error",
        .x_label = "x",
        .y_label = "u - exact",
        .lines = grid.lines(values - grid.exact)},
       {.title = "Training", .x_label = "iteration", .lines = {losses, errors}, .log_y = true}});
  fmt::print("wrote {}\nrelative L2 error {:.6f}\n", settings.out, grid.error(u));
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  const CLI::Range positive(1, 100'000'000);
  CLI::App app("Solves Burgers' equation with a physics-informed neural network.");
  app.option_defaults()->always_capture_default();
  app.add_option("--out", settings.out, "The file for the plot");
  app.add_option("--device", settings.device, "Where to train")->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_option("--points", settings.points, "Points at which the equation is tested")->check(positive);
  app.add_option("--rounds", settings.rounds, "How often they are drawn")->check(positive);
  app.add_option("--iterations", settings.iterations, "Steps of L-BFGS in a round")->check(positive);
  app.add_option("--seed", settings.seed, "Decides the first weights and the points");
  CLI11_PARSE(app, argc, argv);

  try {
    solve(settings);
  } catch (const wg::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
