#include "wengert/report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "report/axis.h"
#include "report/text.h"
#include "wengert/io/atomic_file.h"

namespace wengert::report {
namespace {

// In pixels. Text cannot be measured here, so `character_width` is a generous mean for 12-pixel type.
constexpr double panel_width = 520, frame_top = 40, frame_bottom = 320, frame_right = panel_width - 24;
constexpr double legend_top = frame_bottom + 60, row_height = 18, character_width = 7;

// Okabe and Ito's colours, which colour-blind readers can tell apart. Further lines reuse them, dashed.
constexpr std::string_view colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                        "#e69f00", "#56b4e9", "#000"};

// A line with more points than this is clearer without a dot on each.
constexpr std::size_t most_dots = 30;

bool is_finite(const Point& point) { return std::isfinite(point.x) && std::isfinite(point.y); }

Axis axis_of(const Plot& plot, double Point::*coordinate, Axis::Kind kind) {
  std::vector<double> values;
  for (const Line& line : plot.lines) {
    for (const Point& point : line.points) {
      if (is_finite(point)) values.push_back(point.*coordinate);
    }
  }
  return Axis(values, kind);
}

Plot with_logarithms(Plot plot) {
  for (Line& line : plot.lines) {
    for (Point& point : line.points) point.y = std::log10(point.y);
  }
  return plot;
}

/// Gives each line of a plot a style of its own: if it can, the one that its label had in an earlier plot.
class Styles {
 public:
  std::vector<std::size_t> of(const std::vector<Line>& lines) {
    const std::size_t none = -1;
    std::vector<std::size_t> styles(lines.size(), none);
    const auto is_taken = [&](std::size_t style) { return std::ranges::find(styles, style) != styles.end(); };
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const auto earlier = by_label_.find(lines[i].label);
      if (earlier != by_label_.end() && !is_taken(earlier->second)) styles[i] = earlier->second;
    }
    for (std::size_t i = 0, next = 0; i < lines.size(); ++i) {
      if (styles[i] != none) continue;
      while (is_taken(next)) ++next;
      styles[i] = next++;
      if (!lines[i].label.empty()) by_label_.emplace(lines[i].label, styles[i]);
    }
    return styles;
  }

 private:
  std::map<std::string, std::size_t> by_label_;
};

/// The attribute for type of `size`, or as much smaller as lets `text` fit into `room`.
std::string fitted_size(std::string_view text, double size, double room) {
  const double width = character_width * size / 12 * character_count(printable(text));
  return fmt::format(R"(font-size="{:.3g}")", size * room / std::max(width, room));
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    result += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string_view(&c, 1);
  }
  return result;
}

std::string stroke(std::size_t style) {
  return fmt::format(R"(fill="none" stroke="{}" stroke-width="1.8" stroke-linejoin="round"{})",
                     colours[style % std::size(colours)],
                     style < std::size(colours) ? "" : R"( stroke-dasharray="6 3")");
}

/// The elements of one plot.
class Panel {
 public:
  /// With `log_y`, the points of `plot` hold their logarithms.
  Panel(const Plot& plot, const std::vector<std::size_t>& styles)
      : x_(axis_of(plot, &Point::x, Axis::Kind::position)),
        y_(axis_of(plot, &Point::y, plot.log_y ? Axis::Kind::exponent : Axis::Kind::value)) {
    for (const Axis::Tick& tick : y_.ticks())
      frame_left_ = std::max(frame_left_, 40 + character_width * tick.label.size());
    draw_grid();
    const double centre = pixel_x(0.5);
    const double room = frame_right - frame_left_;
    draw_text(centre, frame_top - 14, plot.title,
              R"(text-anchor="middle" font-weight="bold" )" + fitted_size(plot.title, 15, room));
    draw_text(centre, frame_bottom + 36, plot.x_label,
              R"(text-anchor="middle" )" + fitted_size(plot.x_label, 12, room));
    draw_text(-pixel_y(0.5), 20, plot.y_label,
              R"svg(text-anchor="middle" transform="rotate(-90)" )svg" +
                  fitted_size(plot.y_label, 12, frame_bottom));
    for (std::size_t i = 0; i < plot.lines.size(); ++i) draw_line(plot.lines[i].points, styles[i]);
    draw_legend(plot.lines, styles);
  }

  const std::string& svg() const { return svg_; }
  double height() const { return height_; }

