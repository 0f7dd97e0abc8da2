#pragma once

// What describes the parts of a Graph, and what a traced function can say about them.

#include <variant>

#include "wengert/transform/operation.h"

namespace wengert::graphs {

/// An axis whose length may differ from call to call. Its name is a C identifier.
///
/// A traced function may read the length as an integer only if there is a `most`. It is then traced at every
/// length up to that, to prove that one graph serves them all.
struct Axis {
  std::string name;
  std::optional<std::int64_t> most = {};
  std::int64_t least = 1;
};

/// One axis of an input: a number, or a variable axis, for which its name will do.
struct Length {
  template <std::integral T>
  Length(T fixed) : value(detail::checked_i64(fixed)) {}
  Length(Axis axis) : value(std::move(axis)) {}
  Length(std::string name) : value(Axis{std::move(name)}) {}
  Length(const char* name) : value(Axis{name}) {}

  std::variant<std::int64_t, Axis> value;
};

/// `{"images", {"batch", 3, 32, 32}}`, `{"labels", {"batch"}, i64}`
struct Input {
  std::string name;
  std::vector<Length> shape;
  DType dtype = f32;
};

/// A setting of an operation. Where a number is wanted, a text is a formula in the variable axes, such as
/// "2 * batch".
struct Attribute {
  using List = std::vector<Attribute>;

  template <class T>
  requires std::is_arithmetic_v<T> Attribute(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      value = number;
    } else if constexpr (std::is_integral_v<T>) {
      value = detail::checked_i64(number);
    } else {
      value = static_cast<double>(number);
    }
  }
  Attribute(std::string text) : value(std::move(text)) {}
  Attribute(const char* text) : value(std::string(text)) {}
  Attribute(DType dtype) : value(std::string(name(dtype))) {}
  Attribute(List list) : value(std::move(list)) {}
  Attribute(std::initializer_list<Attribute> list) : value(List(list)) {}

  bool operator==(const Attribute& other) const;

  std::variant<bool, std::int64_t, double, std::string, List> value;
};

/// An operation's settings, by name.
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// Optimizers change parameters, calls may change state, and only `set` changes a constant.
enum class NodeKind : std::uint8_t { input, parameter, state, constant, operation };

/// What `Graph::node` says of a node.
struct NodeInfo {
  std::string name;
  NodeKind kind;
  std::string operation;  ///< Empty for the other kinds.
  std::vector<std::string> operands;
  Attributes attributes;
  /// Such as "f32[batch, 10]". A "?" is a length that varies in a less simple way.
  std::vector<std::string> results;
};

/// Returns `x`. While `Graph::trace` runs, it also names the node of `x`; later uses of one name get ".1",
/// ".2" and so on. A value inside an inner transform, such as a body of `scan`, is no node and stays unnamed.
Tensor named(const std::string& name, const Tensor& x, Caller caller = {});

/// The length of `axis` as an i64 scalar, which a traced function may use even if the axis is variable.
Tensor axis_length(const Tensor& x, int axis, Caller caller = {});

/// From a node's operands and attributes to its results.
using OperationFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&, const Attributes&)>;

/// Lets graphs in this process use, save and load a user's operation under its name. The latest of a name
/// counts, for nodes that are added or loaded from then on.
void register_operation(const Operation& operation);

/// The same for any function of tensors. It is traced for each set of shapes, and may read them.
void register_operation(const std::string& name, OperationFunction function, Caller caller = {});

}  // namespace wengert::graphs
