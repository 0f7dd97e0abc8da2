#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/memory.h"
#include "graph/primitives.h"
#include "wengert/base/caller.h"

namespace wengert {

/// The specs of a primitive's results. Throws Error if the operands do not fit it.
std::vector<Spec> infer(const Op& op, std::span<const Spec> operands);

/// The shape that both broadcast to. Throws Error if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

std::string name(Reduction reduction);
/// "slice(0, 2, 1, 5)"
std::string to_string(const Op& op);

/// Whether running `op` can throw, so that it must run even if nothing uses its result, and before any state
/// changes.
inline bool can_fail(const Op& op) {
  if (const auto* control = std::get_if<prim::Control>(&op)) return control->bodies.can_fail();
  return is_one_of<prim::CheckIndex, prim::Solve, prim::Cholesky, prim::Eigh, prim::Svd, prim::Callback,
                   prim::Collective>(op);
}

/// Primitives and the values that flow between them, in an order that they can run in. All is held in flat
/// lists, so no walk or destructor recurses.
class OpGraph {
 public:
  using Id = int;

  struct Node {
    Op op;
    std::vector<Id> operands;
    Id first_result = 0;
    int result_count = 0;
    Site site;
  };

  Id add_input(const Spec& spec);
  /// `array` is dense and on the host; the value is on `device`.
  Id add_constant(Array array, Device device);
  /// Returns the first of the results, which are numbered in a row.
  Id add(const Op& op, std::vector<Id> operands, const Site& site);

  int value_count() const { return static_cast<int>(values_.size()); }
  const Spec& spec(Id value) const { return values_[value].spec; }
  std::vector<Spec> specs(std::span<const Id> values) const;
  /// Null for an input or a constant. Adding to the graph invalidates these pointers.
  const Node* producer(Id value) const {
    return values_[value].node < 0 ? nullptr : &nodes_[values_[value].node];
  }
  const Array* constant(Id value) const {
    return values_[value].constant < 0 ? nullptr : &constants_[values_[value].constant];
  }

  /// The attributes of the node that made `value`, if it is a `Primitive`.
  template <class Primitive>
  const Primitive* made_by(Id value) const {
    const Node* node = producer(value);
    return node == nullptr ? nullptr : std::get_if<Primitive>(&node->op);
  }

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Id>& inputs() const { return inputs_; }

  /// Drops the nodes that no output needs. The other values keep their ids.
  void remove_dead_nodes();

  std::vector<Id> outputs;

 private:
  struct Value {
    Spec spec;
    int node = -1;
    int constant = -1;
  };

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<Array> constants_;
  std::vector<Id> inputs_;
};

}  // namespace wengert
