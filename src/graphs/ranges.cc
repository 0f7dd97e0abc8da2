// Compares a graph with its function at many lengths, to find those at which it holds.

#include <numeric>

#include "graphs/study.h"
#include "tensor/eager.h"

namespace wengert::graphs {
namespace {

constexpr std::int64_t checked_lengths[] = {0, 1, 2, 3, 4, 5, 31, 250, 65'539, 16'777'259, 2'147'483'647};
// A bound is searched for exactly up to here.
constexpr std::int64_t longest_searched = 65'539;

// How far a length `holds` on the way from `good` to `bad`.
std::int64_t last_good(std::int64_t good, std::int64_t bad, FunctionRef<bool(std::int64_t)> holds) {
  while (std::abs(bad - good) > 1 && good < longest_searched) {
    const std::int64_t middle = std::midpoint(good, bad);
    (holds(middle) ? good : bad) = middle;
  }
  return good;
}

class RangeSearch {
 public:
  RangeSearch(const Study& study, const Assembly& assembly)
      : study_(study), assembly_(assembly), axes_(study.axes), base_(study.base) {}

  std::vector<Range> run() const {
    std::vector<Range> ranges;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      const Range declared = axes_[axis].ranges.training;
      ranges.push_back({farthest(axis, declared.least), farthest(axis, declared.most)});
      // The base fitted by chance, such as by two axes being equal.
      if (const auto [least, most] = ranges.back(); least == most && declared.least < declared.most)
        study_.explain_failure(
            with_length(base_, axes_[axis].name, most < declared.most ? most + 1 : most - 1));
    }
    if (!axes_.empty() && compare(base_) != Verdict::same) study_.reject(base_);
    if (axes_.size() > 1) {
      check_corners(ranges);
      check_combinations(ranges);
    }
    for (const Lengths& lengths : study_.set_aside) {
      bool is_inside = true;
      for (std::size_t axis = 0; axis < axes_.size(); ++axis)
        is_inside = is_inside && ranges[axis].contains(lengths.at(axes_[axis].name));
      if (is_inside && compare(lengths) == Verdict::different) study_.reject(lengths);
    }
    check_opposites(ranges);
    return ranges;
  }

 private:
  enum class Verdict : std::uint8_t { same, different, function_fails };

  Verdict compare(const Lengths& lengths) const {
    const std::optional<Probe> probe = study_.try_probe(lengths);
    if (!probe) return Verdict::function_fails;
    bool may_read_others = false;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis)
      may_read_others = may_read_others ||
                        (study_.is_read[axis] && lengths.at(axes_[axis].name) != base_.at(axes_[axis].name));
    if (may_read_others ? probe->readings.size() != study_.readings.size()
                        : probe->readings != study_.readings)
      return Verdict::different;
    std::vector<std::size_t> inputs(probe->graph.inputs().size());
    std::iota(inputs.begin(), inputs.end(), 0);
    try {
      return Fingerprints(probe->graph, probe->rules, inputs) == lowered_at(lengths, inputs.size())
                 ? Verdict::same
                 : Verdict::different;
    } catch (const Error&) {
      return Verdict::different;
    }
  }

  // The first nodes stand for a Probe's inputs, in order.
  Fingerprints lowered_at(const Lengths& lengths, std::size_t input_count) const {
    Request request{assembly_.observed[study_.mode], {}, true};
    const std::size_t first_tensor = request.wanted.size();
    for (int slot = 0; slot + study_.subject.inputs.size() < input_count; ++slot)
      request.wanted.push_back({slot});
    const Lowered lowered(assembly_.structure, request, {lengths, study_.mode, study_.subject.home, false});
    std::vector<std::size_t> inputs;
    for (const std::size_t source : lowered.sources) {
      const int slot = assembly_.structure.nodes[source].slot;
      inputs.push_back(source < input_count ? source
                                            : Fingerprints::of_constant(on_host(assembly_.tensors[slot])));
    }
    RuleGraphs rules;
    rules.collect(lowered.graph);
    Fingerprints prints(lowered.graph, rules, inputs);
    for (std::size_t index = 0; index < lowered.assigned.size(); ++index)
      prints.outputs[first_tensor + lowered.assigned[index]] = prints.outputs[request.wanted.size() + index];
    prints.outputs.resize(request.wanted.size());
    return prints;
  }

