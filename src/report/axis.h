#pragma once

#include <string>
#include <vector>

namespace wengert::report {

/// An axis that runs between round numbers.
class Axis {
 public:
  struct Tick {
    double fraction;
    std::string label;
  };

  enum class Kind {
    value,
    position,  ///< If all values are whole numbers, so are the ticks.
    exponent,  ///< The values are logarithms to the base ten, and the labels their powers.
  };

  /// Covers `values`, which are finite. There may be none, or only one.
  explicit Axis(const std::vector<double>& values, Kind kind = Kind::value);

  /// Where `value` lies: 0 at the start of the axis, and 1 at its end.
  double fraction(double value) const;
  std::vector<Tick> ticks() const;

 private:
  std::vector<Tick> power_ticks() const;

  // The ticks are the multiples of `step_` from `first_` times it to `last_` times it.
  double step_, first_, last_;
  Kind kind_;
};

}  // namespace wengert::report
