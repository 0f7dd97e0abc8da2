#pragma once

#include <unordered_map>

#include "compiler/passes.h"
#include "compiler/split.h"

namespace wengert {

/// Steps that can run together on a few rows of a batch at a time: all that follows from one step row by row,
/// and what only they need. Rows are whatever the steps' split axes have in common.
class Region {
 public:
  enum class Position : std::uint8_t { before, inside, after };

  /// What the members do with a buffer that they write.
  struct Written {
    bool is_summed = false;
  };

  /// How many operands of the whole schedule name each intermediate.
  using UseCounts = std::vector<int>;

  /// Looks at the steps from `first` up to `last`, and takes in none that needs more than `most_whole_bytes`
  /// at once.
  Region(const Schedule& schedule, const UseCounts& uses, int first, int seed, int last,
         std::int64_t most_whole_bytes);

  /// Where a step must run, relative to the members.
  Position position_of(int step) const { return positions_[step - first_]; }
  const std::vector<std::pair<int, Split>>& members() const { return members_; }
  std::int64_t rows() const { return rows_; }

  /// Null if no member writes `operand`'s buffer.
  const Written* written(const Operand& operand) const;
  /// Whether only the members use `operand`'s buffer, so that it needs room for just one tile.
  bool is_local(const Operand& operand) const;

 private:
  Position place(int index, bool is_seed);
  void take_in_feeders();
  void postpone_bystanders(int seed);
  bool feeds_members_only(const Step& step, const Split& split) const;
  bool accepts(const Step& step, const Split& split) const;
  void add(int index, Split split);

  const Schedule& schedule_;
  const UseCounts& uses_;
  int first_;
  std::int64_t most_whole_bytes_;
  std::int64_t rows_ = 0;
  Position latest_ordered_ = Position::before;
  std::vector<Position> positions_;
  std::vector<std::pair<int, Split>> members_;
  std::unordered_map<std::int64_t, Written> written_;
  std::unordered_map<std::int64_t, int> banded_uses_;
  std::unordered_map<std::int64_t, Position> latest_writer_, latest_user_;
};

/// How much every tile passes over again, of an operand that `step` takes whole.
std::int64_t bytes_for_each_tile(const Step& step, const Operand& whole);

}  // namespace wengert