  // How far the graph holds on the way from the base to `end`.
  std::int64_t farthest(std::size_t axis, std::int64_t end) const {
    const std::string& name = axes_[axis].name;
    const auto holds = [&](std::int64_t length) {
      const Verdict verdict = compare(with_length(base_, name, length));
      if (verdict == Verdict::different && study_.is_read[axis])
        study_.reject(with_length(base_, name, length));
      return verdict == Verdict::same;
    };
    std::int64_t good = base_.at(name);
    const std::int64_t direction = end < good ? -1 : 1;
    if (study_.is_read[axis] || is_narrow(axes_[axis].ranges.training)) {
      while (good != end && holds(good + direction)) good += direction;
      return good;
    }
    std::vector<std::int64_t> stops;
    for (const std::int64_t length : checked_lengths) {
      if (std::min(good, end) < length && length < std::max(good, end)) stops.push_back(length);
    }
    if (direction < 0) std::ranges::reverse(stops);
    if (end != Range::unbounded) stops.push_back(end);
    for (const std::int64_t stop : stops) {
      if (!holds(stop)) return last_good(good, stop, holds);
      good = stop;
    }
    return good;
  }

  // A threshold may be on a product of axes. Where the longest together are too large for any tensor, the
  // graph fails as the function does.
  void check_corners(std::vector<Range>& ranges) const {
    const auto corner = [&](const std::vector<Range>& box, std::int64_t Range::*side) {
      Lengths lengths;
      for (std::size_t axis = 0; axis < box.size(); ++axis) lengths[axes_[axis].name] = box[axis].*side;
      return lengths;
    };
    const std::size_t count = ranges.size();
    for (std::size_t turn = 0;
         corner(ranges, &Range::least) != base_ && compare(corner(ranges, &Range::least)) != Verdict::same;
         ++turn) {
      const std::size_t axis = count - 1 - turn % count;
      ranges[axis].least =
          std::min(std::max<std::int64_t>(2 * ranges[axis].least, 1), base_.at(axes_[axis].name));
    }
    for (std::vector<Range> box = ranges; corner(box, &Range::most) != base_;) {
      const Verdict verdict = compare(corner(box, &Range::most));
      if (verdict == Verdict::same) break;
      for (std::size_t axis = 0; axis < count; ++axis)
        box[axis].most = std::max(box[axis].most / 8, base_.at(axes_[axis].name));
      if (verdict == Verdict::different) ranges = box;
    }
  }

  // A threshold may be on a difference too, as for the shorter of two sides. So each axis starts where it
  // serves the longest of every other.
  void check_opposites(std::vector<Range>& ranges) const {
    for (std::size_t longest = 0; longest < axes_.size(); ++longest) {
      const Lengths lengths = with_length(base_, axes_[longest].name, ranges[longest].most);
      for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        const std::string& name = axes_[axis].name;
        const auto holds = [&](std::int64_t length) {
          return compare(with_length(lengths, name, length)) != Verdict::different;
        };
        if (axis != longest && !holds(ranges[axis].least))
          ranges[axis].least = last_good(base_.at(name), ranges[axis].least, holds);
      }
    }
  }

  void check_combinations(const std::vector<Range>& ranges) const {
    const Cut::Ids read = values_in(study_.is_read);
    if (read.size() < 2) return;
    std::int64_t count = 1;
    for (const int axis : read) {
      if ((count *= ranges[axis].most - ranges[axis].least + 1) > most_combinations) {
        fail(ErrorKind::trace,
             "the function reads the lengths of axes that have over {} combinations.\n"
             "  Read fewer, or narrow them.",
             most_combinations);
      }
    }
    for (std::int64_t combination = 0; combination < count; ++combination) {
      Lengths lengths = base_;
      std::int64_t rest = combination;
      for (const int axis : read) {
        const std::int64_t width = ranges[axis].most - ranges[axis].least + 1;
        lengths[axes_[axis].name] = ranges[axis].least + rest % width;
        rest /= width;
      }
      if (compare(lengths) != Verdict::same) study_.reject(lengths);
    }
  }

  const Study& study_;
  const Assembly& assembly_;
  const std::vector<VariableAxis>& axes_;
  const Lengths& base_;
};

}  // namespace

std::vector<Range> find_ranges(const Study& study, const Assembly& assembly) {
  return RangeSearch(study, assembly).run();
}

}  // namespace wengert::graphs
