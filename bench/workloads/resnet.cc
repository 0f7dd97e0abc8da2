#include "workloads/workload.h"

namespace wengert::bench {
namespace {

using ConvNorm = nn::Sequential<nn::Conv2d, nn::BatchNorm2d>;

ConvNorm conv_norm(int in, int out, int size, int stride, Rng& rng) {
  return {{in, out, size, rng, {.stride = stride, .padding = size / 2, .bias = false}}, {out}};
}

struct Residual {
  Residual(int in, int out, int stride, Rng& rng)
      : first(conv_norm(in, out, 3, stride, rng)), second(conv_norm(out, out, 3, 1, rng)) {
    if (stride != 1) skip = conv_norm(in, out, 1, stride, rng);
  }

  Tensor operator()(const Tensor& x) {
    const Tensor body = second(relu(first(x)));
    return relu(body + (skip ? (*skip)(x) : x));
  }

  ConvNorm first, second;
  std::optional<ConvNorm> skip;
  WG_FIELDS(first, second, skip)
};

auto resnet8(Setup setup) {
  Rng& rng = setup.rng;
  const nn::Sequential net{conv_norm(3, 16, 3, 1, rng), relu,
                           Residual(16, 16, 1, rng),    Residual(16, 32, 2, rng),
                           Residual(32, 64, 2, rng),    nn::GlobalAvgPool(),
                           nn::Linear(64, 10, rng)};
  return setup.train_classifier(net, {64, 3, 32, 32});
}

const WorkloadList listed_resnet("tuned", {{"resnet8", resnet8}});

}  // namespace
}  // namespace wengert::bench
