#pragma once

// A user's own derivatives. docs/extending.md has the details.

#include <functional>

#include "wengert/transform/callable.h"

namespace wengert {
namespace detail {

/// Derivatives on lists of tensors. One of the two may be missing.
struct CustomRules {
  using List = std::span<const Tensor>;
  /// `changes` are the arguments' tangents, or the results' cotangents.
  using Rule = std::function<std::vector<Tensor>(List arguments, List results, List changes)>;

  Rule forward, reverse;
};

/// Stops the derivatives of the tensors in `arguments`, and returns them as they were.
std::vector<Tensor> detach(TreeRef arguments);
/// Gives `result`, which was computed from detached `arguments`, the derivatives of `rules`.
void attach(TreeRef result, const std::vector<Tensor>& arguments, CustomRules rules, const Site& site);
/// Replaces each tensor by a plain number, so that a rule's copy of the tree holds on to no memory or
/// transform.
void forget_tensors(TreeRef tree);

struct NoRule {};

}  // namespace detail

/// The function that `custom_jvp`, `custom_vjp` or `custom_derivatives` returns.
template <class F, class Forward, class Reverse>
class Custom : public detail::Transformed<F> {
 public:
  Custom(F function, Forward forward, Reverse reverse, const Site& site)
      : detail::Transformed<F>(std::move(function)),
        forward_(std::move(forward)),
        reverse_(std::move(reverse)),
        site_(site) {}

  void wg_walk(detail::Walker& walker) {
    walker.walk(this->function_);
    walker.walk(forward_);
    walker.walk(reverse_);
  }

  template <class... Args>
  auto operator()(const Args&... args) const {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      return call(std::make_tuple(detail::as_parameter<F, i>(args)...));
    }
    (std::index_sequence_for<Args...>());
  }

 private:
  template <class Arguments>
  auto call(Arguments arguments) const {
    const std::vector<Tensor> attached = detail::detach(arguments);
    auto result = std::apply(this->function_, std::as_const(arguments));
    std::pair models{std::move(arguments), result};
    detail::forget_tensors(models);
    detail::attach(result, attached, {flat<true>(forward_, models), flat<false>(reverse_, models)}, site_);
    return result;
  }

  template <bool is_forward, class Rule, class Models>
  static detail::CustomRules::Rule flat(const Rule& rule, const Models& models) {
    using List = detail::CustomRules::List;
    if constexpr (std::is_same_v<Rule, detail::NoRule>) {
      return {};
    } else {
      return [rule, models](List arguments, List results, List changes) {
        const auto change = [&] {
          if constexpr (is_forward) {
            return tree::with_leaves(models.first, changes);
          } else {
            return std::make_tuple(tree::with_leaves(models.second, changes));
          }
        };
        const auto all = std::tuple_cat(tree::with_leaves(models.first, arguments),
                                        std::make_tuple(tree::with_leaves(models.second, results)), change());
        return tree::leaves(std::apply(rule, all));
      };
    }
  }

  Forward forward_;
  Reverse reverse_;
  Site site_;
};

/// The same function with a forward rule: `rule(args..., result, tangents...)` returns the result's tangent.
///
///     auto f = custom_jvp([](Tensor x) { return x * x; },
///                         [](Tensor x, Tensor y, Tensor dx) { return 2 * x * dx; });
///
/// The function is never differentiated, so it may hold any code. The rule is, for higher orders. Reverse
/// mode transposes the rule, which must be linear in the tangents. Every tensor that is differentiated must
/// reach the function and the rule as an argument. A rule that returns the wrong shape is an Error.
template <class F, class Rule>
auto custom_jvp(F function, Rule rule, Caller caller = {}) {
  return Custom(std::move(function), std::move(rule), detail::NoRule{}, {"custom_jvp", caller});
}

/// The same function with a reverse rule: `rule(args..., result, cotangent)` returns a tree, such as a tuple,
/// with a cotangent for each tensor of the arguments. Forward mode transposes the rule. See `custom_jvp` for
/// the rest.
template <class F, class Rule>
auto custom_vjp(F function, Rule rule, Caller caller = {}) {
  return Custom(std::move(function), detail::NoRule{}, std::move(rule), {"custom_vjp", caller});
}

/// The same function with a rule for each mode.
template <class F, class Forward, class Reverse>
auto custom_derivatives(F function, Forward forward, Reverse reverse, Caller caller = {}) {
  return Custom(std::move(function), std::move(forward), std::move(reverse), {"custom_derivatives", caller});
}

/// Returns the tree `x`. On the way back its gradient is passed to `hook`, which may return another to
/// replace it.
///
///     h = on_gradient(h, [](Tensor g) { return clamp(g, -1, 1); });
///
/// Under `compile` and in a traced body the hook is called as they are traced: its operations run at every
/// call, and it cannot read values. Forward mode does not call it.
template <class T, class Hook>
T on_gradient(const T& x, Hook hook, Caller caller = {}) {
  const auto reverse = [hook = std::move(hook)](const T& /*x*/, const T& /*result*/, const T& gradient) -> T {
    if constexpr (std::is_void_v<decltype(hook(gradient))>) {
      hook(gradient);
      return gradient;
    } else {
      return hook(gradient);
    }
  };
  return Custom([](const T& same) { return same; },
                [](const T& /*x*/, const T& /*result*/, const T& tangent) { return tangent; }, reverse,
                {"on_gradient", caller})(x);
}

}  // namespace wengert
