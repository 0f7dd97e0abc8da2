#include "workloads/workload.h"

namespace wengert::bench {
namespace {

struct Cnn {
  nn::Conv2d first, second;
  nn::Linear hidden, head;
  WG_FIELDS(first, second, hidden, head)

  Tensor operator()(Tensor x) const {
    x = max_pool2d(relu(first(x)), 2);
    x = max_pool2d(relu(second(x)), 2);
    return head(relu(hidden(flatten(x, 1))));
  }
};

auto small_cnn(Setup setup) {
  Rng& rng = setup.rng;
  const Cnn net{
      .first = {1, 6, 3, rng}, .second = {6, 16, 3, rng}, .hidden = {400, 84, rng}, .head = {84, 10, rng}};
  return setup.train_classifier(net, {100, 1, 28, 28});
}

auto wide_cnn(Setup setup) {
  Rng& rng = setup.rng;
  const Cnn net{.first = {1, 32, 3, rng, {.padding = 1}},
                .second = {32, 64, 3, rng, {.padding = 1}},
                .hidden = {3136, 128, rng},
                .head = {128, 10, rng}};
  return setup.train_classifier(net, {64, 1, 28, 28});
}

const WorkloadList listed_cnns("tuned", {{"small_cnn", small_cnn}, {"wide_cnn", wide_cnn}});

}  // namespace
}  // namespace wengert::bench
