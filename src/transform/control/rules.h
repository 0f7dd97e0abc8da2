#pragma once

// The rules for the primitives of graph/control.h and graph/collective.h.

#include "graph/cut.h"
#include "transform/batching_rules.h"
#include "transform/forward_rules.h"
#include "transform/reverse_rules.h"

namespace wengert {

Duals push_forward(const prim::Control& op, const Duals& in);
Duals push_forward(const prim::Barrier& op, const Duals& in);
Duals push_forward(const prim::Attach& op, const Duals& in);
Duals push_forward(const prim::Callback& op, const Duals& in);
Duals push_forward(const prim::Collective& op, const Duals& in);

Tensors cotangents_of(const prim::Control& op, const Backward& back);
Tensors cotangents_of(const prim::Barrier& op, const Backward& back);
Tensors cotangents_of(const prim::Attach& op, const Backward& back);
Tensors cotangents_of(const prim::Callback& op, const Backward& back);
Tensors cotangents_of(const prim::Collective& op, const Backward& back);

std::vector<Batched> batch(const prim::Control& op, std::span<const Batched> in, std::int64_t size);
std::vector<Batched> batch(const prim::Barrier& op, std::span<const Batched> in, std::int64_t size);
std::vector<Batched> batch(const prim::Attach& op, std::span<const Batched> in, std::int64_t size);
std::vector<Batched> batch(const prim::Callback& op, std::span<const Batched> in, std::int64_t size);
std::vector<Batched> batch(const prim::Collective& op, std::span<const Batched> in, std::int64_t size);

/// A Control on its way forward under a tape.
struct Linearized {
  Tensors results;
  Mask is_variable;  ///< For each result.
  std::shared_ptr<const SavedScan> saved;
};

Linearized linearize(const prim::Control& op, const Tensors& operands, const Mask& is_variable);

}  // namespace wengert
