#pragma once

#include "compiler/compiler.h"
#include "tensor/data.h"

namespace wengert {

inline Backend& backend_of(Device device) { return device == cpu ? cpu_backend() : cuda_backend(); }

/// Uninitialised memory for a dense `layout`.
Tensor allocate_tensor(const Layout& layout, Device device);

/// A graph, planned and loaded on its device, that runs on concrete tensors.
class Program {
 public:
  Program(const OpGraph& graph, const Signature& signature, bool whole_program);
  Program(Plan plan, bool whole_program);

  int output_count() const { return static_cast<int>(outputs_.size()); }
  const Plan::Port& output(int index) const { return outputs_[index]; }
  std::int64_t working_bytes() const { return executable_->working_bytes(); }
  Tensor allocate_output(int index) const {
    return allocate_tensor(outputs_[index].layout, outputs_[index].device);
  }

  /// The inputs have the signature's layouts. An output that is empty is allocated; any other is written to.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const;
  void run(std::span<Tensor* const> inputs, std::span<Tensor> outputs) const;

  /// Readies this thread's memory for a run, but for that of the outputs.
  void reserve(std::size_t input_count) const;

  /// Kept only for a whole program.
  const std::optional<Plan>& plan() const { return plan_; }

 private:
  void run_on(const auto& inputs, auto dereference, std::span<Tensor> outputs) const;

  std::vector<Plan::Port> outputs_;
  std::unique_ptr<Executable> executable_;
  std::optional<Plan> plan_;
};

}  // namespace wengert
