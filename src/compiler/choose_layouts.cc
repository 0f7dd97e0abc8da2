// Wishes for an order of axes flow backwards, from the outputs and from the kernels that need one. Where
// there is no wish, an elementwise result follows its largest operand.

#include <algorithm>
#include <map>

#include "base/number.h"
#include "compiler/carries.h"
#include "compiler/passes.h"
#include "graph/view.h"

namespace wengert {
namespace {

using Id = OpGraph::Id;
using Node = OpGraph::Node;
using Place = Operand::Place;

// The order that a kernel needs all of its operands and results to be dense in.
std::optional<AxisOrder> required_order(const Op& op, int rank) {
  if (is_one_of<prim::Conv, prim::MaxPool, prim::WindowGather, prim::WindowScatter>(op))
    return channels_last_order();
  if (is_one_of<prim::SoftmaxCrossEntropy, prim::CheckIndex>(op) || is_special(op) || is_opaque(op))
    return row_major_order(rank);
  return std::nullopt;
}

bool is_matrix_with_unit_stride(const Layout& layout, int dense_axis, int other_axis) {
  return (layout.shape[dense_axis] == 1 || layout.strides[dense_axis] == 1) &&
         (layout.shape[other_axis] == 1 || layout.strides[other_axis] >= layout.shape[dense_axis]);
}

bool suits_matmul(const Layout& layout) {
  const int rows = layout.rank() - 2, columns = layout.rank() - 1;
  return is_matrix_with_unit_stride(layout, columns, rows) ||
         is_matrix_with_unit_stride(layout, rows, columns);
}

Operand viewed(Operand operand, const Subview& view) {
  operand.offset += view.offset * size_of(view.layout.dtype);
  operand.layout = view.layout;
  return operand;
}

class LayoutChooser {
 public:
  LayoutChooser(const OpGraph& graph, const Signature& signature)
      : graph_(graph),
        signature_(signature),
        wishes_(graph.value_count()),
        places_(graph.value_count()),
        uses_left_(graph.value_count()) {}

  Schedule run(int carried) && {
    collect_wishes();
    for (const Id output : graph_.outputs) ++uses_left_[output];
    for (const Node& node : graph_.nodes()) {
      for (const Id operand : node.operands) ++uses_left_[operand];
    }
    for (int index = 0; index < std::ssize(graph_.inputs()); ++index) {
      const Id input = graph_.inputs()[index];
      places_[input] = Operand{Place::input, index, 0, signature_.inputs[index]};
      schedule_.plan.inputs.push_back({signature_.inputs[index], graph_.spec(input).device});
    }
    for (const int index : values_in(patched_carries(graph_, carried))) stage(graph_.inputs()[index]);
    for (const Node& node : graph_.nodes()) {
      site_ = node.site;
      place(node);
      for (const Id operand : node.operands) --uses_left_[operand];
    }
    bind_outputs();
    return std::move(schedule_);
  }

 private:
  std::optional<AxisOrder> order_of_output(int index) const {
    const Signature::Output& output = signature_.outputs[index];
    return output.replaces ? memory_order(signature_.inputs[*output.replaces]) : output.order;
  }

  void collect_wishes() {
    for (int index = 0; index < std::ssize(graph_.outputs); ++index)
      wishes_[graph_.outputs[index]] = order_of_output(index);
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      const std::optional<AxisOrder> wish = wishes_[node->first_result];
      for (const Id operand : node->operands) {
        const Shape& shape = graph_.spec(operand).shape;
        const auto* transpose = std::get_if<prim::Transpose>(&node->op);
        if (const auto required = required_order(node->op, shape.size())) {
          wishes_[operand] = required;
        } else if (wish && transpose != nullptr) {
          wishes_[operand] = permuted(transpose->order, *wish);
        } else if (is_one_of<prim::Reshape>(node->op) && shape.size() == 2 &&
                   graph_.spec(node->first_result).shape.size() == 1) {
          if (!wishes_[operand])
            wishes_[operand] = row_major_order(2);  // So that flattening a matrix copies nothing.
        } else if (wish && is_one_of<prim::Pointwise, prim::Cast>(node->op) &&
                   shape == graph_.spec(node->first_result).shape) {
          wishes_[operand] = wish;
        }
      }
    }
  }

  Operand constant(const Array& array) {
    schedule_.plan.constants.push_back(array);
    return {Place::constant, static_cast<int>(schedule_.plan.constants.size()) - 1, 0, array.layout};
  }

  const Operand& place_of(Id value) {
    if (!places_[value]) places_[value] = constant(*graph_.constant(value));
    return *places_[value];
  }

  void settle(Id value, const Operand& place) {
    places_[value] = place;
    if (place.place != Place::arena) return;
    tenants_.resize(schedule_.intermediate_bytes.size());
    tenants_[place.index].push_back(value);
  }

