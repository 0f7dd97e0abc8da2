#pragma once

// Finding where a NaN or an infinity comes from.

#include "wengert/tensor/walk.h"

namespace wengert {

/// While one lives, an operation on this thread that makes a NaN or an infinity is an Error, which names the
/// operation and its line. `WENGERT_CHECK_FINITE=1` in the environment does the same for every thread.
///
///     const FiniteCheck check;
///     step(net, adam, x, y);  // train.cc:41: sqrt, backward pass: it made inf ...
///
/// - An infinity that the program supplies, such as a mask, is let through until it turns into a NaN.
/// - Inside a transform, a value is at fault only if it reaches the outermost one's results, so whatever
///   `where` or a zero factor discards is no error. A compiled function that fails changes nothing.
class FiniteCheck {
 public:
  /// `false` turns the check off for the scope.
  explicit FiniteCheck(bool is_on = true);
  ~FiniteCheck();
  FiniteCheck(const FiniteCheck&) = delete;
  FiniteCheck& operator=(const FiniteCheck&) = delete;

 private:
  bool was_on_;
};

namespace detail {

/// Spans a transform, whose faults a FiniteCheck follows instead of throwing at once.
class HeldFaults {
 public:
  HeldFaults();
  ~HeldFaults();
  HeldFaults(const HeldFaults&) = delete;
  HeldFaults& operator=(const HeldFaults&) = delete;

  /// If this is the outermost, throws the Error of the earliest fault that has reached any of the `results`.
  void check(std::initializer_list<TreeRef> results) const;

 private:
  bool is_outermost_;
};

}  // namespace detail
}  // namespace wengert
