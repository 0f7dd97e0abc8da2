#pragma once

#include <unordered_map>

#include "graph/graph.h"
#include "tensor/level.h"

namespace wengert {

/// The level that writes operations into a graph and computes nothing.
class Trace : public Level {
 public:
  explicit Trace(const char* transform) : Level(transform) {}

  /// A tracer for a new input of the graph.
  Tensor input(const Spec& spec, bool is_weak);
  /// The value that stands for `tensor`, which is imported once if it is not one of this trace's own.
  OpGraph::Id value(const Tensor& tensor);

  Tensors process(const Op& op, std::span<const Tensor> operands) override;
  Tensor value_of(const Tensor& tracer) const override;

  OpGraph graph;
  bool notes_sites = true;  ///< Whether each node gets the operation and the line that applied it.

 protected:
  static OpGraph::Id own_value(const Tensor& tracer);
  /// Makes a tensor from outside a constant.
  virtual OpGraph::Id import(const Tensor& tensor);

 private:
  Tensor tracer(OpGraph::Id value);

  // The tensor is held so that its address is not reused.
  std::unordered_map<const void*, std::pair<Tensor, OpGraph::Id>> imported_;
};

/// Sends every operation on this thread to `trace` until the scope ends, and then ends the trace.
class TracingScope {
 public:
  /// Which tensors from outside the trace may use: only those marked `constant`, or whichever could be used
  /// before.
  enum class Outside : std::uint8_t { hidden, as_before };

  explicit TracingScope(Trace& trace, Outside outside = Outside::hidden);
  ~TracingScope();
  TracingScope(const TracingScope&) = delete;
  TracingScope& operator=(const TracingScope&) = delete;

 private:
  Tracing previous_;
};

}  // namespace wengert
