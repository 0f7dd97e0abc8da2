#pragma once

// From nodes to the engine's graph, at given lengths. Running that applies its primitives as any function
// would, so every transform and the compiler see no difference.

#include "base/shared_cache.h"
#include "graphs/call.h"
#include "wengert/transform/compile.h"

namespace wengert::graphs {

struct Structure;

struct Request {
  Refs wanted;
  /// Each gets one more input that is added to it, for a gradient to be taken in.
  Refs varied = {};
  bool with_effects = false;
};

class Lowered {
 public:
  Lowered(const Structure& structure, const Request& request, const Setting& setting);

  /// Takes a tensor for each of the `sources` and then of the varied. Gives the wanted, then the `assigned`.
  Tensors run(Tensors inputs) const;
  /// The same, but outside any transform as one plan. Eager operations such as softmax are fused, and a graph
  /// has only their primitives, so it would otherwise be slower than its function.
  Tensors run_fused(const Tensors& inputs) const;

  OpGraph graph;
  std::vector<int> sources;            ///< The nodes that are not operations and are needed.
  std::vector<OpGraph::Id> arguments;  ///< What the tensors given to `run` stand for.
  std::vector<int> assigned;           ///< The slots of the state that changes.

 private:
  /// Is no part of a plan's key, since each Lowered has its own plans.
  struct Handle {
    const Lowered* lowered;
    void wg_walk(detail::Walker& /*walker*/) {}
  };
  struct Run {
    Tensors operator()(const Handle& handle, const Tensors& inputs) const {
      return handle.lowered->run(inputs);
    }
  };

  void prepare_to_run();

  Compiled<Run> compiled_{Run()};
  bool is_on_host_ = true;

  std::vector<std::pair<OpGraph::Id, Tensor>> constants_;
  std::vector<std::int64_t> last_uses_;  ///< For each value, counting all nodes' operands in order.
};

/// A copy starts empty.
class LoweredCache {
 public:
  LoweredCache() = default;
  LoweredCache(const LoweredCache& /*other*/) {}
  LoweredCache& operator=(const LoweredCache&) = delete;

  std::shared_ptr<const Lowered> find_or_make(const Key& key, FunctionRef<Lowered()> make) const;
  void clear() { entries_.clear(); }

 private:
  mutable SharedCache<std::shared_ptr<const Lowered>, 256>
      entries_;  // As many as a compiled function has plans.
};

/// The results of an input or an operation at the typical lengths, or at the others.
std::vector<Spec> infer_results(const Structure& structure, const Node& node, bool at_others);

OpGraph lower_body(const Body& body, std::span<const Spec> inputs, const Setting& setting);

/// Marks the nodes that `roots` need, in `mode` or in either.
std::vector<bool> needed_nodes(const Structure& structure, const Refs& roots, std::optional<Mode> mode);

}  // namespace wengert::graphs
