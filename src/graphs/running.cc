// Calling a Graph, and looking at its values and gradients.

#include "base/lists.h"
#include "base/transport.h"
#include "graph/cut.h"
#include "graphs/structure.h"
#include "tensor/operands.h"
#include "wengert/transform/grad.h"

namespace wengert::graphs {
namespace {

/// A graph about to run on some inputs, of which those that hold nothing were not given.
class Run {
 public:
  Run(const Structure& structure, std::span<const State<Tensor>> tensors, Mode mode, const Tensors& inputs)
      : structure_(structure),
        tensors_(tensors),
        mode_(mode),
        inputs_(inputs),
        lengths_(structure.axes.size(), -1) {
    if (inputs.size() != structure.inputs.size())
      fail(ErrorKind::value, "the graph takes {} inputs, but {} were given.", structure.inputs.size(),
           inputs.size());
    if (mode == Mode::training && structure.is_evaluation_only) {
      fail(ErrorKind::value,
           "the graph was traced from a model in evaluation, so it has no training mode.\n"
           "  Trace the model in training to get both, "
           "or leave the graph in evaluation, where its parameters can still be trained.");
    }
    for (const State<Tensor>& tensor : tensors) device_ = std::max(device_, tensor->device());
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      if (inputs[slot].defined()) bind(structure.inputs[slot], inputs[slot]);
    }
  }

  std::shared_ptr<const Lowered> lower(const Request& request) const {
    Key key;
    key.add(std::vector<std::int64_t>{mode_ == Mode::training, device_ == cpu, request.with_effects,
                                      std::ssize(request.wanted), rank_count()});
    key.add(lengths_);
    for (const Ref ref : joined(request.wanted, request.varied))
      key.add(std::int64_t{ref.node} << 32 | ref.result);
    return structure_.cache.find_or_make(key, [&] {
      Lengths lengths;
      for (std::size_t axis = 0; axis < lengths_.size(); ++axis) {
        if (lengths_[axis] >= 0) lengths[structure_.axes[axis].name] = lengths_[axis];
      }
      Refs roots = joined(request.wanted, request.varied);
      for (const int position : values_in(needed_nodes(structure_, roots, mode_)))
        require_given(structure_.nodes[position]);
      const bool trains = mode_ == Mode::training && (request.with_effects || !request.varied.empty());
      if (trains && rank_count() > 1) refuse_traced_state();
      return Lowered(structure_, request, {lengths, mode_, device_});
    });
  }

  Tensors sources(const Lowered& lowered) const {
    Tensors tensors;
    tensors.reserve(lowered.arguments.size());
    for (std::size_t index = 0; index < lowered.sources.size(); ++index) {
      const Node& node = structure_.nodes[lowered.sources[index]];
      require_given(node);
      const Spec& spec = lowered.graph.spec(lowered.arguments[index]);
      Tensor tensor = node.has_tensor() ? *tensors_[node.slot] : inputs_[node.slot];
      if (tensor.is_weak()) tensor = convert(tensor, spec.dtype, spec.device);
      if (tensor.spec() != spec) {
        fail(tensor.device() != spec.device ? ErrorKind::device : ErrorKind::shape,
             "\"{}\" is {}, but the graph needs {}.\n"
             "  Move all of a graph and its inputs to one device, and change a shape or a type with set.",
             node.name, tensor.spec(), spec);
      }
      tensors.push_back(Access::unfrozen(std::move(tensor)));
    }
    return tensors;
  }

 private:
  void require_given(const Node& node) const {
    if (node.kind == NodeKind::input && !inputs_[node.slot].defined())
      fail(ErrorKind::value, "the input \"{}\" is needed, but was not given.", node.name);
  }

  // Tracing took batch norm and dropout apart, in the form that they had in the one process that traced them.
  void refuse_traced_state() const {
    for (const int position : values_in(needed_nodes(structure_, structure_.effects.training, mode_))) {
      const Node& node = structure_.nodes[position];
      if (!node.is_traced || node.operation != assign_operation) continue;
      fail(ErrorKind::value,
           "the traced graph cannot share its state \"{}\" with the other ranks.\n"
           "  Train the model itself. Or call the graph in the scope of a wg::distributed::Alone, to run it "
           "just as it was traced.",
           structure_.name_of(node.operands[0]));
    }
  }

  void bind(int position, const Tensor& input) {
    const Node& node = structure_.nodes[position];
    const Spec &declared = node.results[0], &given = input.spec();
    const auto reject = [&](ErrorKind kind) {
      fail(kind, "the input \"{}\" must be {}, not {}.", node.name, structure_.shape_of({position}), given);
    };
    if (given.dtype != declared.dtype && !input.is_weak()) reject(ErrorKind::type);
    if (given.shape.size() != declared.shape.size()) reject(ErrorKind::shape);
    device_ = std::max(device_, given.device);
    const auto& shape = std::get<Attribute::List>(node.attributes.find("shape")->second.value);
    for (int axis = 0; axis < given.shape.size(); ++axis) {
      if (const auto* name = std::get_if<std::string>(&shape[axis].value)) {
        bind_axis(structure_.axis_named(*name), given.shape[axis], node.name);
      } else if (given.shape[axis] != declared.shape[axis]) {
        reject(ErrorKind::shape);
      }
    }
  }

