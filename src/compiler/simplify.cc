#include <algorithm>
#include <numeric>

#include "compiler/options.h"
#include "compiler/passes.h"
#include "compiler/rewriter.h"
#include "graph/view.h"

namespace wengert {

using Id = Rewriter::Id;
using Ids = Rewriter::Ids;

Ids Rewriter::emit_all(const Op& op, Ids operands) {
  const std::vector<Spec> results = infer(op, graph.specs(operands));

  if (operands.size() == 1 && changes_nothing(op, operands[0], results[0])) return operands;
  if (auto replacement = rewrite_empty(op, operands, results)) return std::move(*replacement);
  if (std::holds_alternative<prim::SoftmaxCrossEntropy>(op) && !backend_.has_kernel(op)) {
    return decompose_softmax_cross_entropy(*this, operands[0], operands[1]);
  }
  if (is_special(op) && !backend_.has_kernel(op)) return {decompose_special(*this, op, operands)};
  if (is_rearrangement(op) && !std::holds_alternative<prim::Broadcast>(op)) {
    const Id source = without_broadcast(operands[0]);
    if (source != operands[0] && element_count(spec(source).shape) == 1) {
      return {emit(prim::Broadcast{results[0].shape}, {emit(prim::Reshape{}, {source})})};
    }
  }
  const auto rewritten =
      std::visit([&](const auto& primitive) { return rewrite(primitive, operands, results[0]); }, op);
  if (rewritten) return {*rewritten};

  // Another rank may have two values where this one has the same twice.
  if (is_one_of<prim::Collective>(op)) return {graph.add(op, std::move(operands), site)};

  Key key;
  key.add(op);
  for (const Id operand : operands) key.add(operand);
  const auto [entry, is_new] = known_.try_emplace(std::move(key));
  if (is_new) entry->second = graph.add(op, std::move(operands), site);
  Ids ids(results.size());
  std::iota(ids.begin(), ids.end(), entry->second);
  return ids;
}

Id Rewriter::constant(const Array& array, Device device) {
  if (array.layout.count() != 1) return graph.add_constant(array, device);
  Key key;
  key.add(std::variant_size_v<Op>);  // Tells it from any node's key.
  key.add(array.layout, device);
  key.add_bytes(array.data, array.layout.bytes());
  const auto [entry, is_new] = known_.try_emplace(std::move(key));
  if (is_new) entry->second = graph.add_constant(array, device);
  return entry->second;
}

Id Rewriter::filled(const Spec& spec, const Number& number) {
  if (element_count(spec.shape) == 0)
    return constant(Array::allocate(row_major_layout(spec.dtype, spec.shape)), spec.device);
  return emit(prim::Broadcast{spec.shape}, {constant(number.to_array(spec.dtype), spec.device)});
}

bool Rewriter::changes_nothing(const Op& op, Id operand, const Spec& result) const {
  if (graph.spec(operand) != result) return false;
  if (const auto* transpose = std::get_if<prim::Transpose>(&op))
    return std::ranges::is_sorted(transpose->order);
  if (const auto* slice = std::get_if<prim::Slice>(&op)) return slice->step == 1;
  return is_rearrangement(op) || is_one_of<prim::Cast, prim::Transfer, prim::Reduce, prim::Concat>(op);
}

// An empty result needs no work, and one made from nothing is a constant.
std::optional<Ids> Rewriter::rewrite_empty(const Op& op, const Ids& operands,
                                           const std::vector<Spec>& results) {
  if (is_opaque(op)) return std::nullopt;
  const auto is_empty = [&](Id value) { return element_count(graph.spec(value).shape) == 0; };
  const bool from_nothing =
      !std::holds_alternative<prim::Concat>(op) && std::ranges::any_of(operands, is_empty);
  if (!from_nothing && element_count(results[0].shape) > 0) return std::nullopt;
  if (is_one_of<prim::Update, prim::Scatter>(op)) return Ids{operands[0]};  // There is nothing to write.
  const auto* reduce = std::get_if<prim::Reduce>(&op);
  const Number identity = Number::of(reduce != nullptr && reduce->reduction == Reduction::prod ? 1 : 0);
  Ids ids;
  for (const Spec& result : results) ids.push_back(filled(result, identity));
  return ids;
}

Id Rewriter::without_broadcast(Id value) const {
  return graph.made_by<prim::Broadcast>(value) != nullptr ? graph.producer(value)->operands[0] : value;
}

std::optional<Number> Rewriter::number_in(Id value) const {
  const Array* array = graph.constant(value);
  if (array == nullptr || array->layout.count() != 1) return std::nullopt;
  return Number::read(array->layout.dtype, array->data);
}

// Arithmetic is done at the size of its operands, and the result is broadcast after.
std::optional<Id> Rewriter::rewrite(const prim::Pointwise& pointwise, const Ids& operands,
                                    const Spec& result) {
  if (!compiler_options().simplify) return std::nullopt;
  Ids sources;
  for (const Id operand : operands) sources.push_back(without_broadcast(operand));
  const auto value =
      sources != operands ? emit(pointwise, sources) : rewrite_algebra(pointwise.function, operands);
  if (!value) return std::nullopt;
  return emit(prim::Broadcast{result.shape}, {*value});
}

std::optional<Id> Rewriter::rewrite(const prim::Cast& cast, const Ids& operands, const Spec& result) {
  const Id source = without_broadcast(operands[0]);
  if (const auto number = number_in(source)) return filled(result, *number);
  if (source == operands[0]) return std::nullopt;
  return emit(prim::Broadcast{result.shape}, {emit(cast, {source})});
}

std::optional<Id> Rewriter::rewrite(const prim::Transfer& transfer, const Ids& operands,
                                    const Spec& /*result*/) {
  const Array* array = graph.constant(operands[0]);
  if (array == nullptr) return std::nullopt;
  return constant(Array(*array), transfer.device);
}

std::optional<Id> Rewriter::rewrite(const prim::Reshape& reshape, const Ids& operands, const Spec& result) {
  if (const auto number = number_in(operands[0])) return filled(result, *number);
  if (graph.made_by<prim::Reshape>(operands[0]) == nullptr) return std::nullopt;
  return emit(reshape, graph.producer(operands[0])->operands);
}

std::optional<Id> Rewriter::rewrite(const prim::Transpose& transpose, const Ids& operands,
                                    const Spec& /*result*/) {
  const auto* earlier = graph.made_by<prim::Transpose>(operands[0]);
  if (earlier == nullptr) return std::nullopt;
  return emit(prim::Transpose{permuted(earlier->order, transpose.order)},
              graph.producer(operands[0])->operands);
}

std::optional<Id> Rewriter::rewrite(const prim::Broadcast& broadcast, const Ids& operands,
                                    const Spec& /*result*/) {
  const Id source = without_broadcast(operands[0]);
  if (source == operands[0]) return std::nullopt;
  return emit(broadcast, {source});
}

// Joining writes each element once, where filling and then overwriting would write some twice.
std::optional<Id> Rewriter::rewrite(const prim::Unslice& unslice, const Ids& operands, const Spec& result) {
  if (unslice.step != 1) return std::nullopt;
  const auto zeros = [&](std::int64_t length) {
    return filled({result.shape.with(unslice.axis, length), result.dtype, result.device}, Number::of(0));
  };
  const std::int64_t end = unslice.start + spec(operands[0]).shape[unslice.axis];
  return emit(prim::Concat{unslice.axis}, {zeros(unslice.start), operands[0], zeros(unslice.length - end)});
}

std::optional<Id> Rewriter::rewrite(const prim::Concat& concat, const Ids& operands, const Spec& /*result*/) {
  Ids parts = operands;
  if (std::erase_if(parts, [&](Id part) { return graph.spec(part).shape[concat.axis] == 0; }) == 0)
    return std::nullopt;
  return emit(concat, parts);
}

OpGraph simplify(const OpGraph& graph, const Backend& backend) {
  Rewriter out(backend);
  Ids renamed(graph.value_count(), -1);
  for (const Id input : graph.inputs()) renamed[input] = out.graph.add_input(graph.spec(input));
  const auto rename = [&](Ids values) {
    for (Id& value : values) {
      if (renamed[value] < 0) renamed[value] = out.constant(*graph.constant(value), graph.spec(value).device);
      value = renamed[value];
    }
    return values;
  };
  for (const OpGraph::Node& node : graph.nodes()) {
    out.site = node.site;
    std::ranges::copy(out.emit_all(node.op, rename(node.operands)), renamed.begin() + node.first_result);
  }
  out.graph.outputs = rename(graph.outputs);
  out.graph.remove_dead_nodes();
  return std::move(out.graph);
}

}  // namespace wengert
