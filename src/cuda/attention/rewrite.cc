#include "cuda/attention/rewrite.h"

#include <map>

#include "base/fail.h"
#include "compiler/passes.h"
#include "cuda/backend.h"
#include "graph/cut.h"

namespace wengert::gpu {
namespace {

using Id = OpGraph::Id;
using Ids = Cut::Ids;

Id add_flip(OpGraph& graph, Id matrices, const Site& site) {
  AxisOrder order = row_major_order(graph.spec(matrices).shape.size());
  std::swap(order.back(), order[order.size() - 2]);
  return graph.add(prim::Transpose{order}, {matrices}, site);
}

Ids present(Ids values) {
  std::erase(values, FoundAttention::absent);
  return values;
}

Ids results_of(const FoundAttention& found) {
  return present({found.result, found.of_query, found.of_flipped_key, found.of_value});
}

/// Copies a graph node by node, and puts the calls where their first results were.
class AttentionSplicer {
 public:
  AttentionSplicer(const OpGraph& graph, std::span<const FusedAttention> attentions)
      : graph_(graph), renamed_(graph.value_count(), FoundAttention::absent) {
    for (const FusedAttention& attention : attentions) {
      for (const Id result : results_of(attention.found)) makers_[result] = &attention;
    }
  }

  OpGraph run() && {
    for (const Id input : graph_.inputs()) renamed_[input] = out_.add_input(graph_.spec(input));
    for (const OpGraph::Node& node : graph_.nodes()) {
      site_ = node.site;
      const Id first = node.first_result;
      if (const auto maker = makers_.find(first); maker == makers_.end()) {
        std::ranges::copy(add_node(out_, node.op, rename(node.operands), site_), renamed_.begin() + first);
      } else if (first == maker->second->found.result) {
        add_forward(*maker->second);
      } else if (renamed_[first] == FoundAttention::absent) {
        add_backward(*maker->second);
      }
    }
    out_.outputs = rename(graph_.outputs);
    return std::move(out_);
  }

 private:
  Ids rename(Ids values) {
    for (Id& value : values) {
      if (renamed_[value] == FoundAttention::absent)
        renamed_[value] = out_.add_constant(*graph_.constant(value), graph_.spec(value).device);
      value = renamed_[value];
    }
    return values;
  }

  Id cast(Id value, DType dtype) { return out_.add(prim::Cast{dtype}, {value}, site_); }

  Ids call(const cudnn::Engine& engine, Ids operands, std::vector<Spec> results) {
    using Code = prim::Callback::Code;
    // The operands' specs do not tell one engine from another, so no two calls share an identity.
    const prim::Callback op{~static_cast<std::uint64_t>(out_.value_count()),
                            std::make_shared<const Code>(Code{std::move(results), LibraryCall{engine}})};
    return add_node(out_, op, std::move(operands), site_);
  }

  void add_forward(const FusedAttention& attention) {
    const FoundAttention& found = attention.found;
    Ids operands = rename({found.query, found.flipped_key, found.value});
    operands[1] = add_flip(out_, operands[1], site_);
    for (Id& operand : operands) operand = cast(operand, found.problem.dtype);
    const Shape& shape = graph_.spec(found.result).shape;
    const Ids results =
        call(attention.engines.forward, operands,
             {{shape, found.problem.dtype, cuda}, {shape.with(shape.size() - 1, 1), f32, cuda}});
    renamed_[found.result] = cast(results[0], f32);
    operands.insert(operands.end(), results.begin(), results.end());
    saved_[&attention] = operands;
  }

  void add_backward(const FusedAttention& attention) {
    const FoundAttention& found = attention.found;
    Ids operands = saved_.at(&attention);
    const std::vector<Spec> specs{out_.spec(operands[0]), out_.spec(operands[1]), out_.spec(operands[2]),
                                  out_.spec(operands[4])};
    operands.push_back(cast(rename({found.of_result})[0], found.problem.dtype));
    Ids results = call(attention.engines.backward, operands, specs);
    results[1] = add_flip(out_, results[1], site_);
    const Id* result = results.data();
    for (const Id gradient : {found.of_query, found.of_flipped_key, found.of_value}) {
      if (gradient != FoundAttention::absent) renamed_[gradient] = cast(*result, f32);
      ++result;
    }
  }

  const OpGraph& graph_;
  OpGraph out_;
  Ids renamed_;
  Site site_;
  std::map<Id, const FusedAttention*> makers_;
  std::map<const FusedAttention*, Ids> saved_;  // The operands and results of the forward call.
};

}  // namespace

void LibraryCall::operator()(std::byte* const* /*addresses*/) const {
  fail(ErrorKind::internal, "a call into cuDNN has reached the CPU.");
}

OpGraph with_fused(const OpGraph& graph, std::span<const FusedAttention> attentions) {
  return simplify(AttentionSplicer(graph, attentions).run(), backend());
}

OpGraph attention_alone(const OpGraph& graph, const FoundAttention& found, std::int64_t matrices) {
  OpGraph alone;
  const auto add_input = [&](Id value, bool is_flipped = false) {
    Spec spec = graph.spec(value);
    const int rank = spec.shape.size();
    if (matrices < found.problem.batch * found.problem.heads) {
      std::fill_n(spec.shape.begin(), rank - 2, 1);
      spec.shape[rank - 3] = matrices;
    }
    if (is_flipped) std::swap(spec.shape[rank - 2], spec.shape[rank - 1]);
    return alone.add_input(spec);
  };
  const Id query = add_input(found.query), key = add_input(found.flipped_key, true),
           value = add_input(found.value);
  const Id of_result = found.problem.has_backward ? add_input(found.of_result) : FoundAttention::absent;
  const auto flip = [&](Id matrices) { return add_flip(alone, matrices, {}); };

  // Only the products reach outside. One value may have several parts there, so each is told its own.
  constexpr Id inside = FoundAttention::absent;
  std::map<Id, Ids> factors{
      {found.scores, {query, flip(key)}},    {found.result, {inside, value}},
      {found.of_value, {inside, of_result}}, {found.of_softmax, {of_result, flip(value)}},
      {found.of_query, {inside, key}},       {found.of_flipped_key, {flip(query), inside}}};
  factors.erase(FoundAttention::absent);
  Cut cut{.outputs = results_of(found)};
  for (const auto& [product, own] : factors) {
    for (const int side : {0, 1}) {
      const Id operand = graph.producer(product)->operands[side];
      if (own[side] != inside && operand != found.result) cut.inputs.push_back(operand);
    }
  }
  alone.outputs = interpret<Id>(
      graph, cut, Ids(cut.inputs.size()),
      [&](const Array& array, Device device) { return alone.add_constant(array, device); },
      [&](const OpGraph::Node& node, Ids operands) {
        const auto own = factors.find(node.first_result);
        for (int side = 0; own != factors.end() && side < 2; ++side) {
          if (own->second[side] != inside) operands[side] = own->second[side];
        }
        const Id result = alone.add(node.op, std::move(operands), node.site);
        return Ids{node.first_result == found.of_flipped_key ? flip(result) : result};
      });
  return simplify(alone, backend());
}

}  // namespace wengert::gpu
