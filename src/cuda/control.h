#pragma once

// Control flow that the host runs, by queueing one body after another. The rest is inlined before planning.

#include "compiler/backend.h"
#include "cuda/launch.h"

namespace wengert::gpu {

/// True of a while_loop, of a scan too long to unroll, and of a cond whose branches must not both run.
bool is_run_by_host(const prim::Control& control);

/// All ports are row-major and on the GPU, and a carried value is replaced in its own memory.
std::vector<Plan> plan_bodies(const prim::Control& control, const Backend& backend);

Launch load_control(const prim::Control& control, const Operands& operands, const Target& target);

}  // namespace wengert::gpu
