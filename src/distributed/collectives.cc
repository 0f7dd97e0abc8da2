#include "wengert/distributed/collectives.h"

#include "distributed/share.h"
#include "tensor/operands.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"

namespace wengert::distributed {
namespace {

using detail::Tensors;

// At 100 Gbit/s this takes 80 us, several times a message's latency, and a model of a million weights still
// has four to overlap with its backward pass.
constexpr std::int64_t bucket_bytes = 1 << 20;

/// Tensors of one type and device, which travel as one message.
struct Bucket {
  DType dtype;
  Device device;
  std::vector<int> members = {};
  std::int64_t bytes = 0;
};

/// From the last tensor to the first, which is about the order in which a backward pass finishes gradients.
std::vector<Bucket> buckets_of(const Tensors& tensors) {
  std::vector<Bucket> buckets;
  std::map<std::pair<DType, Device>, std::size_t> latest;
  for (int index = static_cast<int>(tensors.size()) - 1; index >= 0; --index) {
    const Tensor& x = tensors[index];
    const std::int64_t bytes = x.size() * size_of(x.dtype());
    const auto [entry, is_first] = latest.try_emplace({x.dtype(), x.device()});
    // A tensor that fills a bucket by itself needs no copy into one.
    if (is_first || buckets[entry->second].bytes >= bucket_bytes || bytes >= bucket_bytes) {
      entry->second = buckets.size();
      buckets.push_back({x.dtype(), x.device()});
    }
    buckets[entry->second].members.push_back(index);
    buckets[entry->second].bytes += bytes;
  }
  return buckets;
}

Tensors exchanged(Pattern pattern, int root, Tensors tensors) {
  const bool gathers = pattern == Pattern::all_gather;
  const int ranks = size();
  if (ranks == 1 && !gathers) return tensors;
  for (const Bucket& bucket : buckets_of(tensors)) {
    Tensors parts;
    std::string shapes;
    for (const int member : bucket.members) {
      parts.push_back(flatten(Access::with_weakness(tensors[member], false)));
      shapes += to_string(tensors[member].shape());
    }
    const auto contents = static_cast<std::uint32_t>(std::hash<std::string>()(shapes));
    const Tensor packed = parts.size() == 1 ? parts[0] : concat(parts);
    const Tensor whole = ranks == 1 ? unsqueeze(packed, 0)
                                    : apply_one(prim::Collective{pattern, ranks, root, contents}, {packed});
    std::int64_t start = 0;
    for (const int member : bucket.members) {
      Tensor& x = tensors[member];
      const Tensor part = apply_one(prim::Slice{whole.rank() - 1, start, 1, x.size()}, {whole});
      start += x.size();
      x = gathers ? reshape(part, x.shape().with_inserted(0, ranks))
                  : Access::with_weakness(reshape(part, x.shape()), x.is_weak());
    }
  }
  return tensors;
}

Tensor with_type(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : cast(x, dtype); }

}  // namespace

Tensors detail::all_reduce(Tensors tensors) {
  Tensors terms;
  for (const Tensor& x : tensors)
    terms.push_back(with_type(x, is_inexact(x.dtype()) ? promote(x.dtype(), f32) : i64));
  Tensors sums = exchanged(Pattern::all_reduce, 0, std::move(terms));
  for (std::size_t index = 0; index < sums.size(); ++index) {
    if (is_inexact(tensors[index].dtype())) sums[index] = with_type(sums[index], tensors[index].dtype());
  }
  return sums;
}

Tensors detail::broadcast(Tensors tensors, int root) {
  if (root < 0 || root >= size())
    fail(ErrorKind::value, "there is no rank {}: they are numbered from 0 to {}.", root, size() - 1);
  return exchanged(Pattern::broadcast, root, std::move(tensors));
}

Tensors detail::all_gather(Tensors tensors) { return exchanged(Pattern::all_gather, 0, std::move(tensors)); }

void detail::average(TreeRef tree, const Tensor& weight) {
  const Tensor share = share_of(weight);
  std::vector<Tensor*> terms;
  wengert::detail::for_each_leaf(tree, [&](Tensor& x, const Leaf& leaf) {
    if (is_inexact(x.dtype()) || !leaf.is_state()) terms.push_back(&(x = weighted(x, share)));
  });
  add_up(terms);
}

void add_up(const std::vector<Tensor*>& terms) {
  Tensors sums;
  for (const Tensor* term : terms) sums.push_back(*term);
  sums = detail::all_reduce(std::move(sums));
  for (std::size_t index = 0; index < sums.size(); ++index) Access::replace(*terms[index], sums[index]);
}

Tensor share_of(const Tensor& weight) {
  if (weight.rank() != 0 || is_complex(weight.dtype()))
    fail(ErrorKind::shape, "a rank's weight must be a real scalar, not {}.", weight.spec());
  if (const auto number = known_number(weight); number && !(number->inexact.real() >= 0))
    fail(ErrorKind::value, "a rank's weight is {}, but cannot be negative.", number->inexact.real());
  const Tensor own = convert(stop_gradient(weight), f64, weight.device());
  const Tensor total = all_reduce(own);
  return where(total > 0, own / total, 1.0 / size());
}

Tensor weighted(const Tensor& x, const Tensor& share) {
  const Tensor value = convert(x, is_inexact(x.dtype()) ? x.dtype() : f32, x.device());
  return where(share > 0, value * cast(share, real_type(value.dtype())), 0);
}

void barrier(Caller caller) {
  CallScope scope("barrier", caller);
  all_reduce(zeros({0}, i64));
}

}  // namespace wengert::distributed
