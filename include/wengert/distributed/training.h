#pragma once

// One model on many ranks, each of which takes a share of every batch. With one rank, none of this changes
// anything.

#include "wengert/distributed/collectives.h"
#include "wengert/tensor/random.h"
#include "wengert/transform/grad.h"

namespace wengert::distributed {
namespace detail {

void replicate(TreeRef tree);
/// Rank 0's tensors, whatever shapes and types this rank's have.
Tensors of_first_rank(Tensors tensors);

/// `draw(generator)`, with numbers that differ between ranks. One rank draws from `shared` itself.
Tensor draw_apart(Rng& shared, FunctionRef<Tensor(Rng&)> draw);

/// The share of `rank` in `count` rows from `first` on.
Slice rows_of_rank(int rank, int ranks, std::int64_t first, std::int64_t count);

/// Turns the ranks' mean losses and their gradients into those of the whole batch.
class LossShare {
 public:
  LossShare(const Tensor& samples, Caller caller);

  /// What this rank differentiates.
  Tensor objective(const Tensor& loss) const;
  void add_up(Tensor& loss, TreeRef gradients) const;

 private:
  Tensor share_;  // Holds nothing if there is one rank.
  Caller caller_;
};

template <class Result>
auto& loss_in(Result& result) {
  if constexpr (requires { std::get<0>(result); }) {
    return std::get<0>(result);
  } else {
    return result;
  }
}

}  // namespace detail

/// Gives every rank the tensors that rank 0 has in `tree`.
///
/// If the ranks' trees differ in a name, shape, type or plain value, all throw an Error that says how.
template <Tree T>
void replicate(T& tree, Caller caller = {}) {
  static_assert(!std::is_const_v<T>, "replicate writes to its argument, which must not be const.");
  CallScope scope("replicate", caller);
  detail::replicate(tree);
}

/// As `wg::value_and_grad` in the first argument, for a loss that is a mean over this rank's `samples`, of
/// which there may be none. Every rank gets the loss and the gradient of all ranks' samples together.
///
///     auto [loss, gradients] = distributed::value_and_grad(loss_of, labels.size())(net, images, labels);
///
/// What `function` returns beside the loss stays this rank's own.
template <class F>
auto value_and_grad(F function, const Tensor& samples, Caller caller = {}) {
  return [function = std::move(function), samples, caller](auto&&... args) {
    const detail::LossShare share(samples, caller);
    // The share applies before the backward pass and not after, since batch norm mixes the ranks' cotangents.
    const auto weighed = [&](auto&&... passed) {
      auto result = function(std::forward<decltype(passed)>(passed)...);
      Tensor objective = share.objective(detail::loss_in(result));
      return std::pair{std::move(objective), std::move(result)};
    };
    auto [values, gradients] =
        wengert::value_and_grad(weighed, caller)(std::forward<decltype(args)>(args)...);
    share.add_up(detail::loss_in(values.second), gradients);
    return std::pair{std::move(values.second), std::move(gradients)};
  };
}

/// This rank's rows of each tensor in a batch that all ranks have. Shares differ by at most one row, and may
/// be empty. `data::Batches::sharded` does the same without gathering the other rows.
template <Tree T>
T shard(const T& batch, Caller caller = {}) {
  CallScope scope("shard", caller);
  return tree::map([](const Tensor& x) { return x[detail::rows_of_rank(rank(), size(), 0, x.size(0))]; },
                   batch);
}

/// A generator that is this rank's own, from one that all ranks have. That one advances alike on all, so it
/// is the one to keep in a checkpoint.
Rng split(Rng& shared, Caller caller = {});

}  // namespace wengert::distributed
