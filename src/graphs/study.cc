#include "graphs/study.h"

#include <numeric>
#include <random>

#include "base/site_scope.h"

namespace wengert::graphs {
namespace {

// Two fix a line, and the others test it. More are taken if a quotient needs them.
constexpr std::int64_t first_samples = 5;
// Samples lie from here to four times this: past the sizes that code singles out, and far from overflow.
constexpr std::int64_t usual_sample = 1024;

// `count` lengths for each axis. Their remainders by 64 run in a row from 62, so that few show how a quotient
// is rounded. Those of a narrow axis are in its upper half, unless `from_shortest`.
std::vector<Lengths> samples_of(const std::vector<VariableAxis>& axes, std::int64_t count,
                                bool from_shortest) {
  std::vector<Lengths> samples(count);
  for (std::int64_t position = 0; position < std::ssize(axes); ++position) {
    const Range range = axes[position].ranges.training;
    std::mt19937_64 generator(position);
    const std::int64_t wanted = !is_narrow(range) ? std::min(usual_sample, range.most / 2)
                                : from_shortest   ? 2
                                                  : range.most / 2;
    const std::int64_t low = std::min(std::max({wanted, range.least, std::int64_t{2}}), range.most);
    const std::int64_t width = std::min(range.most - low + 1, 3 * usual_sample);
    std::vector<std::int64_t> order(is_narrow(range) ? width : 0);
    std::iota(order.rbegin(), order.rend(), low);
    for (std::int64_t index = 0; index < count; ++index) {
      std::int64_t& length = samples[index][axes[position].name];
      if (is_narrow(range)) {
        const std::int64_t next = index % width;
        if (position > 0) std::swap(order[next], order[next + generator() % (width - next)]);
        length = order[next];
      } else {
        // The first few are in another order for each axis, which keeps the axes apart.
        const std::int64_t remainder = 62 + (index < first_samples ? (index + 2 * position) % first_samples
                                                                   : index + index / 8 * position);
        length = low + (remainder + 64 - low % 64) % 64 +
                 64 * static_cast<std::int64_t>(generator() % (width / 64));
      }
    }
  }
  return samples;
}

[[noreturn]] void reject_reading(const std::string& axis, Caller reader) {
  const SiteScope scope({"Graph::trace", reader});
  fail(ErrorKind::trace,
       "this line reads the length of the variable axis \"{0}\" as an integer, "
       "so a graph could not tell what it does at another.\n"
       "  Use size(axis) for a fixed axis, -1 in reshape, flatten, zeros_like or wg::axis_length. Or bound "
       "the axis, as in wg::Graph::Axis{{\"{0}\", 512}} and by at most {1}, to have every length checked.",
       axis, most_combinations);
}

}  // namespace

Study::Study(const Subject& subject, const std::vector<VariableAxis>& axes, Mode mode)
    : subject(subject), axes(axes), mode(mode), is_read(axes.size()) {
  has_narrow_ =
      std::ranges::any_of(axes, [](const VariableAxis& axis) { return is_narrow(axis.ranges.training); });
  try {
    record(true);
  } catch (const Error&) {
    if (!has_narrow_) throw;
    record(false);
  }
  if (recording->has_hooks && std::ranges::count(is_read, true) > 0)
    fail(ErrorKind::trace,
         "the function reads a variable length, which a hook or a custom rule of it may have captured.");
}

std::optional<Probe> Study::try_probe(const Lengths& lengths) const {
  try {
    return Probe(subject, lengths);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void Study::record(bool from_shortest) {
  std::int64_t count = axes.empty() ? 1 : first_samples;
  bool is_all_narrow = true;
  for (const VariableAxis& axis : axes) {
    const Range range = axis.ranges.training;
    is_all_narrow = is_all_narrow && is_narrow(range);
    if (is_narrow(range))
      count = std::max(count, (range.most - range.least + 1) * std::min<std::int64_t>(std::ssize(axes), 2));
  }
  for (;; count *= 2) {
    const std::vector<Lengths> samples = samples_of(axes, count, from_shortest);
    const std::vector<Probe> probes = alike_probes(samples);
    set_aside = samples;
    for (const Probe& probe : probes) std::erase(set_aside, probe.lengths);
    base = probes[0].lengths;
    readings = probes[0].readings;
    find_read_axes(samples);
    recording.emplace(probes, subject.home);
    if (!recording->needs_more_probes || is_all_narrow) return;
    if (count >= most_samples)
      fail(ErrorKind::trace,
           "a length is rounded in a way that a graph cannot follow.\n"
           "  Fix the length of the variable axis.");
  }
}

// The largest group that has one skeleton. In the others some step happens to change nothing, or the
// function does something else, which `find_ranges` will see.
std::vector<Probe> Study::alike_probes(const std::vector<Lengths>& samples) {
  std::map<std::size_t, std::vector<Probe>> groups;
  std::vector<Probe>* largest = nullptr;
  for (const Lengths& lengths : samples) {
    std::optional<Probe> probe = axes.empty() ? Probe(subject, lengths) : try_probe(lengths);
    // Only a narrow axis is sampled at lengths that may be too short for the function.
    if (!probe && !has_narrow_) explain_failure(lengths);
    if (!probe) continue;
    if (subject.allows_shortcuts && largest != nullptr &&
        probe->shortcuts.deciding_lengths != largest->front().shortcuts.deciding_lengths) {
      subject.allows_shortcuts = false;
      return alike_probes(samples);
    }
    std::vector<Probe>& group = groups[skeleton_of(*probe)];
    group.push_back(std::move(*probe));
    if (largest == nullptr || group.size() > largest->size()) largest = &group;
  }
  if (largest != nullptr) return std::move(*largest);
  explain_failure(samples[0]);
}

void Study::explain_failure(const Lengths& lengths) const {
  try {
    const Probe probe(subject, lengths);
  } catch (const Error& error) {
    const SiteScope none;
    fail(error.kind(),
         "{}\n  This was in tracing the function with {}. To keep an axis shorter, give it a `most`.",
         error.what(), describe(lengths));
  }
  reject(lengths);
}

void Study::find_read_axes(const std::vector<Lengths>& samples) {
  for (std::size_t axis = 0; axis < axes.size() && !readings.empty(); ++axis) {
    const std::string& name = axes[axis].name;
    for (const Lengths& sample : samples) {
      if (sample.at(name) == base.at(name)) continue;
      const std::optional<Probe> other = try_probe(with_length(base, name, sample.at(name)));
      if (!other || other->readings == readings) continue;
      const auto reading = std::ranges::mismatch(readings, other->readings).in1;
      is_read[axis] = true;
      if (axes[axis].ranges.training.most > most_combinations)
        reject_reading(name, reading == readings.end() ? readings.back().reader : reading->reader);
      break;
    }
  }
}

void Study::reject(const Lengths& lengths) const {
  fail(ErrorKind::trace,
       "no one graph serves the variable axes: "
       "in {} the function does something else with {} than with {}.\n"
       "  Write a loop over such an axis with wg::scan, "
       "and a choice with wg::where or wg::cond. Or narrow the axis.",
       word_for(mode), describe(lengths), describe(base));
}

}  // namespace wengert::graphs
