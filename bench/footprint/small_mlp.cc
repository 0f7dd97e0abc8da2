// Trains a 784-128-10 network on one batch. It prints the first loss as soon as it has it, and fails if the
// loss does not fall.

#include <wengert/wengert.h>

#include <cstdio>

namespace wg = wengert;
using wg::Tensor;

struct Mlp {
  wg::nn::Linear hidden, head;
  WG_FIELDS(hidden, head)

  Tensor operator()(Tensor x) const { return head(wg::relu(hidden(x))); }
};

int main() {
  wg::Rng rng(0);
  Mlp mlp{.hidden = {784, 128, rng}, .head = {128, 10, rng}};
  wg::optim::Adam adam(mlp, {.lr = 1e-3});
  const auto step = wg::compile([](Mlp& mlp, wg::optim::Adam& adam, Tensor x, Tensor y) {
    auto [loss, grads] = wg::value_and_grad([&](Mlp& m) { return wg::cross_entropy(m(x), y); })(mlp);
    adam.update(mlp, grads);
    return loss;
  });
  const Tensor x = rng.normal({64, 784}), y = rng.integers({64}, 10);

  const auto first = step(mlp, adam, x, y).item<double>();
  std::printf("%g\n", first);
  std::fflush(stdout);

  for (int i = 0; i < 20; ++i) step(mlp, adam, x, y);
  return step(mlp, adam, x, y).item<double>() < first / 10 ? 0 : 1;
}
