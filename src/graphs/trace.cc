// Tracing with variable axes. Shapes are plain integers throughout the library, so the function is traced at
// several lengths, and each number that differs gets the formula that explains it (study.cc).
//
// That alone would miss a branch on the length. So the user's code may not read one, unless the axis is
// bounded, and then every length is compared with the graph. The library's own code is known to change its
// ways only at short lengths or at a threshold, which probes from 1 to 2^31 find (ranges.cc). The graph
// refuses what lies beyond.

#include "graphs/study.h"
#include "wengert/nn/modes.h"

namespace wengert::graphs {
namespace {

/// Which modes the layers of a model are in.
struct ModesIn final : detail::Walker {
  explicit ModesIn(detail::TreeRef model) { model.walk(*this); }
  void on_tensor(Tensor& tensor) override { device = std::max(device, tensor.device()); }
  void on_mode(Mode& mode) override { has[mode] = true; }

  ForEachMode<bool> has{};
  Device device = cpu;
};

}  // namespace

Graph Graph::record(detail::TreeRef model, std::span<const Input> inputs, Traced function, Caller caller) {
  const CallScope scope("Graph::trace", caller);
  Structure declared;
  for (const Input& input : inputs) declared.declare(input);
  const ModesIn modes(model);
  const detail::AnyTree evaluated = model.copy();
  nn::detail::set_mode(evaluated, Mode::evaluation);
  const Subject subject{model, inputs, function, modes.device},
      in_evaluation{evaluated, inputs, function, modes.device};

  const bool is_evaluation_only = modes.has.evaluation && !modes.has.training;
  const Mode mode = is_evaluation_only ? Mode::evaluation : Mode::training;
  const Study first(subject, declared.axes, mode);
  std::optional<Study> second;
  if (modes.has.training) second.emplace(in_evaluation, declared.axes, Mode::evaluation);
  Assembly assembly = assemble(subject, *first.recording, second ? &*second->recording : nullptr);
  const std::vector<Range> ranges = find_ranges(first, assembly),
                           others = second ? find_ranges(*second, assembly) : ranges;

  Structure structure;
  for (std::size_t axis = 0; axis < ranges.size(); ++axis)
    structure.declare(VariableAxis{declared.axes[axis].name, {ranges[axis], others[axis]}});
  for (Node& node : assembly.structure.nodes) structure.append(std::move(node));
  structure.outputs = assembly.structure.outputs;
  structure.effects = assembly.structure.effects;
  structure.is_evaluation_only = is_evaluation_only;
  return GraphAccess::make(std::move(structure), assembly.tensors, mode);
}

}  // namespace wengert::graphs
