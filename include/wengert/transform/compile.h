#pragma once

#include "wengert/transform/destination.h"

namespace wengert {
namespace detail {

/// The plans of one compiled function, by the types, shapes and plain values of its arguments.
class CompileCache {
 public:
  struct Argument {
    TreeRef tree;
    bool is_const;
    /// A plan that is prepared for it, and leaves it unchanged, serves a const one and any other alike.
    bool is_either = false;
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
  void call_into(const Call& call, FunctionRef<void(Places&)> list_places) const;
  void prepare(const Call& call) const;
  std::string profile(const Call& call) const;
  int compile_count() const;
  std::string why_recompiled() const;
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

/// A row-major tensor without elements, for planning alone.
Tensor stand_in(const Spec& spec);

template <class T>
inline constexpr bool has_spec = std::is_same_v<T, Spec>;
template <template <class...> class Container, class... Parts>
inline constexpr bool has_spec<Container<Parts...>> = (has_spec<Parts> || ...);
template <class Part, std::size_t size>
inline constexpr bool has_spec<std::array<Part, size>> = has_spec<Part>;

/// `tree` itself, or a copy with a stand-in for each Spec.
template <class Argument>
decltype(auto) with_stand_ins(Argument&& tree) {
  using T = std::remove_cvref_t<Argument>;
  if constexpr (!has_spec<T>) {
    return std::forward<Argument>(tree);
  } else if constexpr (std::is_same_v<T, Spec>) {
    return stand_in(tree);
  } else if constexpr (is_a<T, std::tuple>) {
    return std::apply([](const auto&... parts) { return std::make_tuple(with_stand_ins(parts)...); }, tree);
  } else if constexpr (is_a<T, std::pair>) {
    return std::make_pair(with_stand_ins(tree.first), with_stand_ins(tree.second));
  } else if constexpr (is_array<T>) {
    return std::apply(
        [](const auto&... parts) {
          return std::array<decltype(with_stand_ins(tree[0])), sizeof...(parts)>{with_stand_ins(parts)...};
        },
        tree);
  } else if constexpr (is_a<T, std::optional>) {
    return tree ? std::optional<decltype(with_stand_ins(*tree))>(with_stand_ins(*tree)) : std::nullopt;
  } else if constexpr (is_a<T, std::map>) {
    std::map<typename T::key_type, decltype(with_stand_ins(tree.begin()->second))> copy;
    for (const auto& entry : tree) copy.emplace(entry.first, with_stand_ins(entry.second));
    return copy;
  } else {
    static_assert(
        is_a<T, std::vector>,
        "A Spec may stand in a std::vector, array, tuple, pair, map or optional. For any other type, "
        "pass prepare() an example with tensors.");
    std::vector<decltype(with_stand_ins(tree[0]))> copy;
    copy.reserve(tree.size());
    for (const auto& part : tree) copy.push_back(with_stand_ins(part));
    return copy;
  }
}

/// Whether `F` is known to take its parameter at `position` by value or by const reference.
template <class F, std::size_t position>
constexpr bool only_reads_at() {
  using Parameters = std::remove_pointer_t<decltype(find_parameters<F>())>;
  if constexpr (position < std::tuple_size_v<Parameters>) {
    return !is_mutable<std::tuple_element_t<position, Parameters>>;
  } else {
    return false;
  }
}

}  // namespace detail

/// A function that is traced and planned at its first call with each new set of shapes. Copies share their
/// plans, and many threads may call one at once.
template <class F>
class Compiled : public detail::Transformed<F> {
 public:
  using detail::Transformed<F>::Transformed;

  template <class... Args>
  auto operator()(Args&&... args) const {
    return convert<Purpose::result>(nullptr, std::index_sequence_for<Args...>(), std::forward<Args>(args)...);
  }

