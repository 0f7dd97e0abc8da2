#pragma once

// Tracing a body into a graph, and replaying a graph. Every rule for control flow is made of these two.

#include "base/lists.h"
#include "tensor/replay.h"
#include "tensor/trace.h"

namespace wengert {

/// Applies `op` with these bodies in place of its own.
Tensors apply_control(prim::Control op, std::vector<OpGraph> bodies, const Tensors& operands);

/// The same for a scan, whose loop is left with only the work that changes from step to step.
Tensors apply_scan(const prim::Control& op, const OpGraph& body, const Tensors& operands);

/// A trace that makes each tensor from outside one more input, which is how a body comes to capture.
class Closure final : public Trace {
 public:
  explicit Closure(Form form) : Trace(name(form)), form_(form) {}

  /// A tracer for a new input, which stands for `operand` or, if `is_sliced`, for one entry of it.
  Tensor bind(const Tensor& operand, bool is_sliced);
  Cut::Ids values(std::span<const Tensor> tensors);
  /// A checkpoint runs once, so it can compute a value on demand, and C++ can branch on that.
  Tensor value_of(const Tensor& tracer) const override;

  Cut::Ids inputs;
  Tensors operands;  ///< What each input stands for.

 private:
  OpGraph::Id import(const Tensor& tensor) override;

  Form form_;
  mutable Tensors computed_;  ///< By value, as far as `value_of` has come.
};

/// Traces the bodies of a Control, which take every operation on this thread until `end` or `apply`.
class BodyTrace {
 public:
  /// `op` gives the form and the counts. Its bodies are not used.
  BodyTrace(const prim::Control& op, std::span<const Tensor> operands);

  /// Makes what was traced since the last one a body.
  void add_body(Tensors results);
  /// Applies the Control to the operands and to all that its bodies captured.
  Tensors apply();
  void end() { scope_.reset(); }

  const std::shared_ptr<Closure> closure;
  Tensors inputs;                ///< A stand-in for each operand.
  std::vector<Tensors> outputs;  ///< For each body.

 private:
  prim::Control op_;
  std::optional<TracingScope> scope_;
  std::vector<Cut::Ids> checks_;
  std::size_t next_node_ = 0;
};

/// Undoes `pick`: `picked` where `mask` is marked, and tensors that hold nothing elsewhere.
Tensors placed(const Tensors& picked, const Mask& mask);

}  // namespace wengert
