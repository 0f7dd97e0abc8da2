#pragma once

#include <string>
#include <vector>

#include "wengert/base/caller.h"

namespace wengert::report {

/// In the units of the axes.
struct Point {
  double x, y;
};

/// Points joined in order. One that is NaN or infinite leaves a gap.
struct Line {
  std::string label;  ///< For the legend; may be empty.
  std::vector<Point> points;
};

/// Lines over one pair of axes, which are scaled to fit them. Any text is safe: none is read as markup.
struct Plot {
  std::string title, x_label, y_label;
  std::vector<Line> lines;
  bool log_y = false;  ///< A logarithmic vertical axis, on which a point that is not positive leaves a gap.
};

/// One SVG picture of `plots`, side by side. Lines of one label have one colour. The text is the same in
/// every locale.
std::string to_svg(const std::vector<Plot>& plots);

/// Writes that picture atomically.
///
///     const report::Line losses{"training", {{1, 0.9}, {2, 0.4}}};
///     report::save_svg("loss.svg", {{.title = "Loss", .x_label = "epoch", .lines = {losses}}});
void save_svg(const std::string& path, const std::vector<Plot>& plots, Caller caller = {});

}  // namespace wengert::report
