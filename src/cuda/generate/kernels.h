#pragma once

// The generated kernels of every kind of step but products and control flow. Nothing here needs a GPU.

#include "compiler/plan.h"
#include "cuda/launch.h"

namespace wengert::gpu {

/// What a failed check reports, and the address in host memory that it writes that to.
struct CheckReport {
  std::int64_t check = 0;
  void* address = nullptr;
};

class KernelWriter;

/// A `Fault`, of device/indexing.cuh.
std::string write_fault(KernelWriter& writer, const CheckReport& report);

/// `report` is for a step that can fail.
Sequence generate_step(const Step& step, const Operands& operands, const CheckReport& report,
                       const Target& target);

// Each of these appends to `sequence`.

/// For a dense i64 `view`.
void generate_zeros(View view, const Target& target, Sequence& sequence);
void generate(const LoopStep& step, const Target& target, Sequence& sequence);
void generate(const prim::CheckIndex& check, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence);
/// For a Guard.
void generate(const prim::Callback& guard, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence);
void generate(const prim::Gather& gather, const Operands& operands, const Target& target, Sequence& sequence);
void generate(const prim::ScatterAdd& scatter, const Operands& operands, const Target& target,
              Sequence& sequence);
void generate(const prim::Scatter& scatter, const Operands& operands, const Target& target,
              Sequence& sequence);
void generate(const prim::MaxPool& pool, const Operands& operands, const Target& target, Sequence& sequence);
void generate(const prim::WindowGather& gather, const Operands& operands, const Target& target,
              Sequence& sequence);
void generate(const prim::WindowScatter& scatter, const Operands& operands, const Target& target,
              Sequence& sequence);
void generate(const prim::SoftmaxCrossEntropy& loss, const Operands& operands, const Target& target,
              Sequence& sequence);
void generate(const prim::Solve& solve, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence);
void generate(const prim::Cholesky& cholesky, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence);
void generate(const prim::Determinant& determinant, const Operands& operands, const Target& target,
              Sequence& sequence);
void generate(const prim::Cofactors& cofactors, const Operands& operands, const Target& target,
              Sequence& sequence);
void generate(const prim::Eigh& eigh, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence);
void generate(const prim::Svd& svd, const CheckReport& report, const Operands& operands, const Target& target,
              Sequence& sequence);

}  // namespace wengert::gpu
