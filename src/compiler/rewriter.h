#pragma once

#include <unordered_map>

#include "base/key.h"
#include "base/number.h"
#include "compiler/backend.h"
#include "graph/graph.h"
#include "wengert/scalar/functions.h"

namespace wengert {

/// Builds a graph in simplified form: each node that is asked for may turn out to be an earlier value, or
/// other nodes.
class Rewriter {
 public:
  using Id = OpGraph::Id;
  using Ids = std::vector<Id>;

  explicit Rewriter(const Backend& backend) : backend_(backend) {}

  Ids emit_all(const Op& op, Ids operands);
  Id emit(const Op& op, Ids operands) { return emit_all(op, std::move(operands)).front(); }
  Id emit(Function function, Ids operands) { return emit(prim::Pointwise{function}, std::move(operands)); }

  Id constant(const Array& array, Device device);
  /// `number` repeated to fill `spec`.
  Id filled(const Spec& spec, const Number& number);
  /// `number` as a scalar that can be combined with `value`.
  Id number_like(Id value, double number) {
    return filled({{}, spec(value).dtype, spec(value).device}, Number::of(number));
  }
  /// A copy, since emitting moves the graph's own.
  Spec spec(Id value) const { return graph.spec(value); }

  OpGraph graph;
  Site site;  ///< Given to the nodes emitted.

 private:
  std::optional<Id> rewrite(const prim::Pointwise& pointwise, const Ids& operands, const Spec& result);
  std::optional<Id> rewrite(const prim::Cast& cast, const Ids& operands, const Spec& result);
  std::optional<Id> rewrite(const prim::Transfer& transfer, const Ids& operands, const Spec& result);
  std::optional<Id> rewrite(const prim::Reduce& reduce, const Ids& operands, const Spec& result);
  std::optional<Id> rewrite(const prim::Reshape& reshape, const Ids& operands, const Spec& result);
  std::optional<Id> rewrite(const prim::Transpose& transpose, const Ids& operands, const Spec& result);
  std::optional<Id> rewrite(const prim::Broadcast& broadcast, const Ids& operands, const Spec& result);
  std::optional<Id> rewrite(const prim::Unslice& unslice, const Ids& operands, const Spec& result);
  std::optional<Id> rewrite(const prim::Concat& concat, const Ids& operands, const Spec& result);
  static std::optional<Id> rewrite(const auto& /*primitive*/, const Ids& /*operands*/,
                                   const Spec& /*result*/) {
    return {};
  }

  std::optional<Id> rewrite_algebra(Function function, const Ids& operands);
  std::optional<Id> fold_numbers(Function function, const Ids& operands);
  std::optional<Id> move_before_unpooling(Function function, const Ids& operands);
  std::optional<Id> reduce_before_broadcast(const prim::Reduce& reduce, Id operand, const Spec& result);
  std::optional<Id> add_in_place(Id total, Id term, int depth);
  std::optional<Id> at_maxima(Id value, Id taps, int depth);
  std::optional<Ids> rewrite_empty(const Op& op, const Ids& operands, const std::vector<Spec>& results);
  bool changes_nothing(const Op& op, Id operand, const Spec& result) const;
  Id without_broadcast(Id value) const;
  std::optional<Number> number_in(Id value) const;

  const Backend& backend_;
  std::unordered_map<Key, Id, Key::Hash> known_;
};

/// SoftmaxCrossEntropy in terms of simpler primitives.
Rewriter::Ids decompose_softmax_cross_entropy(Rewriter& out, Rewriter::Id logits, Rewriter::Id labels);

/// A special primitive, likewise. Throws Error for one that cannot be.
Rewriter::Id decompose_special(Rewriter& out, const Op& op, const Rewriter::Ids& operands);

}  // namespace wengert
