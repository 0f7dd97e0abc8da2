#include "race.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <omp.h>

#include <chrono>
#include <cmath>
#include <random>
#include <thread>

#include "base/team.h"
#include "peak.h"

namespace wengert::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int rounds = 3;
constexpr double round_seconds = 3e-3;

double seconds_for(const Side& side, Index calls) {
  const Clock::time_point start = Clock::now();
  for (Index call = 0; call < calls; ++call) side.run();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The median time of a call, over batches long enough to hide the clock's own cost.
double time_round(const Side& side) {
  double spent = seconds_for(side, 1);
  while (spent < round_seconds / 2) spent += seconds_for(side, 1);
  const Index calls = 1 + static_cast<Index>(50e-6 / seconds_for(side, 1));
  std::vector<double> batches;
  for (spent = 0; spent < round_seconds; spent += batches.back()) batches.push_back(seconds_for(side, calls));
  std::sort(batches.begin(), batches.end());
  return batches[batches.size() / 2] / calls;
}

/// Idle threads, ours and OpenMP's, spin for a while, and would take a core from the next side.
void let_threads_rest() {
  omp_pause_resource_all(omp_pause_soft);
  std::this_thread::sleep_for(1ms);
}

/// Each side's seconds for a call: the best of several rounds, in which the sides take turns.
std::vector<double> time_in_turns(const std::vector<Side>& sides, int threads) {
  std::vector<double> best(sides.size(), INFINITY);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t side = 0; side < sides.size(); ++side) {
      if (threads > 1) let_threads_rest();
      omp_set_num_threads(threads);
      best[side] = std::min(best[side], time_round(sides[side]));
    }
  }
  return best;
}

double relative_difference(const Array& ours, const Array& theirs) {
  double difference = 0, norm = 0;
  for (Index i = 0, count = ours.layout.count(); i < count; ++i) {
    const double expected = floats(theirs)[i], error = floats(ours)[i] - expected;
    difference += error * error;
    norm += expected * expected;
  }
  return std::sqrt(difference / norm);
}

}  // namespace

Array random_array(const Layout& layout) {
  static std::minstd_rand generator(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Array array = Array::allocate(layout);
  std::generate_n(floats(array), layout.count(), [&] { return uniform(generator); });
  return array;
}

Side kernel_side(std::unique_ptr<kernels::Kernel> kernel, const Array& a, const Array& b,
                 const Layout& result, int threads) {
  const Array c = Array::allocate(result);
  const Buffer scratch = Buffer::allocate(kernel->scratch_bytes);
  const int team_size = std::min(threads, *std::max_element(kernel->parts.begin(), kernel->parts.end()));
  return {[=, kernel = std::shared_ptr(std::move(kernel))] {
            std::byte* const operands[] = {a.data, b.data, c.data};
            Team team(team_size);
            for (int phase = 0; phase < std::ssize(kernel->parts); ++phase) {
              team.run(kernel->parts[phase], [&](int part) {
                kernel->run({operands, scratch.data(), phase, part});
              });
            }
          },
          c};
}

Table::Table(int threads, std::string_view filter, std::vector<std::string_view> peers)
    : threads(threads), filter_(filter), peers_(std::move(peers)) {
  omp_set_num_threads(threads);
}

void Table::race(std::string_view name, double flop, const std::vector<Side>& sides) {
  if (!std::exchange(started_, true)) {
    fmt::print("\n{} thread(s). Speeds are in GFLOP/s; the ratio is ours over the best peer's.\n", threads);
    fmt::print("{:40}{:>11}{:>8}{:>8}{:>8}{:>8}{:>7}{:>12}\n", "", "us", "ours", "peak", "share",
               fmt::join(peers_, ""), "ratio", "difference");
  }
  // The clock drifts and shared cores come and go, so the peak takes its turn in every race.
  std::vector<Side> turns = sides;
  turns.push_back({[&] { run_at_peak(threads); }});
  const std::vector<double> seconds = time_in_turns(turns, threads);
  const double speed = flop / seconds[0] / 1e9, peak = run_at_peak(threads) / seconds.back() / 1e9;

  std::vector<double> peer_speeds;
  double difference = 0;
  for (std::size_t peer = 1; peer < sides.size(); ++peer) {
    peer_speeds.push_back(flop / seconds[peer] / 1e9);
    difference = relative_difference(sides[0].result, sides[peer].result);
    if (!(difference < 2e-5)) {
      throw std::runtime_error(
          fmt::format("{}: differs from {} by {:.1e}", name, peers_[peer - 1], difference));
    }
  }
  fmt::print("{:40}{:11.3f}{:8.1f}{:8.1f}{:7.0f}%{:8.1f}{:7.2f}{:12.1e}\n", name, seconds[0] * 1e6, speed,
             peak, 100 * speed / peak, fmt::join(peer_speeds, ""),
             speed / *std::max_element(peer_speeds.begin(), peer_speeds.end()), difference);
}

}  // namespace wengert::bench
