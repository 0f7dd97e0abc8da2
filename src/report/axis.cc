#include "report/axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace wengert::report {
namespace {

// Far enough from the limits of double that no span or step overflows or vanishes.
constexpr double largest = 1e300, least_span = 1e-300;
// Closer values would need labels too long to read, so they are drawn as equal.
constexpr double least_relative_span = 1e-9;
constexpr int most_steps = 7;

double bounded(double value) { return std::clamp(value, -largest, largest); }

/// The smallest of 1, 2 and 5 times a power of ten that is at least `value`.
double round_step(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= value) return factor * power;
  }
  return 10 * power;
}

}  // namespace

Axis::Axis(const std::vector<double>& values, Kind kind) : kind_(kind) {
  double low = 0, high = 1;
  if (!values.empty()) {
    low = bounded(*std::min_element(values.begin(), values.end()));
    high = bounded(*std::max_element(values.begin(), values.end()));
  }
  if (high - low <= std::max(std::abs(high) * least_relative_span, least_span)) {
    const double margin = std::abs(high) > least_span ? std::abs(high) / 10 : 1;
    low -= margin;
    high += margin;
  }
  step_ = round_step((high - low) / most_steps);
  // There is no epoch 1.5.
  const bool are_whole = std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
  if (kind == Kind::exponent || (kind == Kind::position && are_whole)) step_ = std::max(step_, 1.0);
  // A value on a tick, give or take rounding, needs no further one.
  constexpr double slack = 1e-6;
  first_ = std::floor(low / step_ + slack);
  last_ = std::max(std::ceil(high / step_ - slack), first_ + 1);
}

double Axis::fraction(double value) const { return (bounded(value) / step_ - first_) / (last_ - first_); }

std::vector<Axis::Tick> Axis::power_ticks() const {
  // Over a few decades, the powers alone would be too far apart to read a value between them.
  const bool is_short = (last_ - first_) * step_ <= 3;
  std::vector<Tick> ticks;
  for (int i = 0; i <= last_ - first_; ++i) {
    const int exponent = static_cast<int>((first_ + i) * step_);
    for (const int factor : {1, 2, 5}) {
      if (factor > 1 && (!is_short || i == last_ - first_)) break;
      ticks.push_back({fraction(exponent + std::log10(factor)),
                       std::abs(exponent) <= 4 ? fmt::format("{:g}", factor * std::pow(10, exponent))
                                               : fmt::format("{}e{:+03}", factor, exponent)});
    }
  }
  return ticks;
}

std::vector<Axis::Tick> Axis::ticks() const {
  if (kind_ == Kind::exponent) return power_ticks();
  const double reach = std::max(std::abs(first_), std::abs(last_));
  const bool is_moderate = step_ >= 1e-5 && reach * step_ < 1e7;
  const int decimals = std::max(0, static_cast<int>(std::ceil(-std::log10(step_) - 0.1)));
  const int digits = static_cast<int>(std::log10(reach)) + 2;
  std::vector<Tick> ticks;
  for (int i = 0; i <= last_ - first_; ++i) {
    const double value = (first_ + i) * step_;
    ticks.push_back({i / (last_ - first_), is_moderate ? fmt::format("{:.{}f}", value, decimals)
                                                       : fmt::format("{:.{}g}", value, digits)});
  }
  return ticks;
}

}  // namespace wengert::report
