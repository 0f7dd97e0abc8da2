#pragma once

// The loss and accuracy on one set of images, as a run goes on.

#include <fmt/format.h>
#include <wengert/wengert.h>

#include <cmath>

/// A checkpoint holds tensors, so the points are one, and a resumed run draws the same plot.
struct Curves {
  enum Column { epoch, loss, accuracy };

  std::string label;
  wengert::Tensor points = wengert::zeros({0, 3}, wengert::f64);
  wengert::report::RunningMean recent_loss = {}, recent_accuracy = {};
  WG_FIELDS(label, points, recent_loss, recent_accuracy)

  /// Takes the mean loss and accuracy of this rank's share of a batch. Returns the size of the whole batch.
  std::int64_t add_batch(const std::pair<wengert::Tensor, wengert::Tensor>& own_scores,
                         std::int64_t own_size) {
    const auto scores = wengert::distributed::average(own_scores, own_size);
    const auto size = wengert::distributed::all_reduce(wengert::Tensor(own_size)).item<std::int64_t>();
    recent_loss.add(scores.first, size);
    recent_accuracy.add(scores.second, size);
    return size;
  }

  /// Turns the batches since the last point into a new one.
  void add_point(double epochs_done) {
    points = wengert::concat(
        {points, wengert::tensor({epochs_done, recent_loss.take(), recent_accuracy.take()}, {1, 3})});
    if (!std::isfinite(latest(loss))) {
      throw wengert::Error(wengert::ErrorKind::value,
                           fmt::format("training diverged: the {} loss is not finite.", label));
    }
  }

  double at(std::int64_t point, int column) const { return points[{point, column}].item<double>(); }
  double latest(Column column) const { return at(-1, column); }

  void log(wengert::report::EventWriter& events, std::int64_t step) const {
    events.add_scalar("loss/" + label, latest(loss), step);
    events.add_scalar("accuracy/" + label, latest(accuracy), step);
  }

  wengert::report::Line line(Column column) const {
    wengert::report::Line result{label};
    for (std::int64_t i = 0; i < points.size(0); ++i) result.points.push_back({at(i, epoch), at(i, column)});
    return result;
  }
};

inline void save_curves(const std::string& path, const Curves& training, const Curves& test) {
  const auto plot = [&](const char* title, const char* measure, Curves::Column column) {
    return wengert::report::Plot{title, "epoch", measure, {training.line(column), test.line(column)}};
  };
  wengert::report::save_svg(path, {plot("Loss", "cross-entropy", Curves::loss),
                                   plot("Accuracy", "share correct", Curves::accuracy)});
}