  void bind_axis(int axis, std::int64_t length, const std::string& input) {
    const auto& [name, ranges] = structure_.axes[axis];
    if (lengths_[axis] >= 0 && lengths_[axis] != length) {
      fail(ErrorKind::shape, R"(the axis "{}" has length {} in "{}", but {} before that.)", name, length,
           input, lengths_[axis]);
    }
    if (const Range range = ranges[mode_]; !range.contains(length)) {
      const bool is_short = length < range.least;
      fail(ErrorKind::shape,
           "the axis \"{}\" has length {} in \"{}\", but in {} the graph holds only for {} {}.\n"
           "  That bound was declared, or is where the traced function fails or computes something else.",
           name, length, input, word_for(mode_), is_short ? "at least" : "at most",
           is_short ? range.least : range.most);
    }
    lengths_[axis] = length;
  }

  const Structure& structure_;
  std::span<const State<Tensor>> tensors_;
  Mode mode_;
  const Tensors& inputs_;
  std::vector<std::int64_t> lengths_;  ///< Negative for an axis that no given input has.
  Device device_ = cpu;
};

Request whole_call(const Structure& structure) {
  if (structure.outputs.empty())
    fail(ErrorKind::value, "the graph has no outputs.\n  Choose them with set_outputs.");
  return {structure.outputs, {}, true};
}

NamedTensors by_name(const Graph::Names& names, const Tensors& tensors) {
  NamedTensors named;
  for (std::size_t index = 0; index < names.size(); ++index) named[names[index]] = tensors[index];
  return named;
}

}  // namespace

Tensors Graph::in_order(const NamedTensors& inputs) const {
  const Structure& structure = GraphAccess::structure(*this);
  Tensors tensors(structure.inputs.size());
  for (const auto& [name, tensor] : inputs) {
    const Node& node = structure.nodes[structure.position_of(name)];
    if (node.kind != NodeKind::input) fail(ErrorKind::value, "the node \"{}\" is not an input.", name);
    tensors[node.slot] = tensor;
  }
  return tensors;
}

void Graph::require_one_output() const {
  const std::size_t count = GraphAccess::structure(*this).outputs.size();
  if (count > 1)
    fail(ErrorKind::value,
         "the graph has {} outputs.\n  Get them all with run, or choose one with set_outputs.", count);
}

Tensors Graph::run(const Tensors& inputs, Caller caller) {
  const CallScope scope("Graph", caller);
  const Structure& structure = GraphAccess::structure(*this);
  const Run run(structure, tensors_, mode_, inputs);
  const auto lowered = run.lower(whole_call(structure));
  Tensors results = lowered->run_fused(run.sources(*lowered));
  auto next = results.begin() + std::ssize(structure.outputs);
  for (const int slot : lowered->assigned) *tensors_[slot] = *next++;
  results.resize(structure.outputs.size());
  return results;
}

Tensors Graph::run(const Tensors& inputs, Caller caller) const {
  const CallScope scope("Graph", caller);
  const Structure& structure = GraphAccess::structure(*this);
  const Run run(structure, tensors_, mode_, inputs);
  const auto lowered = run.lower(whole_call(structure));
  if (!lowered->assigned.empty()) {
    fail(ErrorKind::value,
         "in {} the graph advances its state \"{}\", but it was called as const.\n"
         "  To evaluate, call wg::nn::eval(graph) first. To train, take the graph by non-const reference.",
         word_for(mode_), structure.nodes[structure.holders[lowered->assigned[0]]].name);
  }
  return lowered->run_fused(run.sources(*lowered));
}

Tensor Graph::value(const std::string& name, const NamedTensors& inputs, Caller caller) const {
  const CallScope scope("value", caller);
  const Structure& structure = GraphAccess::structure(*this);
  const Node& node = structure.nodes[structure.find(name).node];
  return node.has_tensor() ? Access::unfrozen(*tensors_[node.slot]) : values({name}, inputs).at(name);
}

NamedTensors Graph::values(const Names& names, const NamedTensors& inputs, Caller caller) const {
  const CallScope scope("values", caller);
  const Structure& structure = GraphAccess::structure(*this);
  const Tensors given = in_order(inputs);
  const Run run(structure, tensors_, mode_, given);
  const auto lowered = run.lower({structure.find(names)});
  return by_name(names, lowered->run(run.sources(*lowered)));
}

NamedTensors Graph::gradients(const std::string& loss, const Names& names, const NamedTensors& inputs,
                              Caller caller) const {
  const CallScope scope("gradients", caller);
  const Structure& structure = GraphAccess::structure(*this);
  const Request request{{structure.find(loss)}, structure.find(names)};
  for (const Ref ref : request.varied) {
    if (!is_inexact(structure.spec_of(ref).dtype))
      fail(ErrorKind::type, "\"{}\" is {}, so it has no gradient.", structure.name_of(ref),
           structure.shape_of(ref));
  }
  const Tensors given = in_order(inputs);
  const Run run(structure, tensors_, mode_, given);
  const auto lowered = run.lower(request);
  const Tensors sources = run.sources(*lowered);
  Tensors variations;
  // Unlike +0, this changes no number that it is added to.
  for (const OpGraph::Id value : part_of(lowered->arguments, sources.size()))
    variations.push_back(repeated(-0.0, lowered->graph.spec(value)));
  const auto varied_loss = [&](const Tensors& at) { return lowered->run(joined(sources, at))[0]; };
  return by_name(names, grad(varied_loss)(variations));
}

}  // namespace wengert::graphs
