#pragma once

// What the transforms share in calling a user's function.

#include <type_traits>

#include "wengert/tensor/finite_check.h"
#include "wengert/tensor/tree.h"

namespace wengert::detail {

/// The base of a transform's result, which is a tree, and so can be compiled, whenever its function is.
template <class F>
class Transformed {
 public:
  using Wrapped = F;

  explicit Transformed(F function) : function_(std::move(function)) {}
  void wg_walk(Walker& walker) { walker.walk(function_); }

 protected:
  F function_;
};

template <class T>
inline constexpr bool is_mutable =
    std::is_lvalue_reference_v<T> && !std::is_const_v<std::remove_reference_t<T>>;

/// How a function gets a transform's copy of an argument: const if the argument was.
template <class Argument>
using AsPassed = std::remove_reference_t<Argument>&;

template <class F, class... Args>
concept Takes = requires(F& function, Args&&... args) {
  function(std::forward<Args>(args)...);
};

/// Says why `F` does not take `Args`. The compiler's own error follows, with their types.
template <class F, class... Args>
auto explain_refusal() {
  constexpr bool changes_itself = Takes<std::remove_const_t<F>, Args...>;
  constexpr bool changes_an_argument = !changes_itself && Takes<F, std::remove_cvref_t<Args>&...>;
  static_assert(!changes_itself,
                "A transform calls its function as const. Pass what changes as an argument, as in "
                "[](Net& net, Tensor x) { return net(x); }.");
  static_assert(!changes_an_argument,
                "The function takes by non-const reference an argument that is const here. Take it by const "
                "reference, or pass one that may change. Jacobians and Hessians pass all as const.");
  static_assert(changes_itself || changes_an_argument,
                "The function cannot be called with these arguments: check their number, order and types.");
}

/// Calls `function`, with the empty tuple standing for `void`, so that every result is a tree.
template <class F, class... Args>
auto call_for_tree(F& function, Args&&... args) {
  if constexpr (!Takes<F, Args...>) {
    explain_refusal<F, Args...>();
    return function(std::forward<Args>(args)...);
  } else if constexpr (std::is_void_v<decltype(function(std::forward<Args>(args)...))>) {
    function(std::forward<Args>(args)...);
    return std::tuple<>();
  } else {
    return function(std::forward<Args>(args)...);
  }
}

// The parameters of a function that is not generic, as a tuple; the empty tuple if they cannot be known.
template <class Result, class... Parameters>
std::tuple<Parameters...>* parameters_of(Result (*)(Parameters...));
template <class Result, class Class, class... Parameters>
std::tuple<Parameters...>* parameters_of(Result (Class::*)(Parameters...) const);

template <class F>
auto find_parameters() {
  if constexpr (requires { typename F::Wrapped; }) {
    return find_parameters<typename F::Wrapped>();
  } else if constexpr (requires { parameters_of(&F::operator()); }) {
    return decltype(parameters_of(&F::operator())){};
  } else if constexpr (std::is_pointer_v<F>) {
    return decltype(parameters_of(F{})){};
  } else {
    return static_cast<std::tuple<>*>(nullptr);
  }
}

template <class F, std::size_t position>
constexpr bool takes_tensor_at() {
  using Parameters = std::remove_pointer_t<decltype(find_parameters<F>())>;
  if constexpr (position < std::tuple_size_v<Parameters>) {
    using Parameter = std::tuple_element_t<position, Parameters>;
    return std::is_same_v<std::decay_t<Parameter>, Tensor> && !is_mutable<Parameter>;
  } else {
    return false;
  }
}

/// Turns a plain number into a Tensor where `F` asks for one, and passes anything else on.
template <class F, std::size_t position, class Argument>
decltype(auto) as_parameter(Argument&& argument) {
  if constexpr (PlainNumber<std::remove_cvref_t<Argument>> && takes_tensor_at<F, position>()) {
    return Tensor(argument);
  } else {
    return std::forward<Argument>(argument);
  }
}

}  // namespace wengert::detail
