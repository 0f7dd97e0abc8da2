#pragma once

// A function of numbers, applied to each element of tensors. docs/scalars-and-tensors.md has the details.

#include <array>
#include <tuple>

#include "wengert/base/function_ref.h"
#include "wengert/bridge/mapped.h"

namespace wengert {

/// How much of a function is traced where its elements cannot be read. All that is traced runs for every
/// element, and an element that goes further is an Error.
struct MapOptions {
  int max_paths = 1024;
  int max_branches = 64;  ///< On one path, which bounds the rounds of a loop.
};

namespace detail {

using MapFunction = FunctionRef<std::vector<MapValue>(std::span<const MapValue>)>;

std::vector<Tensor> map(MapFunction function, std::initializer_list<Tensor> arguments,
                        const MapOptions& options, Caller caller);

template <class>
using AsMapped = Mapped;

}  // namespace detail

/// `function` of the elements of the arguments, which broadcast.
///
///     map([](auto u, auto v) { return u > v ? u * v : u + v; }, a, b);
///
/// It takes Mapped numbers, and returns a number or a comparison; a pair, tuple or array of those gives a
/// `std::array` of tensors. It may branch, loop, and use Tensors without axes from outside, which are
/// differentiated too. It is called once for each path through it and not for each element, so it must have
/// no side effects. Under `compile`, `vmap` and control flow, and on a GPU, that includes paths that no
/// element takes.
template <class F, std::convertible_to<Tensor>... Rest>
auto map(const MapOptions& options, F&& function, const detail::Located& first, const Rest&... rest) {
  static_assert(std::is_invocable_v<F&, Mapped, detail::AsMapped<Rest>...>,
                "The function of wg::map needs a parameter for each tensor, of type auto or wg::Mapped");
  using Result = std::remove_cvref_t<std::invoke_result_t<F&, Mapped, detail::AsMapped<Rest>...>>;
  constexpr bool is_several = requires { std::tuple_size<Result>::value; };
  const auto flatten = [](const auto&... results) { return std::vector{detail::map_value(results)...}; };
  const auto call = [&](std::span<const detail::MapValue> elements) {
    const Result result = [&]<std::size_t... i>(std::index_sequence<i...> /*positions*/)->Result {
      return function(Mapped(elements[i])...);
    }
    (std::index_sequence_for<Tensor, Rest...>());
    if constexpr (is_several) {
      return std::apply(flatten, result);
    } else {
      return flatten(result);
    }
  };
  std::vector<Tensor> results = detail::map(call, {first.tensor, Tensor(rest)...}, options, first.caller);
  if constexpr (is_several) {
    std::array<Tensor, std::tuple_size_v<Result>> several;
    for (std::size_t i = 0; i < several.size(); ++i) several[i] = std::move(results[i]);
    return several;
  } else {
    return Tensor(std::move(results[0]));
  }
}

/// The same with the default options.
template <class F, std::convertible_to<Tensor>... Rest>
auto map(F&& function, const detail::Located& first, const Rest&... rest) {
  return wengert::map(MapOptions(), function, first, rest...);
}

}  // namespace wengert
