#pragma once

#include <span>

#include "base/team.h"
#include "compiler/profile.h"
#include "cpu/kernel.h"

namespace wengert::kernels {

/// A plan as a flat list of kernel calls, for at most `threads` at once.
class Runner {
 public:
  Runner(const Plan& plan, int threads);

  /// One block holds the arena, the kernels' scratch and the operands' addresses.
  std::int64_t working_bytes() const { return working_bytes_; }
  int team_size() const { return team_size_; }

  /// `arguments` are the addresses of the plan's inputs, then of its outputs.
  void run(std::byte* const* arguments, std::byte* working_memory, Team& team) const;

 private:
  /// An offset from a constant, from an argument, or else from the arena.
  struct Address {
    std::byte* fixed = nullptr;
    int argument = -1;
    std::int64_t offset = 0;
  };

  struct Call {
    std::unique_ptr<Kernel> kernel;
    std::vector<Address> operands;
    Site site;
    StepClock* clock = nullptr;
  };

  Address address_of(const Operand& operand, const Plan& plan) const;

  std::vector<Array> constants_;
  std::vector<Call> calls_;
  int team_size_ = 1;
  std::int64_t scratch_offset_ = 0, addresses_offset_ = 0, working_bytes_ = 0;
};

}  // namespace wengert::kernels
