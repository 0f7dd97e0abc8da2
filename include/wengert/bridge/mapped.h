#pragma once

// The numbers on which `map` calls a function. Each stands for all the elements that take one path through
// it.

#include "wengert/scalar/operators.h"
#include "wengert/tensor/pointwise.h"

namespace wengert {

struct Mapped;
struct MappedCondition;

namespace detail {

struct MapLevel;

/// A step of the map in progress or, if `slot` is 0, a constant.
struct MapValue {
  double constant = 0;
  std::uint64_t slot = 0;
  bool is_boolean = false;
};

MapValue map_call(Function function, std::initializer_list<MapValue> operands);
MapValue map_capture(const Tensor& tensor);
bool map_branch(const MapValue& condition);
std::int64_t map_integer(const Mapped& x);
[[noreturn]] void fail_mapped_value();

template <class X>
MapValue map_value(const X& x) {
  if constexpr (scalar::detail::At<X, MapLevel>) {
    return {static_cast<double>(x.primal), x.slot, scalar::detail::Boolean<X>};
  } else if constexpr (std::is_same_v<X, Tensor>) {
    return map_capture(x);
  } else if constexpr (scalar::Complex<X>) {
    return map_call(Function::make_complex, {map_value(x.real()), map_value(x.imag())});
  } else {
    return {static_cast<double>(x), 0, std::is_same_v<X, bool>};
  }
}

template <class T>
struct MapLayer : scalar::unqualified::Layer {
  using Primal = T;
  using Level = MapLevel;
  static constexpr bool wraps_anything = false;

  explicit MapLayer(const MapValue& value) : primal(static_cast<T>(value.constant)), slot(value.slot) {}

  bool is_constant() const { return slot == 0; }
  void pin() const {
    if (slot != 0) fail_mapped_value();
  }

  template <class Row, Function id, class... Operands>
  static auto apply(PointwiseFunction<Row, id> /*function*/, const Operands&... operands) {
    constexpr bool is_boolean = Row::yields == table::Yields::boolean ||
                                Row::integers == table::Integers::made_boolean ||
                                (id == Function::where && (scalar::detail::Boolean<Operands> && ...));
    return std::conditional_t<is_boolean, MappedCondition, Mapped>(map_call(id, {map_value(operands)...}));
  }

  T primal;  ///< Of a constant.
  std::uint64_t slot;
};

/// A captured Tensor meets a Mapped, or a Dual of one.
template <class... Xs>
concept MappedWithTensor = (std::is_same_v<Xs, Tensor> || ...) &&
                           (scalar::detail::holds<Xs, MapLevel> || ...);

}  // namespace detail

/// A comparison of Mapped numbers. `where` takes it as a value. Turning it into a `bool`, as `if`, `?:` and
/// `&&` do, divides the elements between two paths.
struct MappedCondition : detail::MapLayer<bool> {
  using MapLayer::MapLayer;
  MappedCondition(bool constant = false) : MapLayer(detail::map_value(constant)) {}

  operator bool() const { return detail::map_branch({primal ? 1.0 : 0.0, slot, true}); }
  MappedCondition operator!() const {
    return MappedCondition(detail::map_call(Function::logical_not, {{primal ? 1.0 : 0.0, slot, true}}));
  }
};

template <>
struct scalar::detail::PlainOf<MappedCondition> : scalar::detail::PlainOf<double> {};

/// An element of a tensor, real or complex as the tensor is.
struct Mapped : detail::MapLayer<double> {
  template <class U>
  using On = Mapped;

  using MapLayer::MapLayer;
  Mapped() : Mapped(0) {}

  /// A plain number, or a Tensor without axes.
  template <class X>
  requires(PlainNumber<X> || std::is_same_v<X, Tensor>) Mapped(const X& x) : MapLayer(detail::map_value(x)) {}

  /// 1 or 0.
  explicit Mapped(const MappedCondition& condition) : MapLayer(detail::map_value(condition)) {}

  /// Truncates. Each integer is a path, so but for `bool` this needs values that can be read.
  template <std::integral Integer>
  explicit operator Integer() const {
    if constexpr (std::is_same_v<Integer, bool>) {
      return detail::map_branch({primal, slot});
    } else {
      return static_cast<Integer>(detail::map_integer(*this));
    }
  }

  Mapped real() const { return Mapped(detail::map_call(Function::real, {{primal, slot}})); }
  Mapped imag() const { return Mapped(detail::map_call(Function::imag, {{primal, slot}})); }
};

template <class Row, Function id, class... Operands>
requires detail::MappedWithTensor<Operands...>
auto evaluate(PointwiseFunction<Row, id> function, Caller caller, const Operands&... operands) {
  return function(std::conditional_t<std::is_same_v<Operands, Tensor>, Mapped, Operands>(operands)...,
                  caller);
}

#define WG_OPERATOR(symbol, function)     \
  template <class A, class B>             \
  requires detail::MappedWithTensor<A, B> \
  auto operator symbol(const A& a, const B& b) { return function(a, b); }
#define WG_ARITHMETIC_OPERATOR(symbol, function)                                    \
  WG_OPERATOR(symbol, function)                                                     \
  template <scalar::Layered A, class B>                                             \
  requires detail::MappedWithTensor<A, B> A& operator symbol##=(A& a, const B& b) { \
    return a = function(a, b);                                                      \
  }
WG_ARITHMETIC_OPERATORS(WG_ARITHMETIC_OPERATOR)
WG_COMPARISONS(WG_OPERATOR)
#undef WG_ARITHMETIC_OPERATOR
#undef WG_OPERATOR

}  // namespace wengert
