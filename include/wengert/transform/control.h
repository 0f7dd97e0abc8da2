#pragma once

// Loops and branches that transforms can follow. docs/control-flow.md has the details.

#include "wengert/transform/callable.h"

namespace wengert {

struct ScanOptions {
  /// Starts from the last entry. The stacked results are still in the order of their entries.
  bool reverse = false;
};

namespace detail {

/// `step` runs the body on `carry` and `entry`, and returns the next carry and the result to stack. Those
/// that it returns last are left holding the results.
void scan(TreeRef carry, TreeRef entry, FunctionRef<std::pair<TreeRef, TreeRef>()> step,
          const ScanOptions& options, Caller caller);

/// `test` and `step` run on `carry`, which is left holding the result.
void while_loop(TreeRef carry, FunctionRef<Tensor()> test, FunctionRef<TreeRef()> step, Caller caller);

/// Returns the branch whose tree is left holding the result.
bool cond(const Tensor& flag, FunctionRef<TreeRef(bool)> run_branch, Caller caller);

/// A plain number cannot change from step to step or by branch, so it is held as a Tensor.
template <class T>
using Varying = std::conditional_t<PlainNumber<std::decay_t<T>>, Tensor, std::decay_t<T>>;

}  // namespace detail

/// Runs `body(carry, x)`, which returns `std::pair{carry, y}`, for each entry `x` along the first axis of the
/// tree `xs`. Returns the last carry, and the `y` of all steps stacked along a new first axis.
///
///     auto [total, sums] = scan([](Tensor sum, Tensor x) { return std::pair{sum + x, sum + x}; }, 0.0, xs);
///
/// The body is traced, not called for each step, so it cannot read values. It may use any tensor from
/// outside. Throws Error if it changes the carry's shapes, types or plain values.
template <class Body, class First, class Xs>
auto scan(Body&& body, const First& first, const Xs& xs, const ScanOptions& options = {},
          Caller caller = {}) {
  using Carry = detail::Varying<First>;
  using Both = decltype(detail::call_for_tree(body, std::declval<Carry&>(), std::declval<Xs&>()));
  static_assert(
      requires { requires std::tuple_size<Both>::value == 2; },
      "The body of scan must return std::pair{carry, y}. With nothing to stack, y is std::tuple<>().");
  using Y = detail::Varying<std::tuple_element_t<1, Both>>;
  Carry carry = first;
  Xs entry = xs;
  std::optional<std::pair<Carry, Y>> result;
  const auto step = [&] {
    std::pair copies{carry, entry};
    auto [next, y] = body(copies.first, copies.second);
    result.emplace(std::move(next), std::move(y));
    return std::pair<detail::TreeRef, detail::TreeRef>(result->first, result->second);
  };
  detail::scan(carry, entry, step, options, caller);
  return std::move(*result);
}

/// Replaces the carry by `body(carry)` for as long as `test(carry)` is true, and returns it.
///
/// Both are traced, as the body of `scan` is. It differentiates in forward mode only: `grad` through it is an
/// Error.
template <class Test, class Body, class First>
auto while_loop(Test&& test, Body&& body, const First& first, Caller caller = {}) {
  using Carry = detail::Varying<First>;
  Carry carry = first;
  std::optional<Carry> next;
  const auto step = [&]() -> detail::TreeRef {
    Carry copy = carry;  // NOLINT(performance-unnecessary-copy-initialization): a body may change it.
    return next.emplace(body(copy));
  };
  detail::while_loop(
      carry, [&]() -> Tensor { return test(std::as_const(carry)); }, step, caller);
  return carry;
}

/// The first argument of `cond`: a Tensor or a `bool`, with the line of the call.
struct Flag {
  Flag(Tensor value, Caller caller = {}) : value(std::move(value)), caller(caller) {}
  Flag(bool value, Caller caller = {}) : value(value), caller(caller) {}

  Tensor value;
  Caller caller;
};

/// `flag ? if_true(args...) : if_false(args...)`, for a flag of one element whose value need not be known
/// yet.
///
/// The other branch has no effect: no NaN, gradient or bad index leaks from it, under `vmap` too. Where both
/// are traced, it throws Error unless their results agree in shapes, types and plain values.
template <class IfTrue, class IfFalse, class... Args>
auto cond(const Flag& flag, IfTrue&& if_true, IfFalse&& if_false, const Args&... args) {
  std::optional<detail::Varying<decltype(if_true(args...))>> results[2];
  const auto run_branch = [&](bool branch) -> detail::TreeRef {
    return branch ? results[1].emplace(if_true(args...)) : results[0].emplace(if_false(args...));
  };
  return std::move(*results[detail::cond(flag.value, run_branch, flag.caller) ? 1 : 0]);
}

}  // namespace wengert
