// A large message starts as soon as its contents exist, and is waited for where the program asked for it. So
// the gradients of the last layers travel while those of the first are computed.

#include <algorithm>
#include <set>

#include "compiler/options.h"
#include "compiler/passes.h"
#include "graph/cut.h"
#include "graph/view.h"

namespace wengert {
namespace {

using Stage = prim::Collective::Stage;

// What goes into packing a message, and so moves with it.
bool is_packing(const Op& op) {
  return is_rearrangement(op) ||
         is_one_of<prim::Pointwise, prim::Cast, prim::Reduce, prim::Concat, prim::Unslice>(op);
}

class EarlyStarts {
 public:
  explicit EarlyStarts(const OpGraph& graph)
      : graph_(graph), made_after_(graph.value_count(), -1), is_placed_(graph.nodes().size()) {}

  OpGraph run() && {
    find_starts();
    renamed_.assign(graph_.value_count(), -1);
    for (const OpGraph::Id input : graph_.inputs()) renamed_[input] = out_.add_input(graph_.spec(input));
    auto next = starts_.begin();
    for (int index = 0; index < std::ssize(graph_.nodes()); ++index) {
      for (; next != starts_.end() && next->after < index; ++next) start(next->node);
      place(index);
    }
    out_.outputs = rename(graph_.outputs);
    return std::move(out_);
  }

 private:
  struct Start {
    int node;
    int after;  ///< The last node that it must follow.
  };

  void find_starts() {
    // NCCL needs one order for all messages on all ranks, whose graphs may differ.
    const bool may_pass_small_messages = device_of(graph_) == cpu;
    // Nothing may throw while a message is using the plan's memory.
    int barrier = -1;
    for (int index = 0; index < std::ssize(graph_.nodes()); ++index) {
      const OpGraph::Node& node = graph_.nodes()[index];
      int needs = -1;
      for (const OpGraph::Id operand : node.operands) needs = std::max(needs, made_after_[operand]);
      std::fill_n(made_after_.begin() + node.first_result, node.result_count,
                  is_packing(node.op) ? needs : index);
      const auto* collective = std::get_if<prim::Collective>(&node.op);
      if (collective != nullptr && collective->message(graph_.spec(node.operands[0])).is_large()) {
        barrier = std::max(barrier, needs);
        starts_.push_back({index, barrier});
      } else if (collective != nullptr ? !may_pass_small_messages : can_fail(node.op)) {
        barrier = index;
      }
    }
  }

  Cut::Ids rename(Cut::Ids values) {
    for (OpGraph::Id& value : values) {
      if (renamed_[value] < 0)
        renamed_[value] = out_.add_constant(*graph_.constant(value), graph_.spec(value).device);
      value = renamed_[value];
    }
    return values;
  }

  /// A collective that has been started has its result on the way already.
  void place(int index) {
    if (is_placed_[index]) return;
    is_placed_[index] = true;
    const OpGraph::Node& node = graph_.nodes()[index];
    Op op = node.op;
    Cut::Ids operands = rename(node.operands);
    if (renamed_[node.first_result] >= 0) {
      std::get<prim::Collective>(op).stage = Stage::finish;
      operands.push_back(renamed_[node.first_result]);
    }
    std::ranges::copy(add_node(out_, op, std::move(operands), node.site),
                      renamed_.begin() + node.first_result);
  }

  void start(int index) {
    const OpGraph::Node& node = graph_.nodes()[index];
    for (const int packer : unplaced_ancestors(node)) place(packer);
    prim::Collective first_half = std::get<prim::Collective>(node.op);
    first_half.stage = Stage::start;
    renamed_[node.first_result] = out_.add(first_half, rename(node.operands), node.site);
  }

  std::set<int> unplaced_ancestors(const OpGraph::Node& node) const {
    std::set<int> found;
    for (Cut::Ids values = node.operands; !values.empty();) {
      const OpGraph::Node* producer = graph_.producer(values.back());
      values.pop_back();
      if (producer == nullptr) continue;
      const int index = static_cast<int>(producer - graph_.nodes().data());
      if (!is_placed_[index] && found.insert(index).second)
        values.insert(values.end(), producer->operands.begin(), producer->operands.end());
    }
    return found;
  }

  const OpGraph& graph_;
  std::vector<int> made_after_;  // For each value, the last node that it needs, but for packing.
  std::vector<Start> starts_;
  std::vector<bool> is_placed_;
  Cut::Ids renamed_;
  OpGraph out_;
};

}  // namespace

OpGraph overlap_collectives(OpGraph graph) {
  const auto is_collective = [](const OpGraph::Node& node) { return is_one_of<prim::Collective>(node.op); };
  if (!compiler_options().overlap || graph.nodes().size() < 2 ||
      std::ranges::none_of(graph.nodes(), is_collective))
    return graph;
  return EarlyStarts(graph).run();
}

}  // namespace wengert
