#pragma once

#include "graph/cut.h"
#include "graphs/record.h"

namespace wengert::graphs {

/// An axis with no more lengths than this is sampled at all of them.
inline constexpr std::int64_t most_samples = 128;
/// Of the lengths that a function reads, which are all compared: a second or so for a small model.
inline constexpr std::int64_t most_combinations = 65'536;

inline bool is_narrow(Range range) { return range.most - range.least < most_samples; }

inline Lengths with_length(Lengths lengths, const std::string& axis, std::int64_t length) {
  lengths[axis] = length;
  return lengths;
}

/// The function in one mode, traced at samples of the lengths, and the nodes that fit those.
class Study {
 public:
  Study(const Subject& subject, const std::vector<VariableAxis>& axes, Mode mode);

  /// Nothing if the function throws.
  std::optional<Probe> try_probe(const Lengths& lengths) const;
  /// Throws what the function does at `lengths`, or else as `reject` does.
  [[noreturn]] void explain_failure(const Lengths& lengths) const;
  /// For lengths at which the function does something else than at the base.
  [[noreturn]] void reject(const Lengths& lengths) const;

  Subject subject;
  const std::vector<VariableAxis>& axes;
  Mode mode;
  std::optional<Recording> recording;
  Lengths base;                    ///< Those of the probe that the nodes were taken from.
  std::vector<Reading> readings;   ///< In that probe.
  Mask is_read;                    ///< For each axis.
  std::vector<Lengths> set_aside;  ///< The samples that the nodes were not fitted to.

 private:
  void record(bool from_shortest);
  std::vector<Probe> alike_probes(const std::vector<Lengths>& samples);
  void find_read_axes(const std::vector<Lengths>& samples);

  bool has_narrow_ = false;
};

/// The lengths of each axis at which `assembly` is what the function gives.
std::vector<Range> find_ranges(const Study& study, const Assembly& assembly);

}  // namespace wengert::graphs
