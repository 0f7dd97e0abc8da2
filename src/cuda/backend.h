#pragma once

#include "compiler/backend.h"
#include "cuda/launch.h"

namespace wengert::gpu {

/// From a value of WENGERT_GPU_PRECISION, or null. Throws Error for an unknown one.
Precision precision_named(const char* setting);

/// As `cuda_backend`, but it makes no trial of attention, and so needs no GPU to make plans.
Backend& backend();

}  // namespace wengert::gpu