  void copy(const Operand& source, const Operand& target) {
    if (target.layout.count() > 0)
      schedule_.plan.steps.push_back({Op(prim::Cast{source.layout.dtype}), {source}, {target}, site_});
  }

  Operand copied(const Operand& source, const AxisOrder& order) {
    const Operand target =
        schedule_.add_intermediate(dense_layout(source.layout.dtype, source.layout.shape, order));
    copy(source, target);
    return target;
  }

  // Later users find the copy too, so that the forward and backward passes share it.
  Operand dense_in(Id value, const AxisOrder& order) {
    if (!is_dense(place_of(value).layout, order)) settle(value, copied(place_of(value), order));
    return place_of(value);
  }

  // Moves an input to memory that can be written, by a step that no pass looks into.
  void stage(Id input) {
    const Operand home = schedule_.add_intermediate(place_of(input).layout);
    schedule_.plan.steps.push_back({Op(prim::Barrier{}), {place_of(input)}, {home}});
    settle(input, home);
  }

  Operand kernel_operand(const Op& op, Id value) {
    const int rank = graph_.spec(value).shape.size();
    if (const auto order = required_order(op, rank)) return dense_in(value, *order);
    if (is_one_of<prim::Matmul>(op) && !suits_matmul(place_of(value).layout))
      return dense_in(value, row_major_order(rank));
    return place_of(value);
  }

  // The order of the operand with the most elements of its own.
  static AxisOrder order_to_follow(const std::vector<Operand>& operands, int rank) {
    const auto weight = [&](const Operand& operand) {
      return operand.layout.rank() == rank ? distinct_count(operand.layout) : 0;
    };
    const auto largest = std::ranges::max_element(operands, {}, weight);
    return largest != operands.end() && weight(*largest) > 0 ? memory_order(largest->layout)
                                                             : row_major_order(rank);
  }

  AxisOrder result_order(const Op& op, Id result, const std::vector<Operand>& operands) const {
    const int rank = graph_.spec(result).shape.size();
    const std::optional<AxisOrder>& wish = wishes_[result];
    if (const auto required = required_order(op, rank)) return *required;
    if (is_one_of<prim::Gather, prim::ScatterAdd>(op)) return row_major_order(rank);
    if (is_one_of<prim::Matmul>(op)) return wish && wish->back() >= rank - 2 ? *wish : row_major_order(rank);
    return wish ? *wish : order_to_follow(operands, rank);
  }

  void place(const Node& node) {
    if (is_one_of<prim::Transfer, prim::Barrier>(node.op)) {
      // A plan runs on one device, and copies at its ports. A barrier has done its work by now.
      settle(node.first_result, place_of(node.operands[0]));
    } else if (is_rearrangement(node.op)) {
      Operand source = place_of(node.operands[0]);
      if (!as_view(node.op, source.layout)) source = copied(source, row_major_order(source.layout.rank()));
      settle(node.first_result, viewed(source, *as_view(node.op, source.layout)));
    } else if (const auto* update = std::get_if<prim::Update>(&node.op)) {
      place_update(*update, node);
    } else if (is_one_of<prim::Scatter>(node.op)) {
      place_scatter(node);
    } else if (const auto* collective = std::get_if<prim::Collective>(&node.op)) {
      place_collective(*collective, node);
    } else {
      compute(node);
    }
  }

  // Frees the memory of `value` for the node being placed to write to, by moving out the other values there
  // that are still needed. Does nothing, and returns false, if a copy of the whole would be no dearer.
  bool vacate(Id value) {
    const Operand home = place_of(value);
    const auto is_being_sent = [&](const auto& entry) { return entry.second.inputs[0].same_buffer(home); };
    if (std::ranges::any_of(started_, is_being_sent)) return false;
    if (home.place != Place::arena || uses_left_[value] > 1 || !is_dense(home.layout) ||
        home.layout.bytes() != schedule_.intermediate_bytes[home.index])
      return false;
    std::vector<Id> others = tenants_[home.index];
    std::erase_if(others, [&](Id other) {
      return other == value || uses_left_[other] == 0 || !places_[other]->same_buffer(home);
    });
    std::int64_t bytes_to_spare = home.layout.bytes();
    for (const Id other : others) {
      if ((bytes_to_spare -= places_[other]->layout.bytes()) <= 0) return false;
    }
    for (const Id other : others)
      settle(other, copied(*places_[other], memory_order(places_[other]->layout)));
    tenants_[home.index].clear();
    return true;
  }

  void place_update(const prim::Update& update, const Node& node) {
    const Operand x = place_of(node.operands[0]);
    Operand region = vacate(node.operands[0]) ? x : copied(x, result_order(node.op, node.first_result, {x}));
    settle(node.first_result, region);
    for (const prim::Slice& slice : update.slices) region = viewed(region, *as_view(slice, region.layout));
    copy(place_of(node.operands[1]), region);
  }

