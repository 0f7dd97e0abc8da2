#include "graphs/record.h"

#include <cstring>

#include "base/lists.h"
#include "graph/cut.h"
#include "graphs/definitions.h"
#include "graphs/fit.h"
#include "tensor/level.h"
#include "transform/custom/operation_run.h"
#include "wengert/transform/compile.h"

namespace wengert::graphs {
namespace {

/// One graph of each probe.
using Versions = std::vector<const OpGraph*>;

template <class List, class Pick>
auto each(const List& list, Pick pick) {
  std::vector<std::decay_t<decltype(pick(list.front()))>> picked;
  picked.reserve(list.size());
  for (const auto& entry : list) picked.push_back(pick(entry));
  return picked;
}

template <class T>
bool all_equal(const std::vector<T>& list) {
  return std::ranges::adjacent_find(list, std::not_equal_to()) == list.end();
}

Node node_of(Stored stored, const Site& site) {
  auto definition = library_definition(stored.operation);
  return {.operation = std::move(stored.operation),
          .definition = std::move(definition),
          .attributes = std::move(stored.attributes),
          .site = site,
          .is_traced = true};
}

// For code that has no stored form. A Callback is made for the shapes that it was given.
std::shared_ptr<const Definition> as_it_is(const Op& op, std::string obstacle, std::vector<Spec> traced) {
  const auto apply = [op, traced = std::move(traced)](Call& call) {
    call.attributes();
    if (is_one_of<prim::Callback>(op) && specs_of(call.operands()) != traced)
      fail(ErrorKind::trace, "this code runs only on the shapes that it was traced with.");
    return apply_all(op, call.operands());
  };
  return std::make_shared<const Definition>(Definition{.apply = apply, .obstacle = std::move(obstacle)});
}

class Recorder {
 public:
  Recorder(std::span<const Probe> probes, Device home, Recording& recording)
      : fitter(each(probes, [](const Probe& probe) { return probe.lengths; })),
        probes_(probes),
        home_(home),
        recording_(recording) {}

  /// For the outermost graph, also fills in the rest of the recording.
  Body record(const Versions& graphs, bool is_outermost) {
    const OpGraph& graph = *graphs[0];
    Block block{
        graphs, is_outermost, {static_cast<int>(graph.inputs().size())}, Refs(graph.value_count(), {-1})};
    for (int index = 0; index < block.body.input_count; ++index) {
      block.refs[graph.inputs()[index]] = {index};
      meet(graphs, graph.inputs()[index]);
    }
    std::map<OpGraph::Id, std::string> names;
    const std::size_t result_count = is_outermost ? probes_[0].result_names.size() : graph.outputs.size();
    for (std::size_t index = 0; is_outermost && index < probes_[0].names.size(); ++index)
      names[graph.outputs[result_count + index]] = probes_[0].names[index];

    const Mask needed = needed_by(graph, whole(graph));
    for (std::size_t index = 0; index < graph.nodes().size(); ++index) {
      const OpGraph::Node& source = graph.nodes()[index];
      const OpGraph::Id first = source.first_result, last = first + source.result_count;
      if (count_marked(needed, first, last) == 0) continue;
      const SiteScope scope(source.site);
      const auto name = names.find(first);
      const Refs operands = refs_of(block, source.operands);
      Node node = name == names.end() ? operation(graphs, index) : node_of({identity_operation}, source.site);
      if (name != names.end()) node.name = name->second;
      node.operands = operands;
      const int position = add(block, std::move(node), source.result_count);
      for (OpGraph::Id value = first; value < last; ++value) {
        block.refs[value] = {position, value - first};
        meet(graphs, value);
      }
    }
    block.body.outputs = refs_of(block, part_of(graph.outputs, 0, result_count));
    if (is_outermost) add_effects(block, result_count + names.size());
    return std::move(block.body);
  }

  Fitter fitter;

