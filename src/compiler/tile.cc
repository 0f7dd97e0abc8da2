// Where rows are independent, a tile of them goes through many steps, forward and backward, while it is in
// one core's cache. Threads then meet once for the whole run, and what lives only inside it takes the memory
// of one tile.

#include <algorithm>
#include <map>

#include "compiler/lower.h"
#include "compiler/options.h"
#include "compiler/region.h"
#include "compiler/rows_in_lanes.h"

namespace wengert {
namespace {

using Place = Operand::Place;

// Bounds the search around each seed, which keeps the pass linear in the number of steps.
constexpr int steps_behind = 256, steps_ahead = 1024;

/// The members of a region as a plan for `rows` of its rows, and the step that runs that.
struct Body {
  Body(const Schedule& schedule, const Region& region, std::int64_t rows, const Machine& machine) {
    Schedule inner;
    std::vector<Split> splits;
    std::map<std::pair<std::int64_t, std::int64_t>, Operand> renamed;
    for (const auto& [index, split] : region.members()) {
      Step& step = inner.plan.steps.emplace_back(schedule.plan.steps[index]);
      splits.push_back({split.length / region.rows() * rows, split.axes});
      for_each_split_operand(step, split, [&](Operand& operand, int axis, bool /*is_output*/) {
        const std::int64_t advance = bytes_per_row(operand, axis, region.rows());
        const auto [entry, is_new] = renamed.try_emplace({operand.buffer(), advance});
        if (is_new) entry->second = rename(schedule, region, operand, advance, rows, inner);
        operand.place = entry->second.place;
        operand.index = entry->second.index;
      });
      shorten(step, split, splits.back().length);
    }
    cycles_saved_in_lanes = put_rows_in_lanes(inner, splits, rows, machine.vector_bytes);
    add_to_sums(inner);
    plan = std::make_shared<const Plan>(assign_memory(std::move(inner)));
  }

  std::shared_ptr<const Plan> plan;
  double cycles_saved_in_lanes = 0;  ///< On each row.
  std::vector<Operand> inputs, outputs;
  std::vector<std::int64_t> input_advances, output_advances;

 private:
  // Makes the steps add to each sum over the tiles, where they would have stored it.
  void add_to_sums(Schedule& inner) const {
    std::vector<int> writes_left(outputs.size());
    const auto is_sum = [&](const Operand& operand) {
      return operand.place == Place::output && output_advances[operand.index] == 0;
    };
    for (const Step& step : inner.plan.steps) {
      for (const Operand& output : step.outputs)
        if (is_sum(output)) ++writes_left[output.index];
    }
    std::vector<std::optional<Operand>> terms(outputs.size());
    for (Step& step : std::exchange(inner.plan.steps, {})) {
      std::vector<Step> additions;
      for (Operand& output : step.outputs) {
        if (!is_sum(output)) continue;
        if (step.is<prim::Matmul>()) {
          step.inputs.push_back(output);
          continue;
        }
        const Operand total = {Place::output, output.index, 0, outputs[output.index].layout};
        std::optional<Operand>& term = terms[total.index];
        if (!term) term = inner.add_intermediate(total.layout);
        output = {Place::arena, term->index, output.offset, output.layout};
        if (--writes_left[total.index] == 0) additions.push_back(addition_step(total, *term, step.site));
      }
      inner.plan.steps.push_back(std::move(step));
      std::ranges::move(additions, std::back_inserter(inner.plan.steps));
    }
  }

  Operand rename(const Schedule& schedule, const Region& region, const Operand& operand, std::int64_t advance,
                 std::int64_t rows, Schedule& inner) {
    if (region.is_local(operand)) return inner.add_intermediate(row_major_layout(u8, {advance * rows}));
    const bool is_output = region.written(operand) != nullptr;
    const DType dtype = operand.layout.dtype;
    const Layout all =
        is_output ? row_major_layout(dtype, {schedule.bytes_of(operand) / size_of(dtype)}) : operand.layout;
    std::vector<Operand>& ports = is_output ? outputs : inputs;
    ports.push_back({operand.place, operand.index, 0, all});
    (is_output ? output_advances : input_advances).push_back(advance);
    (is_output ? inner.plan.outputs : inner.plan.inputs).push_back({all});
    return {is_output ? Place::output : Place::input, static_cast<int>(ports.size()) - 1};
  }
};

/// A region, with the size of its tiles and the nanoseconds that those should save.
struct Candidate {
  Candidate(Region found, const Schedule& schedule, const Machine& machine) : region(std::move(found)) {
    if (region.members().size() < 2) return;
    const std::int64_t forced = compiler_options().forced_tile_rows;
    tile_rows = forced > 0 ? std::min(forced, region.rows()) : rows_that_fit(schedule, machine);
    saving = forced > 0 ? static_cast<double>(region.members().size()) : estimate_saving(schedule, machine);
  }

  Region region;
  std::int64_t tile_rows = 0;
  double saving = 0;

 private:
  std::int64_t rows_that_fit(const Schedule& schedule, const Machine& machine) {
    constexpr std::int64_t sample_rows = 128;  // Enough that the rounding of small buffers does not count.
    const Body sample(schedule, region, sample_rows, machine);
    double bytes_per_row = static_cast<double>(sample.plan->arena_bytes) / sample_rows;
    // What comes from outside, or goes there, is passed over about once, and need not stay.
    for (const auto* advances : {&sample.input_advances, &sample.output_advances}) {
      for (const std::int64_t advance : *advances) bytes_per_row += std::abs(advance) / 4.0;
    }
    const auto fitting = std::max<std::int64_t>(machine.cache_bytes / std::max(bytes_per_row, 1.0), 1);
    cycles_saved_in_lanes_ = sample.cycles_saved_in_lanes;
    const std::int64_t rows =
        ceil_div(region.rows(), round_up(ceil_div(region.rows(), fitting), machine.threads));
    const std::int64_t lanes = machine.vector_bytes / sizeof(float);
    if (cycles_saved_in_lanes_ == 0 || rows <= lanes) return rows;
    // Rows in the lanes come in whole vectors. A multiple of 16 of those would crowd a few of the cache's
    // sets.
    const std::int64_t vectors = ceil_div(rows, lanes);
    return std::min((vectors % 16 == 0 ? vectors + 1 : vectors) * lanes, region.rows());
  }

