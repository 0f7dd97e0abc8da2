// The match is exact: it follows the formulas that `softmax` and the derivative rules write, operand by
// operand. Anything else, such as a tangent or a second derivative, uses a value in between, and so is left
// as it is.

#include "cuda/attention/pattern.h"

#include <limits>
#include <set>

#include "base/number.h"
#include "graph/view.h"
#include "wengert/scalar/functions.h"

namespace wengert::gpu {
namespace {

using Id = OpGraph::Id;
using Users = std::vector<std::vector<const OpGraph::Node*>>;
constexpr Id absent = FoundAttention::absent;

/// Starts from the product of the query and the key.
class AttentionMatcher {
 public:
  AttentionMatcher(const OpGraph& graph, const Users& users, const OpGraph::Node& product)
      : graph_(graph), users_(users), inner_{product.first_result} {
    found_.scores = product.first_result;
    found_.query = product.operands[0];
    found_.flipped_key = product.operands[1];
  }

  std::optional<FoundAttention> match(Precision precision) {
    if (graph_.spec(found_.scores).dtype != f32 || !match_forward()) return {};
    match_backward();
    const std::optional<DType> own_type = narrow_type();
    if (!is_closed() || (!own_type && precision != Precision::bf16)) return {};
    describe(own_type.value_or(bf16));
    return found_;
  }

 private:
  /// A value, or a scalar constant.
  using Term = std::variant<Id, double>;

  std::optional<double> number_in(Id value) const {
    const Array* array = graph_.constant(value);
    if (array == nullptr || array->layout.rank() != 0) return {};
    return Number::read(array->layout.dtype, array->data).inexact.real();
  }

  bool is_pointwise(const OpGraph::Node* node, Function function) const {
    const auto* pointwise = node == nullptr ? nullptr : std::get_if<prim::Pointwise>(&node->op);
    return pointwise != nullptr && pointwise->function == function;
  }

  // These give `absent` if there is no such value, or if an operand is absent.

  Id user_of(Id value, const auto& accepts) const {
    if (value == absent) return absent;
    const auto user =
        std::ranges::find_if(users_[value], [&](const OpGraph::Node* node) { return accepts(*node); });
    return user == users_[value].end() ? absent : (*user)->first_result;
  }

  Id inner(Id value) {
    if (value != absent) inner_.insert(value);
    return value;
  }

  Id pointwise(Function function, std::initializer_list<Term> terms) {
    const auto is_term = [&](const Term& term, Id operand) {
      return term.index() == 0 ? std::get<Id>(term) == operand : std::get<double>(term) == number_in(operand);
    };
    const Term* known = std::ranges::find(terms, std::size_t{0}, &Term::index);
    return inner(user_of(std::get<Id>(*known), [&](const OpGraph::Node& node) {
      return is_pointwise(&node, function) && std::ranges::equal(terms, node.operands, is_term);
    }));
  }

  Id along_rows(Reduction reduction, Id value) {
    const std::uint32_t last_axis = 1U << (graph_.spec(found_.scores).shape.size() - 1);
    return inner(user_of(value, [&](const OpGraph::Node& node) {
      const auto* reduce = std::get_if<prim::Reduce>(&node.op);
      return reduce != nullptr && reduce->reduction == reduction && reduce->axes == last_axis;
    }));
  }

  /// A product that has `value` as its operand at `side`, and another that passes `test`.
  Id product_with(Id value, int side, const auto& test) const {
    return user_of(value, [&](const OpGraph::Node& node) {
      return is_one_of<prim::Matmul>(node.op) && node.operands[side] == value &&
             test(node.operands[1 - side]);
    });
  }

  Id operand_of(Id value, int side) const {
    return value == absent ? absent : graph_.producer(value)->operands[side];
  }

  /// Whether the two differ in the order of their last two axes. Transpositions in a row have been merged.
  bool are_flipped(Id a, Id b) const {
    const auto source_and_order = [&](Id value) {
      const auto* transpose = graph_.made_by<prim::Transpose>(value);
      return transpose == nullptr ? std::pair(value, row_major_order(graph_.spec(value).shape.size()))
                                  : std::pair(operand_of(value, 0), transpose->order);
    };
    auto turned = source_and_order(a);
    std::swap(turned.second.back(), turned.second[turned.second.size() - 2]);
    return turned == source_and_order(b);
  }

