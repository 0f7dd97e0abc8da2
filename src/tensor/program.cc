#include "tensor/program.h"

#include <functional>

#include "base/working_memory.h"
#include "wengert/base/threads.h"

namespace wengert {

Tensor allocate_tensor(const Layout& layout, Device device) {
  Buffer buffer = backend_of(device).allocate(layout.bytes());
  std::byte* data = buffer.data();
  return make_concrete({std::move(buffer), data, layout}, device);
}

Program::Program(const OpGraph& graph, const Signature& signature, bool whole_program)
    : Program(make_plan(graph, signature, backend_of(device_of(graph))), whole_program) {}

Program::Program(Plan plan, bool whole_program)
    : outputs_(plan.outputs),
      executable_(backend_of(plan.device).load(plan, {thread_count(), whole_program})) {
  if (whole_program) plan_ = std::move(plan);
}

void Program::run_on(const auto& inputs, auto dereference, std::span<Tensor> outputs) const {
  RecycledVector<std::byte*> arguments(inputs.size() + outputs.size());
  auto argument = arguments.begin();
  for (const auto& input : inputs) *argument++ = as_concrete(dereference(input))->array.data;
  for (int index = 0; index < output_count(); ++index) {
    if (!outputs[index].defined()) outputs[index] = allocate_output(index);
    *argument++ = as_concrete(outputs[index])->array.data;
  }
  executable_->run(arguments);
}

void Program::reserve(std::size_t input_count) const {
  const RecycledVector<std::byte*> arguments(input_count + outputs_.size());
  WorkingMemory::reserve(WorkingMemory::Use::plan, working_bytes());
}

void Program::run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
  run_on(inputs, std::identity(), outputs);
}

void Program::run(std::span<Tensor* const> inputs, std::span<Tensor> outputs) const {
  run_on(
      inputs, [](const Tensor* input) -> const Tensor& { return *input; }, outputs);
}

}  // namespace wengert
