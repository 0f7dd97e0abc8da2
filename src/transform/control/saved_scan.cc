#include "transform/control/saved_scan.h"

#include "graph/view.h"
#include "tensor/operands.h"
#include "transform/control/recorded.h"
#include "wengert/scalar/functions.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

using Id = OpGraph::Id;
using Ids = Cut::Ids;

// Whether the sum of `op` over the steps is `op` of its operands' sums.
bool commutes_with_sums(const Op& op) {
  if (const auto* pointwise = std::get_if<prim::Pointwise>(&op)) {
    const Function function = pointwise->function;
    return function == Function::add || function == Function::subtract || function == Function::negative ||
           function == Function::make_complex;
  }
  if (const auto* reduce = std::get_if<prim::Reduce>(&op)) return reduce->reduction == Reduction::sum;
  return is_one_of<prim::Transpose, prim::Reshape, prim::Slice, prim::Unslice, prim::Concat>(op);
}

/// An operand of a product, as a transposition of the value that it is cheapest to stack.
struct Factor {
  Factor(const OpGraph& step, Id value)
      : source(value), order(row_major_order(step.spec(value).shape.size())) {
    while (const auto* transpose = step.made_by<prim::Transpose>(source)) {
      order = permuted(transpose->order, order);
      source = step.producer(source)->operands[0];
    }
  }

  /// The factors of all steps, end to end along `axis`, from the stacked source.
  Tensor end_to_end(const Tensor& stacked, int axis) const {
    AxisOrder shifted = order;
    for (std::int64_t& each : shifted) ++each;
    axis += order.size();
    return flatten(transpose(stacked, shifted.with_inserted(axis, 0)), axis, axis + 1);
  }

  Id source;
  AxisOrder order;
};

}  // namespace

SavedScan::SavedScan(const prim::Control& op, const Tensors& operands, Reach variables, Tensors& results)
    : op_(op), variables_(std::move(variables)) {
  const OpGraph& body = op.bodies.front();
  BodyTrace trace(op, operands);
  Closure& closure = *trace.closure;
  Recorded recorded([&](const Tensors& inputs) { return replay(body, inputs); }, trace.inputs,
                    variables_.inputs);
  const Ids outputs = closure.values(recorded.results), forward_checks = checks_in(closure.graph);
  const std::size_t forward_nodes = closure.graph.nodes().size();
  const Id first_backward = closure.graph.value_count();

  Tensors cotangents(outputs.size());
  for (const int index : values_in(variables_.outputs)) {
    cotangents[index] = closure.input(recorded.results[index].spec(), false);
    cotangents_.push_back(closure.value(cotangents[index]));
  }
  const Tensors gradients = recorded.pull_back(cotangents);
  for (const int index : values_in(variables_.inputs))
    gradients_.push_back(closure.value(or_zeros(gradients[index], trace.inputs[index].spec())));
  trace.end();

  step_ = std::move(closure.graph);
  backward_checks_ = checks_in(step_, forward_nodes);
  saves_memory_ = std::ranges::any_of(
      step_.nodes(), [](const OpGraph::Node& node) { return is_one_of<prim::Barrier>(node.op); });
  Bindings carried;
  for (int index = 0; index < std::ssize(closure.inputs); ++index) {
    Bindings& kind = index < op.carried ? carried : op.is_sliced(index) ? sliced_ : fixed_;
    kind.add(closure.inputs[index], closure.operands[index]);
  }
  changes_ = dependents(step_, mask_of(step_, joined(joined(carried.values, sliced_.values), cotangents_)),
                        Flow::values);

  const Ids residuals = choose_residuals(first_backward);
  results = run(step_, carried, sliced_, joined(outputs, residuals), forward_checks, op.reversed, {});
  for (std::size_t index = 0; index < residuals.size(); ++index)
    sliced_.add(residuals[index], results[outputs.size() + index]);
  results.resize(outputs.size());
}

// The forward values that the backward loop needs, but for those that it can have for next to nothing.
Ids SavedScan::choose_residuals(Id first_backward) const {
  Mask is_saved = changes_;
  std::fill(is_saved.begin() + first_backward, is_saved.end(), false);
  for (const Id slice : sliced_.values) is_saved[slice] = false;
  for (const Id value : values_in(is_saved)) {
    const OpGraph::Node* node = step_.producer(value);
    // A view's source serves as well, unless it is larger.
    if (node != nullptr && is_rearrangement(node->op) && !is_one_of<prim::Slice>(node->op))
      is_saved[value] = false;
  }
  const auto keep_needed = [&] {
    const Mask needed = needed_by(step_, {values_in(is_saved), gradients_, backward_checks_});
    for (const Id value : values_in(is_saved)) is_saved[value] = needed[value];
  };
  keep_needed();

  // Arithmetic on values that are there anyway fuses into the backward loop, and beats a trip through memory.
  Mask is_at_hand = mask_of(step_, sliced_.values);
  for (Id value = 0; value < first_backward; ++value) {
    const OpGraph::Node* node = step_.producer(value);
    const bool is_cheap =
        node != nullptr && (is_rearrangement(node->op) || is_one_of<prim::Pointwise, prim::Cast>(node->op)) &&
        std::ranges::all_of(node->operands, [&](Id operand) { return is_at_hand[operand]; });
    if (is_cheap || is_saved[value] || !changes_[value]) is_at_hand[value] = true;
    if (is_cheap) is_saved[value] = false;
  }
  keep_needed();
  return values_in(is_saved);
}