 private:
  struct Block {
    const Versions& graphs;
    bool is_outermost;
    Body body;
    Refs refs;  ///< By value.
  };

  int add(Block& block, Node node, int result_count) {
    if (block.is_outermost) recording_.result_counts.push_back(result_count);
    block.body.nodes.push_back(std::move(node));
    return block.body.input_count + static_cast<int>(block.body.nodes.size()) - 1;
  }

  // A constant is added when it is first used, by when the lengths that it may count have been met.
  Refs refs_of(Block& block, const Cut::Ids& values) {
    return each(values, [&](OpGraph::Id value) {
      if (block.refs[value].node < 0) block.refs[value] = {add(block, constant(block, value), 1)};
      return block.refs[value];
    });
  }

  void add_effects(Block& block, std::size_t first_state) {
    const OpGraph& graph = *block.graphs[0];
    Cut::Ids used = part_of(graph.outputs, 0, block.body.outputs.size());
    for (int slot = 0; first_state + slot < graph.outputs.size(); ++slot) {
      const OpGraph::Id next = graph.outputs[first_state + slot];
      if (next == graph.inputs()[slot]) continue;
      Node node = node_of({assign_operation}, CallScope::current());
      node.operands = refs_of(block, {graph.inputs()[slot], next});
      recording_.effects.push_back({add(block, std::move(node), 1)});
      used.push_back(next);
    }
    const Mask is_used = needed_by(graph, {graph.inputs(), used});
    for (const OpGraph::Id check : checks_in(graph)) {
      if (count_marked(is_used, check, check + graph.producer(check)->result_count) == 0)
        recording_.effects.push_back(block.refs[check]);
    }
  }

  void meet(const Versions& graphs, OpGraph::Id value) {
    if (graphs.size() == 1) return;
    std::vector<Samples> shape;
    for (int axis = 0; axis < graphs[0]->spec(value).shape.size(); ++axis) {
      Samples samples = each(graphs, [&](const OpGraph* graph) { return graph->spec(value).shape[axis]; });
      if (!all_equal(samples)) shape.push_back(std::move(samples));
    }
    if (shape != last_met_) fitter.meet(last_met_ = std::move(shape));
  }

  [[noreturn]] void reject(std::string_view what) const {
    fail(ErrorKind::trace,
         "{} changes with the variable axes in a way that a graph cannot follow.\n"
         "  Compute it from wg::axis_length with tensor operations, narrow the axis, or fix its length.",
         what);
  }

  Attribute merged(const std::vector<Attribute>& versions, const std::string& key) {
    if (all_equal(versions)) return versions[0];
    std::optional<std::string> formula;
    if (const auto* first = std::get_if<Attribute::List>(&versions[0].value)) {
      Attribute::List list;
      for (std::size_t index = 0; index < first->size(); ++index) {
        const auto entry = [&](const Attribute& version) {
          const auto& entries = std::get<Attribute::List>(version.value);
          if (entries.size() != first->size()) reject(fmt::format("its \"{}\"", key));
          return entries[index];
        };
        list.push_back(merged(each(versions, entry), key));
      }
      return list;
    }
    if (std::holds_alternative<std::int64_t>(versions[0].value))
      formula = fitter.integer(
          each(versions, [](const Attribute& version) { return std::get<std::int64_t>(version.value); }));
    if (!formula) reject(fmt::format("its \"{}\"", key));
    return *formula;
  }

  Node constant(const Block& block, OpGraph::Id value) {
    const Array& array = *block.graphs[0]->constant(value);
    const auto arrays = each(block.graphs, [&](const OpGraph* graph) { return graph->constant(value); });
    const auto is_same = [&](const Array* other) {
      return other->layout == array.layout &&
             (other->data == array.data || array.layout.bytes() == 0 ||
              std::memcmp(other->data, array.data, array.layout.bytes()) == 0);
    };
    if (array.layout.rank() == 0) {
      if (const auto formula = varying_number(arrays))
        return node_of({number_operation, {{"value", *formula}, {"dtype", array.layout.dtype}}},
                       CallScope::current());
    }
    if (!std::ranges::all_of(arrays, is_same)) reject("a constant");
    if (array.layout.rank() == 0 || !block.is_outermost)
      return node_of(stored_form(array), CallScope::current());
    recording_.constants.push_back(make_concrete(array));
    return {.kind = NodeKind::constant, .slot = static_cast<int>(recording_.constants.size()) - 1};
  }