  auto is_flip_of(Id value) const {
    return [this, value](Id other) { return are_flipped(value, other); };
  }

  bool counts_to(Id value, std::int64_t length) const {
    if (graph_.made_by<prim::Cast>(value) == nullptr || graph_.spec(value).dtype != i32) return false;
    const auto* iota = graph_.made_by<prim::Iota>(operand_of(value, 0));
    return iota != nullptr && iota->length == length;
  }

  /// Whether `mask` is `key position <= query position + 0`.
  bool is_causal(Id mask) const {
    const Shape& shape = graph_.spec(found_.scores).shape;
    const std::int64_t queries = shape[shape.size() - 2];
    if (!is_pointwise(graph_.producer(mask), Function::less_equal)) return false;
    const Id column = operand_of(mask, 1);
    if (graph_.made_by<prim::Reshape>(column) == nullptr || graph_.spec(column).shape != Shape{queries, 1})
      return false;
    const Id shifted = operand_of(column, 0);
    return is_pointwise(graph_.producer(shifted), Function::add) && number_in(operand_of(shifted, 1)) == 0 &&
           counts_to(operand_of(shifted, 0), queries) && counts_to(operand_of(mask, 0), shape.back());
  }

  bool match_forward() {
    Id scores = found_.scores;
    const Id scaled = inner(user_of(scores, [&](const OpGraph::Node& node) {
      return is_pointwise(&node, Function::multiply) && number_in(node.operands[1]);
    }));
    if (scaled != absent) {
      scale_ = number_in(operand_of(scaled, 1)).value_or(1);
      scores = scaled;
    }
    const Id masked = inner(user_of(scores, [&](const OpGraph::Node& node) {
      return is_pointwise(&node, Function::where) && is_causal(node.operands[0]) &&
             number_in(node.operands[2]) == -std::numeric_limits<double>::infinity();
    }));
    if (masked != absent) {
      mask_ = operand_of(masked, 0);
      scores = masked;
    }

    const Id peak = along_rows(Reduction::max, scores);
    const Id shift = pointwise(Function::where, {pointwise(Function::isinf, {peak}), 0.0, peak});
    weights_ = pointwise(Function::exp, {pointwise(Function::subtract, {scores, shift})});
    const Id total = along_rows(Reduction::sum, weights_);
    is_empty_ = pointwise(Function::equal, {total, 0.0});
    inverse_ = pointwise(Function::reciprocal, {pointwise(Function::where, {is_empty_, 1.0, total})});
    softmax_ = pointwise(Function::multiply, {weights_, inverse_});
    found_.result = product_with(softmax_, 0, [](Id /*value*/) { return true; });
    found_.value = operand_of(found_.result, 1);
    return found_.result != absent;
  }

  void match_backward() {
    const Id flipped_softmax = inner(user_of(softmax_, [&](const OpGraph::Node& node) {
      return is_one_of<prim::Transpose>(node.op) && are_flipped(softmax_, node.first_result);
    }));
    found_.of_value = product_with(flipped_softmax, 0, [](Id /*of_result*/) { return true; });
    found_.of_result = operand_of(found_.of_value, 1);

    const Id of_weights_directly = inner(user_of(inverse_, [&](const OpGraph::Node& node) {
      const Id change = node.operands.back();
      return is_pointwise(&node, Function::chain) && graph_.made_by<prim::Matmul>(change) != nullptr &&
             are_flipped(found_.value, operand_of(change, 1)) &&
             (found_.of_result == absent || found_.of_result == operand_of(change, 0));
    }));
    if (of_weights_directly == absent) return;
    const Id of_softmax = found_.of_softmax = inner(operand_of(of_weights_directly, 1));
    found_.of_result = operand_of(of_softmax, 0);

    const Id of_inverse = along_rows(Reduction::sum, pointwise(Function::chain, {weights_, of_softmax}));
    const Id slope = pointwise(Function::negative, {pointwise(Function::square, {inverse_})});
    const Id of_total = pointwise(Function::where, {pointwise(Function::logical_not, {is_empty_}),
                                                    pointwise(Function::chain, {slope, of_inverse}), 0.0});
    Id of_scores =
        pointwise(Function::chain, {weights_, pointwise(Function::add, {of_weights_directly, of_total})});
    if (mask_ != absent) of_scores = pointwise(Function::where, {mask_, of_scores, 0.0});
    if (scale_ != 1) of_scores = pointwise(Function::multiply, {scale_, of_scores});
    found_.of_query = product_with(of_scores, 0, is_flip_of(found_.flipped_key));
    found_.of_flipped_key = product_with(of_scores, 1, is_flip_of(found_.query));
  }

