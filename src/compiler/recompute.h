#pragma once

#include <unordered_map>

#include "compiler/plan.h"

namespace wengert {

/// Decides which values a later loop should compute again, where it would otherwise have them stored.
///
/// That pays for a few simple operations on at most one large operand that is in memory anyway, such as
/// `x - mean`. With none, as in `points - centres`, the value never reaches memory at all. A value that a
/// kernel needs must be stored, but is made again after a long wait if its operand has had to wait as well.
class Recomputation {
 public:
  /// `steps` are primitives.
  explicit Recomputation(const std::vector<Step>& steps);

  /// The step to repeat if the one at `now` reads `value`, or null if that should be stored.
  const Step* recipe_for(const Operand& value, int now) const;
  void note_in_memory(const Operand& value) { buffers_[value.buffer()].is_in_memory = true; }

 private:
  struct Facts {
    const Step* writer = nullptr;
    int writes = 0;
    bool is_in_memory = false;
    std::vector<int> uses;  ///< The steps that write or read it.
    /// The buffer that it comes from by simple operations, or its own.
    std::optional<std::int64_t> origin;
    /// The last step to read it, or a value that comes from it and that no kernel needs.
    int last_need = 0;
  };

  struct Cost {
    int operations = 0;
    std::optional<std::int64_t> large_operand;
  };

  bool is_worth_forgetting(const Facts& value, int now) const;
  bool add_cost(const Facts& value, int now, Cost& cost) const;

  std::unordered_map<std::int64_t, Facts> buffers_;
  std::vector<std::int64_t> bytes_before_;  ///< For each step, what the kernels before it have written.
};

}  // namespace wengert