 private:
  double pixel_x(double fraction) const { return std::lerp(frame_left_, frame_right, fraction); }
  static double pixel_y(double fraction) { return std::lerp(frame_bottom, frame_top, fraction); }

  void draw_text(double x, double y, std::string_view text, std::string_view attributes) {
    if (!text.empty())
      svg_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, escaped(text));
  }

  void draw_path(std::string_view path, std::string_view attributes) {
    if (!path.empty()) svg_ += fmt::format("<path d=\"{}\" {}/>\n", path, attributes);
  }

  void draw_grid() {
    std::string grid;
    const std::vector<Axis::Tick> columns = x_.ticks();
    std::size_t longest = 0;
    for (const Axis::Tick& tick : columns) longest = std::max(longest, tick.label.size());
    const double spacing = (frame_right - frame_left_) / (columns.size() - 1);
    const auto labelled_every =
        static_cast<std::size_t>(std::ceil(character_width * (longest + 1) / spacing));
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const double x = pixel_x(columns[i].fraction);
      grid += fmt::format("M{:.1f} {}V{}", x, frame_top, frame_bottom);
      if (i % labelled_every == 0)
        draw_text(x, frame_bottom + 17, columns[i].label, R"(text-anchor="middle")");
    }
    for (const Axis::Tick& tick : y_.ticks()) {
      const double y = pixel_y(tick.fraction);
      grid += fmt::format("M{} {:.1f}H{}", frame_left_, y, frame_right);
      draw_text(frame_left_ - 7, y + 4, tick.label, R"(text-anchor="end")");
    }
    draw_path(grid, R"(fill="none" stroke="#e2e2e2")");
    draw_path(fmt::format("M{} {}V{}H{}", frame_left_, frame_top, frame_bottom, frame_right),
              R"(fill="none" stroke="#555")");
  }

  void draw_line(const std::vector<Point>& points, std::size_t style) {
    std::string path;
    for (std::size_t i = 0; i < points.size(); ++i) {
      if (!is_finite(points[i])) continue;
      const double x = pixel_x(x_.fraction(points[i].x)), y = pixel_y(y_.fraction(points[i].y));
      const bool starts = i == 0 || !is_finite(points[i - 1]);
      const bool ends = i + 1 == points.size() || !is_finite(points[i + 1]);
      path += fmt::format("{}{:.1f} {:.1f}", starts ? 'M' : 'L', x, y);
      if (points.size() <= most_dots || (starts && ends)) {
        svg_ += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3\" fill=\"{}\"/>\n", x, y,
                            colours[style % std::size(colours)]);
      }
    }
    draw_path(path, stroke(style));
  }

  /// Below the axes, where it can hide no data.
  void draw_legend(const std::vector<Line>& lines, const std::vector<std::size_t>& styles) {
    constexpr double sample_width = 20, gap = 6;
    double x = frame_left_, y = legend_top;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].label.empty()) continue;
      const double width =
          sample_width + 3 * gap + character_width * character_count(printable(lines[i].label));
      if (x > frame_left_ && x + width > panel_width) {
        x = frame_left_;
        y += row_height;
      }
      draw_path(fmt::format("M{} {}h{}", x, y - 4, sample_width), stroke(styles[i]));
      draw_text(x + sample_width + gap, y, lines[i].label, R"(text-anchor="start")");
      x += width;
      height_ = y + row_height;
    }
  }

  Axis x_, y_;
  double frame_left_ = 0, height_ = legend_top - row_height / 2;
  std::string svg_;
};

}  // namespace

std::string to_svg(const std::vector<Plot>& plots) {
  std::string panels;
  double left = 0, height = frame_bottom;
  Styles styles;
  for (const Plot& plot : plots) {
    const Panel panel(plot.log_y ? with_logarithms(plot) : plot, styles.of(plot.lines));
    panels += fmt::format("<g transform=\"translate({})\">\n{}</g>\n", left, panel.svg());
    left += panel_width;
    height = std::max(height, panel.height());
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}")"
      R"( font-family="sans-serif" font-size="12" fill="#222">)"
      "\n<rect width=\"{0}\" height=\"{1}\" fill=\"#fff\"/>\n{2}</svg>\n",
      std::max(left, panel_width), height, panels);
}

void save_svg(const std::string& path, const std::vector<Plot>& plots, Caller caller) {
  CallScope scope("save_svg", caller);
  AtomicFile file(path);
  file.write(to_svg(plots));
  file.commit();
}

}  // namespace wengert::report
