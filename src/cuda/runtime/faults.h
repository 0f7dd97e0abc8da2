#pragma once

// A check that fails on the device raises one flag there and leaves a report in host memory. The flag stays
// up, holding back the write-backs of every later step too, until the host has thrown the Error.

#include "cuda/generate/kernels.h"
#include "wengert/base/caller.h"

namespace wengert::gpu {

/// The address of the flag, for `View::fault`.
std::byte* fault_flag_address();

/// What the kernels of `op`, which can fail, report. `shape` is that of its first operand. Without an
/// operation in `site`, the Error names the call that it surfaces in.
CheckReport enrol(const Op& op, const Shape& shape, const Site& site);

/// Waits for all queued work. If a check in it has failed, lowers the flag and throws that check's Error.
void await_checks();

/// Whether `await_checks` has ever thrown while this process had other ranks.
bool has_reported_fault();

}  // namespace wengert::gpu
