#pragma once

// The compiler's passes, in the order that they run.

#include <algorithm>

#include "compiler/compiler.h"

namespace wengert {

/// Replaces each checkpoint by its body, and drops custom rules. Where `backend` has no kernel for them,
/// unrolls each scan, and makes each cond both of its branches and a selection.
OpGraph inline_control(const OpGraph& graph, const Backend& backend);

/// Takes from each loop and branch the results that nothing uses, and the work and operands that only they
/// need.
OpGraph prune_control(const OpGraph& graph);

/// Shares common subexpressions, removes what has no effect, keeps broadcasts out of arithmetic, and
/// decomposes the composites that `backend` has no kernel for. No value changes but by rounding, and no empty
/// operand is left.
OpGraph simplify(const OpGraph& graph, const Backend& backend);

/// Splits each large Collective into its start, as early as can be, and its finish.
OpGraph overlap_collectives(OpGraph graph);

/// Steps whose operands are places in buffers, before the arena is laid out: an arena operand's offset is
/// still counted from the start of its own intermediate.
struct Schedule {
  Plan plan;
  std::vector<std::int64_t> intermediate_bytes;

  /// The size of the intermediate or dense port that `operand` is in.
  std::int64_t bytes_of(const Operand& operand) const {
    if (operand.place == Operand::Place::arena) return intermediate_bytes[operand.index];
    return (operand.place == Operand::Place::input ? plan.inputs : plan.outputs)[operand.index]
        .layout.bytes();
  }

  /// A new dense intermediate.
  Operand add_intermediate(const Layout& layout) {
    intermediate_bytes.push_back(layout.bytes());
    return {Operand::Place::arena, static_cast<int>(intermediate_bytes.size()) - 1, 0, layout};
  }
};

/// Whether any of `operands` lies in one of a set of `Operand::buffer()`s.
bool any_in(const std::vector<Operand>& operands, const auto& buffers) {
  return std::ranges::any_of(operands,
                             [&](const Operand& operand) { return buffers.contains(operand.buffer()); });
}

/// Gives each value a layout. Rearrangements become strides, and copies are added where a kernel needs them.
/// Every step is a primitive; a copy is a Cast.
///
/// If a loop passes the first `carried` outputs back as inputs, `keep_carries_in_place` must follow `fuse`.
Schedule choose_layouts(const OpGraph& graph, const Signature& signature, int carried = 0);

/// Turns the elementwise steps and reductions into Loops, as few as can be.
void fuse(Schedule& schedule);

/// Gives the real and imaginary parts of what only loops use an intermediate each, so that no loop shuffles
/// them.
void deinterleave(Schedule& schedule);

/// Takes each Gather of whole rows into the loop that alone reads them.
void fuse_lookups(Schedule& schedule);

/// All of the passes so far.
Schedule make_schedule(const OpGraph& graph, const Signature& signature, const Backend& backend,
                       int carried = 0);

/// What tiling needs to know of a device.
struct Machine {
  int threads;
  std::int64_t cache_bytes;
  int vector_bytes;
};

/// Gathers runs of steps that treat rows independently into Tiled steps, where that saves time.
void tile(Schedule& schedule, const Machine& machine);

/// Lets outputs be written over the inputs that they replace where that is safe, and defers the others to the
/// end.
void commit_state(Schedule& schedule);

/// Lays the intermediates out in one arena, reusing the memory of those that are dead.
Plan assign_memory(Schedule schedule);

/// All of the passes after `make_schedule`.
Plan finish_plan(Schedule schedule, const Machine& machine);

}  // namespace wengert
