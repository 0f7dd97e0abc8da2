#include "wengert/data/batches.h"

#include "base/fail.h"
#include "wengert/data/stream.h"
#include "wengert/distributed/training.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/rearrange.h"

namespace wengert::data::detail {
namespace {

std::int64_t count_samples(const std::vector<Tensor>& data) {
  if (data.empty()) fail(ErrorKind::value, "the data set is empty: it has no tensors.");
  for (const Tensor& tensor : data) {
    if (tensor.rank() == 0) fail(ErrorKind::shape, "the scalar {} has no axis of samples.", tensor.spec());
    if (tensor.size(0) != data[0].size(0)) {
      fail(ErrorKind::shape, "the tensors differ in length: {} has {} samples, but {} has {}.",
           data[0].spec(), data[0].size(0), tensor.spec(), tensor.size(0));
    }
  }
  if (data[0].size(0) == 0)
    fail(ErrorKind::value, "the data set is empty: {} has no samples.", data[0].spec());
  // The user can read the count, so for `Graph::trace` it is the user who reads the length.
  return data[0].size(0, CallScope::current().caller);
}

/// Fisher and Yates's shuffle. Not std::shuffle, whose order differs between standard libraries.
Tensor random_permutation(std::int64_t count, Rng& rng) {
  const std::vector<std::int64_t> bits = rng.bits({count}).to_vector<std::int64_t>();
  std::vector<std::int64_t> order(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t place = static_cast<std::uint64_t>(bits[i]) % (i + 1);
    order[i] = order[place];
    order[place] = i;
  }
  return tensor(order);
}

}  // namespace

BatchOrder::BatchOrder(const std::vector<Tensor>& data, std::int64_t batch_size, Rng* rng, Caller caller)
    : batch_size_(batch_size), caller_(caller) {
  CallScope scope("batches", caller_);
  check_batch_size(batch_size);
  sample_count_ = count_samples(data);
  if (rng != nullptr) permutation_ = random_permutation(sample_count_, *rng).to(data[0].device());
}

void BatchOrder::shard(Caller caller) {
  CallScope scope("sharded", caller);
  const Tensor sizes = distributed::all_gather(tensor({sample_count_, batch_size_}));
  for (int rank = 1; rank < sizes.size(0); ++rank) {
    const auto first = sizes[0].to_vector<std::int64_t>(), other = sizes[rank].to_vector<std::int64_t>();
    if (other == first) continue;
    fail(ErrorKind::value, "rank 0 has {} samples in batches of {}, but rank {} has {} in batches of {}.",
         first[0], first[1], rank, other[0], other[1]);
  }
  permutation_ = distributed::broadcast(permutation_);
  rank_ = distributed::rank();
  ranks_ = distributed::size();
}

Tensor BatchOrder::select(const Tensor& samples, std::int64_t batch) const {
  CallScope scope("batches", caller_);
  if (batch < 0 || batch >= batch_count())
    fail(ErrorKind::index, "batch {} is out of range: there are {}.", batch, batch_count());
  const std::int64_t first = batch * batch_size_, count = std::min(batch_size_, sample_count_ - first);
  const Slice rows = distributed::detail::rows_of_rank(rank_, ranks_, first, count);
  return permutation_.defined() ? take(samples, permutation_[rows].to(samples.device()), 0) : samples[rows];
}

}  // namespace wengert::data::detail
