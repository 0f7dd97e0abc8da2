#include "wengert/nn/dropout.h"

#include "nn/construction.h"
#include "wengert/distributed/training.h"
#include "wengert/tensor/pointwise.h"

namespace wengert::nn {
namespace {

// Like any other result, it is not frozen.
Tensor with_nothing_dropped(const Tensor& x) { return cast(x, x.dtype()); }

}  // namespace

Tensor dropout(const Tensor& x, double p, Rng& rng, Caller caller) {
  CallScope scope("dropout", caller);
  check_fraction("p", p);
  if (p == 0) return with_nothing_dropped(x);
  const Tensor draws = distributed::detail::draw_apart(rng, [&](Rng& own) { return own.uniform(x.shape()); });
  return where(draws >= p, x * (p == 1 ? 0 : 1 / (1 - p)), 0);
}

Dropout::Dropout(double p, Rng& rng, Caller caller) : p(p), generator{rng.split()} {
  CallScope scope("Dropout", caller);
  check_fraction("p", p);
}

Tensor Dropout::operator()(const Tensor& x, Caller caller) {
  CallScope scope("Dropout", caller);
  return mode == Mode::training ? dropout(x, p, *generator) : with_nothing_dropped(x);
}

Tensor Dropout::operator()(const Tensor& x, Caller caller) const {
  CallScope scope("Dropout", caller);
  require_evaluation(mode);
  return with_nothing_dropped(x);
}

}  // namespace wengert::nn
