#include <numbers>

#include "workloads/mlp.h"
#include "workloads/workload.h"

namespace wengert::bench {
namespace {

auto tiny_mlp(Setup setup) {
  const std::int64_t batch = 64 * setup.batch_scale;
  const Tensor x = setup.rng.normal({batch, 16}), y = setup.rng.normal({batch, 4});
  const auto loss = [](const Mlp<tanh>& net, const Tensor& x, const Tensor& y) {
    return mse_loss(net(x), y);
  };
  return setup.train(Mlp<tanh>({16, 64, 64, 4}, setup.rng), loss, x, y);
}

auto mnist_mlp(Setup setup) {
  return setup.train_classifier(Mlp<relu>({784, 256, 128, 10}, setup.rng), {128, 784});
}

auto wide_mlp(Setup setup) {
  return setup.train_classifier(Mlp<relu>({1024, 2048, 2048, 10}, setup.rng), {512, 1024});
}

// The residual of Burgers' equation at points (t, x). Each row of u depends on its own point alone.
Tensor burgers_residual(const Mlp<tanh>& u, const Tensor& points) {
  const auto along = [&](int axis) {
    return broadcast_to(cast(arange(2, i64, points.device()) == axis, f32), points.shape());
  };
  const auto with_slope = [&](const Tensor& at) { return jvp(u, at, along(1)); };
  const auto [first, second] = jvp(with_slope, points, along(1));
  const Tensor &value = first.first, &u_x = first.second, &u_xx = second.second;
  const Tensor u_t = jvp(u, points, along(0)).second;
  return mean(square(u_t + value * u_x - 0.01 / std::numbers::pi * u_xx));
}

auto pinn(Setup setup) {
  const Tensor points = setup.rng.uniform({10000 * setup.batch_scale, 2});
  const auto loss = [](const Mlp<tanh>& u, const Tensor& at) { return burgers_residual(u, at); };
  return setup.train(Mlp<tanh>({2, 20, 20, 20, 20, 20, 20, 20, 20, 1}, setup.rng), loss, points);
}

const WorkloadList listed_mlps(
    "tuned", {{"tiny_mlp", tiny_mlp}, {"mnist_mlp", mnist_mlp}, {"wide_mlp", wide_mlp}, {"pinn", pinn}});

}  // namespace
}  // namespace wengert::bench
