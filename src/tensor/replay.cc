#include "tensor/replay.h"

#include <algorithm>

#include "wengert/tensor/rearrange.h"

namespace wengert {

// A body's constants are numbers on the host. It captures any other tensor.
Tensors replay(const OpGraph& graph, const Cut& cut, std::span<const Tensor> inputs, Apply apply) {
  return interpret<Tensor>(
      graph, cut, inputs, [](const Array& array, Device /*device*/) { return make_concrete(array); },
      [&](const OpGraph::Node& node, const Tensors& operands) {
        const SiteScope scope(node.site);
        return apply(node.op, operands);
      });
}

Tensors replay_steps(const prim::Control& control, std::span<const Tensor> operands) {
  const OpGraph& body = control.bodies.front();
  if (control.form == Form::checkpoint) return replay(body, operands);
  if (control.form == Form::cond) return replay(control.bodies.graphs()[operands[0] ? 1 : 0], operands);

  Tensors inputs(operands.begin(), operands.end());
  std::vector<Tensors> stacks(body.outputs.size() - control.carried, Tensors(control.length));
  const auto goes_on = [&](std::int64_t step) {
    return control.form == Form::scan ? step < control.length : inputs[0].item<bool>();
  };
  for (std::int64_t step = 0; goes_on(step); ++step) {
    const std::int64_t entry = control.reversed ? control.length - 1 - step : step;
    for (int index = control.carried; control.is_sliced(index); ++index)
      inputs[index] = operands[index][entry];
    const Tensors outputs = replay(body, inputs);
    std::copy_n(outputs.begin(), control.carried, inputs.begin());
    for (std::size_t index = 0; index < stacks.size(); ++index)
      stacks[index][entry] = outputs[control.carried + index];
  }
  Tensors results(inputs.begin(), inputs.begin() + control.carried);
  for (const Tensors& entries : stacks) results.push_back(stack(entries));
  return results;
}

}  // namespace wengert
