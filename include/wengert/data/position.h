#pragma once

#include <iterator>

#include "wengert/tensor/random.h"

namespace wengert::data {

/// How far training has come through its data. It is a tree, so it goes into a checkpoint.
///
///     data::Position position(seed);
///     while (position.epoch() < 5) {
///       for (auto [x, y] : position.rest_of(data::batches(train, 64, position.rng())))
///         step(net, adam, x, y);
///     }
///
/// Inside the loop, the batch in hand counts as done, so save after the step.
class Position {
 public:
  /// The rest of one epoch, as a range that moves its Position along.
  template <class Range>
  class Rest;

  explicit Position(std::uint64_t seed) : generator(Rng(seed).split()) {}

  /// The number of whole epochs done, and of batches done in this one.
  std::int64_t epoch() const { return epochs_done->item<std::int64_t>(); }
  std::int64_t batch() const { return batches_done->item<std::int64_t>(); }

  /// A generator for shuffling. It is the same all through an epoch, and another in the next.
  Rng rng() const { return generator; }

  /// What is not yet done of `batches`, a range that holds this epoch from its start. Reaching the end begins
  /// the next epoch. Throws Error if the range is empty, or shorter than what is done.
  template <class Range>
  Rest<Range> rest_of(Range&& batches, Caller caller = {}) {
    return {*this, std::forward<Range>(batches), caller};
  }

  WG_FIELDS(generator, epochs_done, batches_done)

 private:
  /// Ends an epoch that had `count` batches.
  void end_epoch(std::int64_t count, Caller caller);

  Rng generator;
  State<Tensor> epochs_done{0}, batches_done{0};
};

template <class Range>
class Position::Rest {
 public:
  /// Read ahead on another thread, it would count batches that have not been trained on.
  static constexpr bool moves_a_position = true;

  class Iterator {
   public:
    explicit Iterator(Rest& rest) : rest_(&rest), next_(std::begin(rest.batches_)) {
      const std::int64_t done = rest.position_->batch();
      for (; count_ < done && !is_at_end(); ++count_) ++next_;
      report();
    }

    decltype(auto) operator*() { return *next_; }
    Iterator& operator++() {
      ++next_;
      ++count_;
      report();
      return *this;
    }
    bool operator==(std::default_sentinel_t /*end*/) const { return is_at_end(); }

   private:
    bool is_at_end() const { return next_ == std::end(rest_->batches_); }
    void report() {
      if (is_at_end()) {
        rest_->position_->end_epoch(count_, rest_->caller_);
      } else {
        *rest_->position_->batches_done = count_ + 1;
      }
    }

    Rest* rest_;
    decltype(std::begin(std::declval<Range&>())) next_;
    std::int64_t count_ = 0;
  };

  Rest(Position& position, Range&& batches, Caller caller)
      : position_(&position), batches_(std::forward<Range>(batches)), caller_(caller) {}

  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  Position* position_;
  Range batches_;  // A reference, unless it was a temporary.
  Caller caller_;
};

}  // namespace wengert::data