  double estimate_saving(const Schedule& schedule, const Machine& machine) const {
    // Fitted to `./dev bench` on Zen 5, in nanoseconds: what a byte costs more from the shared cache than
    // from a core's own, and what each tile pays to start a kernel, and for a byte that it rearranges or adds
    // up again.
    constexpr double per_byte_missed = 0.025, per_call = 100, per_whole_byte = 0.02;
    const std::int64_t tiles = ceil_div(region.rows(), tile_rows);
    const std::int64_t most_rows_on_a_thread = ceil_div(tiles, machine.threads) * tile_rows;
    constexpr double nanoseconds_per_cycle = 0.25;
    double nanoseconds = nanoseconds_per_cycle * cycles_saved_in_lanes_ * static_cast<double>(region.rows());
    if ((tiles <= machine.threads && nanoseconds == 0) ||
        most_rows_on_a_thread * machine.threads > region.rows() * 1.15)
      return 0;
    for (const auto& [index, split] : region.members()) {
      nanoseconds -= tiles * per_call;
      const Step& step = schedule.plan.steps[index];
      for_each_split_operand(step, split, [&](const Operand& operand, int axis, bool is_output) {
        if (axis == Split::whole) {
          nanoseconds -= (tiles - 1) * per_whole_byte * bytes_for_each_tile(step, operand);
        } else if (is_output ? region.is_local(operand) : region.written(operand) != nullptr) {
          nanoseconds += per_byte_missed * distinct_bytes(operand);
        }
      });
    }
    return nanoseconds;
  }

  double cycles_saved_in_lanes_ = 0;
};

Step tiled_step(const Schedule& schedule, const Region& region, std::int64_t tile_rows,
                const Machine& machine) {
  Body body(schedule, region, tile_rows, machine);
  Tiled tiled{
      .rows = region.rows(), .tile_rows = tile_rows, .advances = body.input_advances, .body = body.plan};
  tiled.advances.insert(tiled.advances.end(), body.output_advances.begin(), body.output_advances.end());
  if (const std::int64_t left = region.rows() % tile_rows; left > 0)
    tiled.last_body = Body(schedule, region, left, machine).plan;
  return {std::move(tiled), std::move(body.inputs), std::move(body.outputs),
          schedule.plan.steps[region.members()[0].first].site};
}

// A step is worth starting from if its result crowds a core's cache when there are a few of its size.
bool is_seed(const Schedule& schedule, const Step& step, const Machine& machine) {
  return !step.outputs.empty() && (compiler_options().forced_tile_rows > 0 ||
                                   std::ranges::any_of(step.outputs, [&](const Operand& output) {
                                     return schedule.bytes_of(output) >= machine.cache_bytes / 8;
                                   }));
}

}  // namespace

void tile(Schedule& schedule, const Machine& machine) {
  std::vector<Step>& steps = schedule.plan.steps;
  if (machine.cache_bytes == 0 || steps.size() < 2 || !compiler_options().tile) return;
  Region::UseCounts uses(schedule.intermediate_bytes.size());
  const auto count_uses = [&](Step& step, int change) {
    step.for_each_operand([&](const Operand& operand) {
      if (operand.place == Place::arena) uses[operand.index] += change;
    });
  };
  for (Step& step : steps) count_uses(step, 1);

  // Moving a region's members into one step leaves a gap, which is kept just before `first`.
  std::vector<Step> done;
  std::vector<bool> tried(steps.size());
  int first = 0;
  for (int seed = 0; seed < std::ssize(steps); ++seed) {
    for (; first < seed - steps_behind; ++first) done.push_back(std::move(steps[first]));
    if (tried[seed] || !is_seed(schedule, steps[seed], machine)) continue;
    const int last = std::min<int>(seed + steps_ahead, std::ssize(steps));
    // A larger weight lets the run go on, but costs every tile more.
    const Candidate short_run({schedule, uses, first, seed, last, machine.cache_bytes / 8}, schedule,
                              machine);
    const Candidate long_run({schedule, uses, first, seed, last, machine.cache_bytes / 2}, schedule, machine);
    const Candidate& best = long_run.saving > std::max(short_run.saving, 0.0) ? long_run : short_run;
    const Region& region = best.region;
    if (best.saving <= 0) {
      for (const auto& [member, split] : region.members()) tried[member] = true;
      continue;
    }
    Step tiled = tiled_step(schedule, region, best.tile_rows, machine);
    count_uses(tiled, 1);
    std::vector<Step> after;
    for (int index = first; index < last; ++index) {
      if (region.position_of(index) == Region::Position::inside) {
        count_uses(steps[index], -1);
      } else {
        (region.position_of(index) == Region::Position::before ? done : after)
            .push_back(std::move(steps[index]));
      }
    }
    done.push_back(std::move(tiled));
    first = last - static_cast<int>(after.size());
    std::ranges::move(after, steps.begin() + first);
    std::fill(tried.begin() + first, tried.begin() + last, false);
    seed = first - 1;
  }
  std::move(steps.begin() + first, steps.end(), std::back_inserter(done));
  steps = std::move(done);
}

}  // namespace wengert
