#include "compiler/region.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "compiler/options.h"

namespace wengert {
namespace {

// Fewer rows than this cannot be shared out evenly, and more likely come from lengths that agree by chance.
constexpr std::int64_t fewest_rows = 4;

// A collective must meet those of other ranks, and so must the control flow that may hold one.
bool keeps_its_order(const Step& step) {
  const Op* op = std::get_if<Op>(&step.work);
  return op != nullptr && is_opaque(*op) && can_fail(*op);
}

}  // namespace

std::int64_t bytes_for_each_tile(const Step& step, const Operand& whole) {
  const Op* op = std::get_if<Op>(&step.work);
  // A tile reads only its own rows of a table.
  return op != nullptr && is_one_of<prim::Gather>(*op) ? 0 : distinct_bytes(whole);
}

Region::Region(const Schedule& schedule, const UseCounts& uses, int first, int seed, int last,
               std::int64_t most_whole_bytes)
    : schedule_(schedule),
      uses_(uses),
      first_(first),
      most_whole_bytes_(most_whole_bytes),
      positions_(last - first, Position::after) {
  std::fill_n(positions_.begin(), seed - first, Position::before);
  // Once all that use the members' results have been seen, no later step can join.
  std::int64_t uses_to_come = 0;
  for (int index = seed; index < last && (index == seed || uses_to_come > 0); ++index) {
    const Position position = positions_[index - first] = place(index, index == seed);
    if (members_.empty()) return;
    if (position == Position::before) continue;
    const Step& step = schedule.plan.steps[index];
    if (keeps_its_order(step)) latest_ordered_ = position;
    for (const Operand& input : step.inputs)
      latest_user_[input.buffer()] = std::max(latest_user_[input.buffer()], position);
    for (const Operand& output : step.outputs) {
      if (position == Position::inside && !latest_writer_.contains(output.buffer()))
        uses_to_come += output.place == Operand::Place::arena ? uses[output.index] : last - seed;
      latest_user_[output.buffer()] = latest_writer_[output.buffer()] = position;
    }
    const auto is_from_member = [&](const Operand& operand) { return written(operand) != nullptr; };
    uses_to_come -= std::ranges::count_if(step.inputs, is_from_member) +
                    std::ranges::count_if(step.outputs, is_from_member);
  }
  take_in_feeders();
  postpone_bystanders(seed);
  std::ranges::sort(members_, {}, &std::pair<int, Split>::first);
}

void Region::take_in_feeders() {
  // A step must not move past one that overwrites what it reads.
  std::unordered_set<std::int64_t> written_later;
  for (int index = first_ + static_cast<int>(positions_.size()) - 1; index >= first_; --index) {
    if (position_of(index) != Position::before) continue;
    const Step& step = schedule_.plan.steps[index];
    const bool may_join = !step.outputs.empty() && banded_uses_.contains(step.outputs[0].buffer()) &&
                          !any_in(step.inputs, written_later);
    for (Split& split : may_join ? splits_of(step) : std::vector<Split>()) {
      if (!feeds_members_only(step, split) || !accepts(step, split)) continue;
      add(index, std::move(split));
      positions_[index - first_] = Position::inside;
      break;
    }
    for (const Operand& output : step.outputs) written_later.insert(output.buffer());
  }
}

// A step that runs sooner than it must keeps its results in memory for longer.
void Region::postpone_bystanders(int seed) {
  std::unordered_set<std::int64_t> used_later, written_later;
  for (int index = first_ + static_cast<int>(positions_.size()) - 1; index > seed; --index) {
    const Step& step = schedule_.plan.steps[index];
    Position& position = positions_[index - first_];
    if (position == Position::before && !keeps_its_order(step) && !any_in(step.outputs, used_later) &&
        !any_in(step.inputs, written_later))
      position = Position::after;
    if (position == Position::after) continue;
    for (const Operand& input : step.inputs) used_later.insert(input.buffer());
    for (const Operand& output : step.outputs) {
      used_later.insert(output.buffer());
      written_later.insert(output.buffer());
    }
  }
}

Region::Position Region::place(int index, bool is_seed) {
  const Step& step = schedule_.plan.steps[index];
  Position earliest = is_seed ? Position::inside : Position::before;
  if (keeps_its_order(step)) earliest = std::max(earliest, latest_ordered_);
  const auto follow = [&](const auto& latest, const Operand& operand) {
    if (const auto found = latest.find(operand.buffer()); found != latest.end())
      earliest = std::max(earliest, found->second);
  };
  for (const Operand& input : step.inputs) follow(latest_writer_, input);
  for (const Operand& output : step.outputs) {
    follow(latest_user_, output);
    // One tile must not overwrite what the members read from outside, which another tile may still need.
    if (latest_user_.contains(output.buffer()) && written(output) == nullptr) return Position::after;
  }
  if (earliest != Position::inside) return earliest;
  for (Split& split : splits_of(step)) {
    if (!accepts(step, split)) continue;
    add(index, std::move(split));
    return Position::inside;
  }
  return Position::after;
}

bool Region::accepts(const Step& step, const Split& split) const {
  bool fits = std::gcd(rows_, split.length) >= (compiler_options().forced_tile_rows > 0 ? 2 : fewest_rows);
  for_each_split_operand(step, split, [&](const Operand& operand, int axis, bool is_output) {
    const Written* earlier = written(operand);
    // Only a loop of its own can update an argument in place.
    if (is_output && operand.place == Operand::Place::output &&
        schedule_.plan.outputs[operand.index].replaces) {
      fits = false;
    } else if (axis == Split::whole) {
      fits = fits && earlier == nullptr && bytes_for_each_tile(step, operand) <= most_whole_bytes_;
    } else if (is_output || earlier != nullptr) {
      fits = fits && (earlier == nullptr || !earlier->is_summed) &&
             is_banded(operand, axis, schedule_.bytes_of(operand));
    }
  });
  return fits;
}

bool Region::feeds_members_only(const Step& step, const Split& split) const {
  bool feeds = true;
  for_each_split_operand(step, split, [&](const Operand& operand, int axis, bool is_output) {
    if (!is_output) return;
    const auto uses = banded_uses_.find(operand.buffer());
    const auto own_uses = std::ranges::count(step.outputs, operand.buffer(), &Operand::buffer);
    feeds = feeds && axis != Split::whole && uses != banded_uses_.end() &&
            uses->second + own_uses == uses_[operand.index];
  });
  return feeds;
}

void Region::add(int index, Split split) {
  rows_ = std::gcd(rows_, split.length);
  for_each_split_operand(schedule_.plan.steps[index], split,
                         [&](const Operand& operand, int axis, bool is_output) {
                           if (is_output) written_[operand.buffer()].is_summed = axis == Split::whole;
                           if (operand.place == Operand::Place::arena && axis != Split::whole &&
                               is_banded(operand, axis, schedule_.bytes_of(operand))) {
                             ++banded_uses_[operand.buffer()];
                           }
                         });
  members_.emplace_back(index, std::move(split));
}

const Region::Written* Region::written(const Operand& operand) const {
  const auto found = written_.find(operand.buffer());
  return found == written_.end() ? nullptr : &found->second;
}

bool Region::is_local(const Operand& operand) const {
  const auto uses = banded_uses_.find(operand.buffer());
  return written(operand) != nullptr && uses != banded_uses_.end() && uses->second == uses_[operand.index];
}

}  // namespace wengert
