#pragma once

// A loop keeps a carried value in one place if each step changes only a little of it.

#include "compiler/passes.h"
#include "graph/cut.h"

namespace wengert {

/// Whether writing `part` is so much less work than writing `whole` that it should be done in place.
inline bool is_small_part(std::int64_t part, const Spec& whole) {
  return part <= element_count(whole.shape) / 8;
}

/// For each of the first `carried` inputs of `body`, whether its output is that input after a few small
/// writes, before which all that read it have run.
Mask patched_carries(const OpGraph& body, int carried);

/// Removes the Barrier steps by which `choose_layouts` moves such inputs to where they are written. Marks
/// those whose output must hold them when the plan starts. The others are copied instead.
Mask keep_carries_in_place(Schedule& schedule, int carried);

}  // namespace wengert
