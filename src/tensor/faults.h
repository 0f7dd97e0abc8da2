#pragma once

// Follows each NaN and infinity back to the operation that made it, for FiniteCheck.

#include "graph/primitives.h"
#include "tensor/data.h"

namespace wengert {

enum class FiniteSwitch : std::uint8_t { off, on, unread };
inline constinit thread_local FiniteSwitch finite_switch = FiniteSwitch::unread;

/// Whether WENGERT_CHECK_FINITE turns the check on.
bool read_finite_switch();

inline bool is_checking_finite() {
  return finite_switch != FiniteSwitch::off && (finite_switch == FiniteSwitch::on || read_finite_switch());
}

/// Whether a transform on this thread is holding faults back.
bool are_faults_held();

/// Whether a concrete tensor has a NaN or an infinity.
bool has_non_finite(const Tensor& tensor);

/// Runs `op` on concrete operands, and notes where the NaNs and infinities in its results come from. Unless
/// faults are held, throws the Error of the earliest.
Tensors run_following_faults(const Op& op, std::span<const Tensor> operands);

/// Whether work that gave `results` must run again to find a fault. If it has collectives, all ranks do or
/// none.
bool must_replay(std::span<const Tensor> results, bool with_other_ranks);

}  // namespace wengert
