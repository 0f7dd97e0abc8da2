// A user's first file: it defines a network, trains it, saves it and loads it. Only its compilation is timed.

#include <wengert/wengert.h>

namespace wg = wengert;
using wg::Tensor;

struct Net {
  wg::nn::Conv2d conv;
  wg::nn::Linear head;
  WG_FIELDS(conv, head)

  Tensor operator()(Tensor x) const { return head(wg::flatten(wg::max_pool2d(wg::relu(conv(x)), 2), 1)); }
};

void train(Tensor images, Tensor labels) {
  wg::Rng rng(0);
  Net net{.conv = {1, 16, 3, rng, {.padding = 1}}, .head = {16 * 14 * 14, 10, rng}};
  wg::optim::Adam adam(net, {.lr = 1e-3});

  auto step = wg::compile([](Net& net, wg::optim::Adam& adam, Tensor x, Tensor y) {
    auto [loss, grads] = wg::value_and_grad([&](Net& n) { return wg::cross_entropy(n(x), y); })(net);
    adam.update(net, grads);
    return loss;
  });

  for (auto [x, y] : wg::data::batches(std::tuple{images, labels}, 64, rng)) step(net, adam, x, y);
  wg::save("net.safetensors", net);
  wg::load("net.safetensors", net);
}