  /// Whether two calls, in the places of the result and of the first gradient, can stand for all that
  /// matched.
  bool is_closed() const {
    const std::set<Id> results{found_.result, found_.of_query, found_.of_flipped_key, found_.of_value};
    const auto is_inside = [&](const OpGraph::Node* node) {
      return inner_.contains(node->first_result) || results.contains(node->first_result);
    };
    // With equal operands, the two products in between are one.
    if (found_.of_softmax == found_.scores) return false;
    // Any product with the flipped weights looks like the values' gradient.
    if (found_.of_result != absent && graph_.spec(found_.of_result).shape != graph_.spec(found_.result).shape)
      return false;
    const auto is_inner = [&](Id value) { return inner_.contains(value); };
    return std::ranges::all_of(inner_,
                               [&](Id value) { return std::ranges::all_of(users_[value], is_inside); }) &&
           std::ranges::none_of(graph_.outputs, is_inner) &&
           std::ranges::none_of(std::array{found_.value, found_.of_result}, is_inner) &&
           std::ranges::all_of(results, [&](Id value) { return value == absent || value >= found_.result; });
  }

  /// The type that `value` had before it was widened and rearranged.
  DType original_type(Id value) const {
    while (graph_.producer(value) != nullptr && is_rearrangement(graph_.producer(value)->op))
      value = operand_of(value, 0);
    return graph_.spec(graph_.made_by<prim::Cast>(value) != nullptr ? operand_of(value, 0) : value).dtype;
  }

  /// f16 or bf16, if all operands come from that type and the result is only ever rounded to it.
  std::optional<DType> narrow_type() const {
    const DType dtype = original_type(found_.query);
    const auto is_narrow = [&](Id value) { return value == absent || original_type(value) == dtype; };
    const auto rounds = [&](const OpGraph::Node* node) {
      return is_one_of<prim::Cast>(node->op) && graph_.spec(node->first_result).dtype == dtype;
    };
    const bool fits =
        (dtype == f16 || dtype == bf16) &&
        std::ranges::all_of(std::array{found_.flipped_key, found_.value, found_.of_result}, is_narrow) &&
        std::ranges::all_of(users_[found_.result], rounds) &&
        std::ranges::count(graph_.outputs, found_.result) == 0;
    return fits ? std::optional(dtype) : std::nullopt;
  }

  void describe(DType dtype) {
    const Shape& shape = graph_.spec(found_.scores).shape;
    const int rank = shape.size();
    found_.problem = {.dtype = dtype,
                      .batch = element_count(shape.range(0, std::max(rank - 3, 0))),
                      .heads = rank > 2 ? shape[rank - 3] : 1,
                      .queries = shape[rank - 2],
                      .keys = shape.back(),
                      .features = graph_.spec(found_.query).shape.back(),
                      .value_features = graph_.spec(found_.value).shape.back(),
                      .scale = static_cast<float>(scale_),
                      .is_causal = mask_ != absent,
                      .has_backward = found_.of_result != absent};
  }

  const OpGraph& graph_;
  const Users& users_;
  std::set<Id> inner_;
  FoundAttention found_;
  double scale_ = 1;
  Id mask_ = absent, weights_ = absent, is_empty_ = absent, inverse_ = absent, softmax_ = absent;
};

}  // namespace

std::vector<FoundAttention> find_attentions(const OpGraph& graph, Precision precision) {
  Users users(graph.value_count());
  for (const OpGraph::Node& node : graph.nodes()) {
    for (const Id operand : node.operands) users[operand].push_back(&node);
  }
  std::vector<FoundAttention> attentions;
  for (const OpGraph::Node& node : graph.nodes()) {
    if (!is_one_of<prim::Matmul>(node.op)) continue;
    if (const auto found = AttentionMatcher(graph, users, node).match(precision))
      attentions.push_back(*found);
  }
  return attentions;
}

}  // namespace wengert::gpu
