#include "wengert/distributed/training.h"

#include "distributed/share.h"
#include "tensor/operands.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/pointwise.h"

namespace wengert::distributed {

detail::LossShare::LossShare(const Tensor& samples, Caller caller) : caller_(caller) {
  CallScope scope("value_and_grad", caller_);
  if (size() > 1) share_ = share_of(samples);
}

Tensor detail::LossShare::objective(const Tensor& loss) const {
  CallScope scope("value_and_grad", caller_);
  // A loss of any other type is refused next.
  return share_.defined() && is_floating(loss.dtype()) ? loss * cast(share_, loss.dtype()) : loss;
}

void detail::LossShare::add_up(Tensor& loss, TreeRef gradients) const {
  if (!share_.defined()) return;
  CallScope scope("value_and_grad", caller_);
  // The loss comes first so that it travels last, with the first layer's gradients. Weighed in f64, it shares
  // no loop with the start of the backward pass, which would then have to wait for the whole forward one.
  loss = cast(weighted(cast(loss, f64), share_), loss.dtype());
  std::vector<Tensor*> terms{&loss};
  wengert::detail::for_each_leaf(gradients, [&](Tensor& gradient, const Leaf& leaf) {
    if (tree::is_trained(gradient, leaf)) terms.push_back(&gradient);
  });
  distributed::add_up(terms);
}

Slice detail::rows_of_rank(int rank, int ranks, std::int64_t first, std::int64_t count) {
  return slice(first + count * rank / ranks, first + count * (rank + 1) / ranks);
}

Tensor detail::draw_apart(Rng& shared, FunctionRef<Tensor(Rng&)> draw) {
  if (size() == 1) return draw(shared);
  Rng own = split(shared);
  return draw(own);
}

Rng split(Rng& shared, Caller caller) {
  CallScope scope("split", caller);
  const Tensor key = shared.bits({size()})[rank()];
  return tree::with_leaves(shared, std::array{key, zeros_like(key)});
}

}  // namespace wengert::distributed
