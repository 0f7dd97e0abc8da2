#include "report/progress_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/text.h"

namespace wengert::report {
namespace {

std::string clock_time(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// Each starts with its gap, and is empty while it is not known.
struct Figures {
  std::string loss, rate, time;
};

Figures figures_of(const Progress& progress) {
  Figures figures;
  if (const std::optional<double> loss = progress.loss) {
    const bool is_moderate = *loss == 0 || (std::abs(*loss) >= 1e-3 && std::abs(*loss) < 1e4);
    figures.loss = is_moderate ? fmt::format("  loss {:.4f}", *loss) : fmt::format("  loss {:.2e}", *loss);
  }
  if (progress.done == progress.done_before || progress.seconds <= 0) return figures;
  const double rate = (progress.done - progress.done_before) / progress.seconds;
  figures.rate = fmt::format("  {:.{}f} {}/s", rate, rate < 10 ? 2 : 0, printable(progress.unit));
  figures.time = progress.done < progress.total
                     ? "  " + clock_time((progress.total - progress.done) / rate) + " left"
                     : "  took " + clock_time(progress.seconds);
  return figures;
}

std::string bar(double fraction, int length) {
  std::string cells(static_cast<int>(fraction * length), '=');
  cells += '>';
  cells.resize(length, ' ');
  return " [" + cells + "]";
}

}  // namespace

std::string progress_line(const Progress& progress, std::optional<int> width) {
  const double fraction = std::min(static_cast<double>(progress.done) / progress.total, 1.0);
  const int percent = std::min<std::int64_t>(100 * progress.done / progress.total, 100);
  const std::string label = progress.label.empty() ? "" : printable(progress.label) + " ";
  const auto [loss, rate, time] = figures_of(progress);
  const std::string share = fmt::format("{:3}%", percent), head = label + share, tail = loss + rate + time;
  if (!width) return head + tail;

  // The bar grows in steps, so that it holds still as the figures gain and lose digits.
  constexpr int step = 10, longest = 40, frame = 3;
  const int room = *width - character_count(head + tail) - frame;
  if (room >= step) return head + bar(fraction, std::min(room / step * step, longest)) + tail;
  // A number that is cut short reads as another, so each part is shown whole or not at all.
  const std::string lines[] = {head + tail, head + loss + time, share + loss + time, share + loss, share};
  for (const std::string& line : lines) {
    if (character_count(line) <= *width) return line;
  }
  return "";
}

}  // namespace wengert::report