// Under a checkpoint, stacking the factors would take the memory that it is there to save.
bool SavedScan::is_stackable_product(Id value) const {
  return !saves_memory_ && step_.made_by<prim::Matmul>(value) != nullptr &&
         std::ranges::all_of(step_.producer(value)->operands, [&](Id operand) { return changes_[operand]; });
}

// The values whose sums over the steps give those of `sums`, with each product among them on its own.
Ids SavedScan::terms_of(const Ids& sums) const {
  Mask holds_product(step_.value_count()), is_term(step_.value_count());
  for (Id value = 0; value < step_.value_count(); ++value) {
    const OpGraph::Node* node = step_.producer(value);
    is_term[value] = node == nullptr || !commutes_with_sums(node->op) ||
                     std::ranges::none_of(node->operands, [&](Id operand) { return holds_product[operand]; });
    holds_product[value] = !is_term[value] || is_stackable_product(value);
  }
  const Mask needed = needed_by(step_, {values_in(is_term), sums});
  for (const Id value : values_in(is_term)) is_term[value] = needed[value];
  return values_in(is_term);
}

Tensors SavedScan::run(const OpGraph& step, const Bindings& carried, const Bindings& sliced,
                       const Ids& outputs, const Ids& checks, bool reversed, const Bindings& zeros) const {
  const prim::Control scan{Form::scan, static_cast<int>(carried.values.size()),
                           static_cast<int>(sliced.values.size()), op_.length, reversed};
  const Ids inputs = joined(joined(carried.values, sliced.values), joined(fixed_.values, zeros.values));
  return apply_scan(scan, extract(step, {inputs, outputs, checks}),
                    joined(joined(carried.tensors, sliced.tensors), joined(fixed_.tensors, zeros.tensors)));
}

// What follows only from stacked results that nothing used. A plain loop would never compute it, so it is
// zero even where a NaN would have met it.
Mask SavedScan::unreached(std::span<const Tensor> cotangents) const {
  Ids given, missing;
  auto input = cotangents_.begin();
  for (const int index : values_in(variables_.outputs)) {
    (op_.is_stacked(index) && !cotangents[index].defined() ? missing : given).push_back(*input++);
  }
  Mask is_zero = dependents(step_, mask_of(step_, missing), Flow::values);
  for (const Id value : values_in(dependents(step_, mask_of(step_, given), Flow::values)))
    is_zero[value] = false;
  for (const Id value : missing) is_zero[value] = false;
  return is_zero;
}

Tensors SavedScan::pull_back(std::span<const Tensor> cotangents) const {
  const int carried_count = count_marked(variables_.inputs, 0, op_.carried);
  const int changing_count = count_marked(variables_.inputs, 0, op_.carried + op_.sliced);
  Bindings carried, sliced = sliced_;
  auto input = cotangents_.begin();
  for (const int index : values_in(variables_.outputs)) {
    Spec spec = step_.spec(*input);
    if (op_.is_stacked(index)) spec.shape = spec.shape.with_inserted(0, op_.length);
    (op_.is_stacked(index) ? sliced : carried).add(*input++, or_zeros(cotangents[index], spec));
  }

  // The gradient of a fixed operand is a sum over the steps. A sum of products is one long product, made
  // after the loop from its stacked factors. Any other term is added up as the loop goes.
  OpGraph step = step_;
  const Mask is_zero = unreached(cotangents);
  const auto is_stacked_product = [&](Id term) { return !is_zero[term] && is_stackable_product(term); };
  const Ids sums = part_of(gradients_, changing_count), terms = terms_of(sums);
  Ids outputs = part_of(gradients_, 0, carried_count);
  Ids stacked = part_of(gradients_, carried_count, changing_count);
  std::vector<Factor> factors;
  for (const Id term : terms) {
    if (is_stacked_product(term)) {
      for (const Id operand : step_.producer(term)->operands)
        stacked.push_back(factors.emplace_back(step_, operand).source);
    } else {
      carried.add(step.add_input(step_.spec(term)), repeated(0, step_.spec(term)));
      outputs.push_back(
          step.add(prim::Pointwise{Function::add}, {carried.values.back(), term}, CallScope::current()));
    }
  }
  Bindings zeros;
  for (const Id value : values_in(is_zero)) zeros.add(value, repeated(0, step_.spec(value)));
  Ids checks = backward_checks_;
  std::erase_if(checks, [&](Id check) { return is_zero[check]; });
  const Tensors results = run(step, carried, sliced, joined(outputs, stacked), checks, !op_.reversed, zeros);

  const std::size_t first_factor = results.size() - factors.size();
  auto factor = [&, next = std::size_t{0}](int axis) mutable {
    ++next;
    return factors[next - 1].end_to_end(results[first_factor + next - 1], axis);
  };
  auto total = results.begin() + carried_count;
  Tensors totals;
  for (const Id term : terms) {
    if (is_stacked_product(term)) {
      totals.push_back(apply_one(prim::Matmul{}, {factor(-1), factor(-2)}));
    } else {
      totals.push_back(*total++);
    }
  }

  const Tensors found =
      joined(joined(part_of(results, 0, carried_count), part_of(results, outputs.size(), first_factor)),
             replay(step_, {terms, sums}, totals));
  return placed(found, variables_.inputs);
}

}  // namespace wengert
