#pragma once

#include <iterator>

#include "wengert/tensor/random.h"

namespace wengert::data {
namespace detail {

/// Which samples make up each batch.
class BatchOrder {
 public:
  /// Without an `rng`, the samples stay in order.
  BatchOrder(const std::vector<Tensor>& data, std::int64_t batch_size, Rng* rng, Caller caller);

  std::int64_t batch_count() const { return (sample_count_ - 1) / batch_size_ + 1; }
  void shard(Caller caller);
  Tensor select(const Tensor& samples, std::int64_t batch) const;

 private:
  std::int64_t sample_count_ = 0, batch_size_;
  Tensor permutation_;
  int rank_ = 0, ranks_ = 1;
  Caller caller_;
};

}  // namespace detail

/// One pass over a data set, as a range. It holds its own handles to the data, and a batch is gathered only
/// when it is asked for.
template <Tree Data>
class Batches {
 public:
  class Iterator {
   public:
    using value_type = Data;
    using difference_type = std::int64_t;
    using iterator_category = std::input_iterator_tag;

    Iterator() = default;
    Iterator(const Batches& batches, std::int64_t position) : batches_(&batches), position_(position) {}

    Data operator*() const { return (*batches_)[position_]; }
    Iterator& operator++() {
      ++position_;
      return *this;
    }
    Iterator operator++(int) { return {*batches_, position_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const Batches* batches_ = nullptr;
    std::int64_t position_ = 0;
  };

  Batches(Data data, std::int64_t batch_size, Rng* rng, Caller caller)
      : data_(std::move(data)), order_(tree::leaves(data_), batch_size, rng, caller) {}

  /// The number of batches.
  std::int64_t size() const { return order_.batch_count(); }
  /// Throws Error unless 0 <= `batch` < `size()`.
  Data operator[](std::int64_t batch) const {
    return tree::map([&](const Tensor& samples) { return order_.select(samples, batch); }, data_);
  }

  /// The same batches, each cut down to this rank's rows, of which a last batch may have none. All ranks call
  /// it together, and take rank 0's order. Throws Error if their numbers of samples or batch sizes differ.
  Batches sharded(Caller caller = {}) const {
    Batches own = *this;
    own.order_.shard(caller);
    return own;
  }

  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, size()}; }

 private:
  Data data_;
  detail::BatchOrder order_;
};

/// Cuts a Tensor, a tuple of them or any other tree along the first axis, in order. The last batch may be
/// short. Batches are on the data's device.
///
/// Throws Error if there are no samples, or if the tensors differ in length.
template <Tree Data>
Batches<Data> batches(Data data, std::int64_t batch_size, Caller caller = {}) {
  return {std::move(data), batch_size, nullptr, caller};
}

/// The same in an order that this call draws from `rng`, so that each call gives a new one.
///
///     for (auto [x, y] : data::batches(std::tuple{images, labels}, 64, rng)) step(net, adam, x, y);
template <Tree Data>
Batches<Data> batches(Data data, std::int64_t batch_size, Rng& rng, Caller caller = {}) {
  return {std::move(data), batch_size, &rng, caller};
}

template <Tree Data>
Batches<Data> batches(Data data, std::int64_t batch_size, Rng&& rng, Caller caller = {}) {
  return batches(std::move(data), batch_size, rng, caller);
}

}  // namespace wengert::data