  std::optional<std::string> varying_number(const std::vector<const Array*>& arrays) {
    Samples integers;
    std::vector<double> reals;
    bool is_exact = true;
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      const Number number = probes_[index].exact(*arrays[index]);
      if (number.inexact.imag() != 0 || std::isnan(number.inexact.real())) return std::nullopt;
      integers.push_back(number.integer);
      reals.push_back(number.inexact.real());
      is_exact = is_exact && number.is_exact;
    }
    if (all_equal(integers) && all_equal(reals)) return std::nullopt;
    std::optional<std::string> formula = is_exact ? fitter.integer(integers) : fitter.real(reals);
    if (!formula) reject("a number");
    return formula;
  }

  Node operation(const Versions& graphs, std::size_t index) {
    const OpGraph::Node& source = graphs[0]->nodes()[index];
    const auto forms =
        each(graphs, [&](const OpGraph* graph) { return stored_form(graph->nodes()[index].op, home_); });
    Stored stored = forms[0];
    for (auto& entry : stored.attributes)
      entry.second = merged(each(forms, [&](const Stored& form) { return form.attributes.at(entry.first); }),
                            entry.first);
    if (is_one_of<prim::Callback>(source.op)) return callback(*graphs[0], source);
    if (is_one_of<prim::Collective>(source.op)) {
      fail(ErrorKind::trace,
           "a graph cannot exchange values between ranks, as batch norm does in training.\n"
           "  Train the model itself, and trace it after wg::nn::eval(model).");
    }

    Node node = node_of(std::move(stored), source.site);
    if (const auto* attach = std::get_if<prim::Attach>(&source.op)) {
      node.attributes.emplace("forward", static_cast<bool>(attach->rules->forward));
      node.attributes.emplace("reverse", static_cast<bool>(attach->rules->reverse));
      if (const std::string& obstacle = probes_[0].rules.of(*attach).obstacle; !obstacle.empty()) {
        node.definition = as_it_is(source.op, obstacle, {});
        recording_.has_hooks = true;
      }
    }
    for (std::size_t body = 0; body < probes_[0].rules.inside(source.op).size(); ++body) {
      Versions inner;
      for (std::size_t probe = 0; probe < graphs.size(); ++probe)
        inner.push_back(&probes_[probe].rules.inside(graphs[probe]->nodes()[index].op)[body]);
      node.bodies.push_back(std::make_shared<const Body>(record(inner, false)));
    }
    return node;
  }

  Node callback(const OpGraph& graph, const OpGraph::Node& source) {
    Node node{.operation = "callback", .site = source.site, .is_traced = true};
    if (const auto* run = std::get<prim::Callback>(source.op).code->run.target<OperationRun>()) {
      node.operation = run->operation.name();
      node.definition = definition_of(run->operation);
    } else {
      node.definition = as_it_is(source.op, "runs C++ code",
                                 each(source.operands, [&](OpGraph::Id value) { return graph.spec(value); }));
    }
    return node;
  }

  std::span<const Probe> probes_;
  Device home_;
  Recording& recording_;
  std::vector<Samples> last_met_;
};

}  // namespace

Recording::Recording(std::span<const Probe> probes, Device home) : result_names(probes[0].result_names) {
  Recorder recorder(probes, home, *this);
  body = recorder.record(each(probes, [](const Probe& probe) { return &probe.graph; }), true);
  needs_more_probes = recorder.fitter.needs_more_probes();
}

}  // namespace wengert::graphs
