#pragma once

#include "wengert/transform/callable.h"

namespace wengert {
namespace detail {

/// The plans of one compiled function, by the types, shapes and plain values of its arguments.
class CompileCache {
 public:
  struct Argument {
    TreeRef tree;
    bool is_const;
  };

  struct Call {
    /// The function itself, which may be a tree, and then what it was called with.
    std::span<const Argument> arguments;
    /// Runs the function on copies of the arguments.
    FunctionRef<AnyTree(std::span<const AnyTree>)> run;
    /// Copies a result of `run` to where the caller's result goes.
    FunctionRef<TreeRef(const AnyTree&)> make_result;
  };

  CompileCache();

  /// Returns false, having done nothing, inside another transform, which must see the function's operations.
  bool try_call(const Call& call) const;
  std::string profile(const Call& call) const;
  int compile_count() const;
  std::string latest_plan() const;

 private:
  class Plans;
  std::shared_ptr<Plans> plans_;
};

/// While one lives, outside tensors that reach a trace on this thread are baked into it.
class BakeScope {
 public:
  BakeScope();
  ~BakeScope();
  BakeScope(const BakeScope&) = delete;
  BakeScope& operator=(const BakeScope&) = delete;
};

std::uint64_t new_identity();

}  // namespace detail

/// A function that is traced and planned at its first call with each new set of shapes. Copies share their
/// plans, and many threads may call one at once.
template <class F>
class Compiled : public detail::Transformed<F> {
 public:
  using detail::Transformed<F>::Transformed;

  template <class... Args>
  auto operator()(Args&&... args) const {
    return convert<Purpose::result>(std::index_sequence_for<Args...>(), std::forward<Args>(args)...);
  }

  /// Runs the plan for `args` for a fraction of a second, and returns a table of where the time went: by
  /// kernel, and by step with its line of source, the slowest first. No argument is changed.
  ///
  /// Throws Error inside a transform, and for a plan that runs on a GPU.
  template <class... Args>
  std::string profile(Args&&... args) const {
    return convert<Purpose::profile>(std::index_sequence_for<Args...>(), std::forward<Args>(args)...);
  }

  /// How many times the function has been traced.
  int compile_count() const { return cache_.compile_count(); }
  /// The kernel calls of the plan made last, one to a line.
  std::string plan() const { return cache_.latest_plan(); }

 private:
  enum class Purpose { result, profile };

  template <Purpose purpose, std::size_t... i, class... Args>
  auto convert(std::index_sequence<i...> positions, Args&&... args) const {
    return call<purpose>(positions, detail::as_parameter<F, i>(std::forward<Args>(args))...);
  }

  template <Purpose purpose, std::size_t... i, class... Args>
  auto call(std::index_sequence<i...> /*positions*/, Args&&... args) const {
    using detail::AnyTree;
    using Result = decltype(detail::call_for_tree(this->function_, args...));
    const auto run = [](std::span<const AnyTree> copies) {
      return AnyTree::holding(detail::call_for_tree(
          copies[0].as<const F>(), copies[i + 1].template as<std::remove_reference_t<Args>>()...));
    };
    std::optional<Result> result;
    const auto make_result = [&](const AnyTree& model) -> detail::TreeRef {
      return result.emplace(model.as<Result>());
    };
    const detail::CompileCache::Argument arguments[] = {
        {this->function_, true}, {args, std::is_const_v<std::remove_reference_t<Args>>}...};
    if constexpr (purpose == Purpose::profile) {
      return cache_.profile({arguments, run, make_result});
    } else {
      if (!cache_.try_call({arguments, run, make_result}))
        result.emplace(detail::call_for_tree(this->function_, args...));
      if constexpr (!std::is_void_v<decltype(this->function_(args...))>) return Result(std::move(*result));
    }
  }

  detail::CompileCache cache_;
};

/// Compiles `function` into one fused plan that gives the same results, to rounding.
///
/// Tensors among the arguments are the plan's inputs, and plain values select a plan. An argument taken by
/// non-const reference is written back, in place if nothing shares its memory; a call that fails changes
/// nothing. The function can see no other tensors unless they are marked `constant`. Plain globals are read
/// when it is traced.
template <class F>
Compiled<F> compile(F function) {
  static_assert(
      Tree<F>,
      "wg::compile cannot see what a lambda captures, and would serve stale values. Pass them as arguments, "
      "or bake them in on purpose with wg::compile(wg::constant(f)).");
  return Compiled<F>(std::move(function));
}

/// The same tensor, which a compiled function may use without its being an argument. Its value is baked in.
Tensor constant(const Tensor& tensor);

/// The function that `constant` returns.
template <class F>
class Constant {
 public:
  using Wrapped = F;

  explicit Constant(F function) : function_(std::move(function)) {}
  void wg_walk(detail::Walker& walker) { walker.walk(identity_); }

  template <class... Args>
  auto operator()(Args&&... args) const {
    const detail::BakeScope baking;
    auto result = detail::call_for_tree(function_, std::forward<Args>(args)...);
    tree::for_each(result, [](Tensor& tensor, const Leaf& /*leaf*/) { tensor = constant(tensor); });
    if constexpr (!std::is_void_v<std::invoke_result_t<const F&, Args...>>) return result;
  }

 private:
  F function_;
  // Two of these with different captures must not share a plan when passed as arguments.
  std::uint64_t identity_ = detail::new_identity();
};

/// The same function, whose captures a compiled function reads once, when it is traced, and bakes in.
template <class F>
requires(!std::is_convertible_v<F, Tensor>) Constant<F> constant(F function) {
  return Constant<F>(std::move(function));
}

}  // namespace wengert