  /// Compiles ahead of a call with `args`, at this thread's `thread_count()`, and readies this thread's
  /// memory for it. Nothing is computed or changed, and the plan outlasts any that were not prepared.
  ///
  /// A Spec stands for a row-major tensor, alone or in a standard container. Anything else is passed as in
  /// the call, and only the shapes, types and strides of its tensors matter.
  ///
  ///     f.prepare(net, Spec{{50, 12}});
  ///
  /// Throws what tracing the function throws, and Error inside a transform.
  template <class... Args>
  void prepare(Args&&... args) const {
    const bool has_specs[] = {detail::has_spec<std::remove_cvref_t<Args>>..., false};
    convert<Purpose::prepare>(has_specs, std::index_sequence_for<Args...>(),
                              detail::with_stand_ins(std::forward<Args>(args))...);
  }

  /// Calls the function, and writes the tensors of its result to `out`, in order. Once warm, and with a
  /// `thread_count()` of 1, that takes no lock, no allocation and no system call.
  ///
  /// `out` is a span, vector or array of numbers, which is filled in row-major order; a number; an Eigen
  /// matrix, map or block; a Destination; a tree of Tensors; or a tuple of any of these. A Tensor is
  /// overwritten where it is unless a copy shares its memory, and must not be a view of borrowed memory.
  /// `out` may overlap the arguments.
  ///
  ///     f.into(std::tie(next_state, cost), net, view(state.data(), {12}));
  ///
  /// Throws Error if a type or a size differs, and inside a transform. A call that fails changes nothing.
  template <class Out, class... Args>
  void into(Out&& out, Args&&... args) const {
    const auto list_places = [&]<class Result>(Result* /*type*/, detail::Places& places) {
      detail::list_places<Result>(std::forward<Out>(out), places);
    };
    convert<Purpose::into>(list_places, std::index_sequence_for<Args...>(), std::forward<Args>(args)...);
  }

  /// Runs the plan for `args` for a fraction of a second, and returns a table of where the time went: by
  /// kernel, and by step with its line of source, the slowest first. No argument is changed.
  ///
  /// Throws Error inside a transform, and for a plan that runs on a GPU.
  template <class... Args>
  std::string profile(Args&&... args) const {
    return convert<Purpose::profile>(nullptr, std::index_sequence_for<Args...>(),
                                     std::forward<Args>(args)...);
  }

  /// How many times the function has been traced.
  int compile_count() const { return cache_.compile_count(); }
  /// What set the latest plan apart from the one before, such as "argument 1 changed from f32[3] to f32[4]".
  /// Empty until there is a second. With `WENGERT_LOG_COMPILES=1`, each reason is also printed.
  std::string why_recompiled() const { return cache_.why_recompiled(); }
  /// The kernel calls of the plan made last, one to a line.
  std::string plan() const { return cache_.latest_plan(); }

 private:
  enum class Purpose { result, prepare, into, profile };

  template <Purpose purpose, std::size_t... i, class... Args>
  auto convert(const auto& extra, std::index_sequence<i...> positions, Args&&... args) const {
    return call<purpose>(extra, positions, detail::as_parameter<F, i>(std::forward<Args>(args))...);
  }

  /// `extra` says which arguments of `prepare` had specs, or lists the places of `into`.
  template <Purpose purpose, std::size_t... i, class... Args>
  auto call([[maybe_unused]] const auto& extra, std::index_sequence<i...> /*positions*/,
            Args&&... args) const {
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
    detail::CompileCache::Argument arguments[] = {
        {this->function_, true},
        {args, std::is_const_v<std::remove_reference_t<Args>> || detail::only_reads_at<F, i>()}...};
    if constexpr (purpose == Purpose::prepare) {
      ((arguments[i + 1].is_either = extra[i] || std::is_same_v<std::remove_cvref_t<Args>, Tensor> ||
                                     detail::Bits<std::remove_cvref_t<Args>>),
       ...);
      cache_.prepare({arguments, run, make_result});
    } else if constexpr (purpose == Purpose::into) {
      cache_.call_into({arguments, run, make_result},
                       [&](detail::Places& places) { extra(static_cast<Result*>(nullptr), places); });
    } else if constexpr (purpose == Purpose::profile) {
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