  void place_scatter(const Node& node) {
    const Operand x =
        dense_in(node.operands[0], row_major_order(graph_.spec(node.first_result).shape.size()));
    const Operand result = vacate(node.operands[0]) ? x : schedule_.add_intermediate(x.layout);
    settle(node.first_result, result);
    schedule_.plan.steps.push_back(
        {node.op, {x, place_of(node.operands[1]), place_of(node.operands[2])}, {result}, site_});
  }

  // Both stages name the same memory, which is in use from the one to the other.
  void place_collective(const prim::Collective& collective, const Node& node) {
    using Stage = prim::Collective::Stage;
    if (collective.stage != Stage::finish) {
      compute(node);
      if (collective.stage == Stage::start) started_.emplace(node.first_result, schedule_.plan.steps.back());
      return;
    }
    Step finish = std::move(started_.extract(node.operands[1]).mapped());
    finish.work = node.op;
    finish.inputs.push_back(finish.outputs[0]);
    settle(node.first_result, finish.outputs[0]);
    schedule_.plan.steps.push_back(std::move(finish));
  }

  void compute(const Node& node) {
    Step step{.work = node.op, .site = node.site};
    for (const Id operand : node.operands) step.inputs.push_back(kernel_operand(node.op, operand));
    for (Id result = node.first_result; result < node.first_result + node.result_count; ++result) {
      const Spec& spec = graph_.spec(result);
      settle(result, schedule_.add_intermediate(
                         dense_layout(spec.dtype, spec.shape, result_order(node.op, result, step.inputs))));
      step.outputs.push_back(*places_[result]);
    }
    const Operand& whole = step.outputs[0];
    const auto copy_into_slice = [&](const Operand& part, int axis, std::int64_t start, std::int64_t stride) {
      copy(part,
           viewed(whole, *as_view(prim::Slice{axis, start, stride, part.layout.shape[axis]}, whole.layout)));
    };
    if (const auto* concat = std::get_if<prim::Concat>(&node.op)) {
      std::int64_t start = 0;
      for (const Operand& part : step.inputs) {
        copy_into_slice(part, concat->axis, start, 1);
        start += part.layout.shape[concat->axis];
      }
    } else if (const auto* unslice = std::get_if<prim::Unslice>(&node.op)) {
      const Operand zero = constant(Number::of(0).to_array(whole.layout.dtype));
      copy(viewed(zero, {broadcast(zero.layout, whole.layout.shape)}), whole);
      copy_into_slice(step.inputs[0], unslice->axis, unslice->start, unslice->step);
    } else {
      schedule_.plan.steps.push_back(std::move(step));
    }
  }

  // An intermediate that already is an output, element for element, is written straight to the caller's
  // memory.
  void bind_outputs() {
    std::vector<std::optional<int>> output_of;
    for (int index = 0; index < std::ssize(graph_.outputs); ++index) {
      Operand operand = place_of(graph_.outputs[index]);
      if (const std::optional<Layout>& view = signature_.outputs[index].view) {
        copy(operand, {Place::output, index, 0, *view});
        schedule_.plan.outputs.push_back({*view, graph_.spec(graph_.outputs[index]).device});
        continue;
      }
      const AxisOrder order = order_of_output(index).value_or(memory_order(operand.layout));
      output_of.resize(schedule_.intermediate_bytes.size());
      const bool fits = operand.place == Place::arena && !output_of[operand.index] &&
                        is_dense(operand.layout, order) &&
                        operand.layout.bytes() == schedule_.intermediate_bytes[operand.index];
      if (!fits) operand = copied(operand, order);
      output_of.resize(schedule_.intermediate_bytes.size());
      output_of[operand.index] = index;
      schedule_.plan.outputs.push_back({operand.layout, graph_.spec(graph_.outputs[index]).device});
    }
    output_of.resize(schedule_.intermediate_bytes.size());
    for (Step& step : schedule_.plan.steps) {
      step.for_each_operand([&](Operand& operand) {
        if (operand.place != Place::arena || !output_of[operand.index]) return;
        operand.place = Place::output;
        operand.index = *output_of[operand.index];
      });
    }
  }

  const OpGraph& graph_;
  const Signature& signature_;
  std::vector<std::optional<AxisOrder>> wishes_;
  std::vector<std::optional<Operand>> places_;
  std::vector<int> uses_left_;
  std::vector<std::vector<Id>> tenants_;  // For each intermediate, the values that have been placed in it.
  std::map<Id, Step> started_;            // The collectives not yet finished, by their results.
  Schedule schedule_;
  Site site_;
};

}  // namespace

Schedule choose_layouts(const OpGraph& graph, const Signature& signature, int carried) {
  return LayoutChooser(graph, signature).run(carried);
}

}  // namespace wengert
