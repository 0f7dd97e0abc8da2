#include "wengert/optim/lbfgs.h"

#include <cmath>

#include "base/fail.h"
#include "optim/lbfgs_history.h"
#include "optim/line_search.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/products.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/tensor/tree_math.h"

namespace wengert::optim {
namespace {

using wengert::detail::for_each_trained;
using wengert::detail::TreeRef;
using Objective = FunctionRef<std::pair<Tensor, Tensor>(const Tensor&)>;

// A trial can change the step tenfold, so this corrects a first guess that is out by many orders of
// magnitude.
constexpr int max_trials = 30;

struct Point {
  Tensor position, gradient;
  double value = 0;
};

void check(const LbfgsOptions& options) {
  if (options.history < 1) fail(ErrorKind::value, "history must be at least 1, not {}.", options.history);
  const std::pair<std::string_view, double> limits[] = {{"max_iterations", options.max_iterations},
                                                        {"max_evaluations", options.max_evaluations},
                                                        {"gradient_tolerance", options.gradient_tolerance},
                                                        {"decrease_tolerance", options.decrease_tolerance}};
  for (const auto& [option, value] : limits) {
    if (!(value >= 0)) fail(ErrorKind::value, "{} must be at least 0, not {}.", option, value);
  }
}

/// No CallScope spans a call of the objective, whose operations must name their own lines.
class Minimiser {
 public:
  Minimiser(Objective objective, const Tensor& start, const LbfgsOptions& options, const Site& site)
      : objective_(objective), options_(options), site_(site), history_(options.history, start) {
    move_to(evaluate(start));
    if (std::isfinite(progress_.value) && std::isfinite(progress_.gradient_size)) return;
    const CallScope scope(site_);
    fail(ErrorKind::value,
         "the start must be finite, but its value is {} and its gradient's size {}.\n"
         "  A wg::FiniteCheck finds the operation at fault.",
         progress_.value, progress_.gradient_size);
  }

  const LbfgsProgress& progress() const { return progress_; }

  LbfgsStop run(FunctionRef<void(const Tensor&)> accept) {
    while (progress_.gradient_size > options_.gradient_tolerance) {
      if (progress_.iterations == options_.max_iterations) return LbfgsStop::iteration_limit;
      const double before = here_.value;
      if (!take_step()) {
        if (trials_left() == 0) return LbfgsStop::evaluation_limit;
        if (history_.empty()) return LbfgsStop::no_descent;
        history_.clear();  // It may have misled the search, so the gradient gets a turn.
        continue;
      }
      ++progress_.iterations;
      accept(here_.position);
      if (options_.callback && !options_.callback(progress_)) return LbfgsStop::callback;
      if (before - here_.value <= options_.decrease_tolerance * std::abs(before) &&
          progress_.gradient_size > options_.gradient_tolerance)
        return LbfgsStop::small_decrease;
    }
    return LbfgsStop::small_gradient;
  }

 private:
  Point evaluate(const Tensor& position) {
    ++progress_.evaluations;
    const auto [value, gradient] = objective_(position);
    const CallScope scope(site_);
    if (value.size() != 1 || is_complex(value.dtype()))
      fail(ErrorKind::value, "the objective's value must be one real number, not {}.", value.spec());
    if (gradient.size() != position.size()) {
      fail(ErrorKind::shape, "there are {} unknowns, but the gradient has {} components.", position.size(),
           gradient.size());
    }
    return {position, gradient, value.item<double>()};
  }

  void move_to(Point point) {
    here_ = std::move(point);
    progress_.value = here_.value;
    progress_.gradient_size = amax(abs(here_.gradient)).item<double>();
  }

  int trials_left() const {
    if (options_.max_evaluations == 0) return max_trials;
    return std::min(max_trials, options_.max_evaluations - progress_.evaluations);
  }

  /// Returns whether it found a point to move to.
  bool take_step() {
    // With nothing known of the curvature, the first trial moves no unknown by more than 1.
    const Tensor direction =
        history_.empty() ? here_.gradient / -progress_.gradient_size : history_.direction(here_.gradient);
    const auto on_line = [&](double step, const Point& point) {
      return LinePoint{step, point.value, dot(point.gradient, direction).item<double>()};
    };
    const LinePoint start = on_line(0, here_);
    if (!(start.slope < 0)) return false;

    Point latest, best;
    const auto try_step = [&](double step) {
      latest = evaluate(here_.position + step * direction);
      return on_line(step, latest);
    };
    const auto keep = [&] { best = latest; };
    const LinePoint end = search_line(try_step, keep, start, trials_left());
    // Where rounding flattens the value, only a flatter slope shows progress.
    const bool curves_up = end.slope > start.slope;
    if (end.value == start.value && !curves_up) return false;
    if (curves_up) history_.add(end.step * direction, best.gradient - here_.gradient);
    move_to(std::move(best));
    return true;
  }

  Objective objective_;
  const LbfgsOptions& options_;
  Site site_;
  LbfgsHistory history_;
  Point here_;
  LbfgsProgress progress_;
};

}  // namespace

std::string_view describe(LbfgsStop stop) {
  constexpr std::string_view clauses[] = {"the gradient is small",       "the value has stopped falling",
                                          "nothing lower lies downhill", "the iterations are used up",
                                          "the evaluations are used up", "the callback said to stop"};
  return clauses[static_cast<int>(stop)];
}

Tensor detail::to_real_vector(TreeRef tree) {
  std::vector<Tensor> parts;
  for_each_trained(tree, [&](const Tensor& tensor) {
    parts.push_back(real(tensor));
    if (is_complex(tensor.dtype())) parts.push_back(imag(tensor));
  });
  return cast(tree::flatten(parts), f64);
}

void detail::from_real_vector(TreeRef tree, const Tensor& vector) {
  std::int64_t end = 0;
  for_each_trained(tree, [&](Tensor& tensor) {
    const auto next_part = [&] {
      end += tensor.size();
      return reshape(vector[slice(end - tensor.size(), end)], tensor.shape());
    };
    Tensor values = next_part();
    if (is_complex(tensor.dtype())) values = make_complex(values, next_part());
    tensor = cast(values, tensor.dtype());
  });
}

LbfgsResult detail::lbfgs(Objective objective, const Tensor& start, FunctionRef<void(const Tensor&)> accept,
                          const LbfgsOptions& options, Caller caller) {
  const Site site{"lbfgs", caller};
  {
    const CallScope scope(site);
    check(options);
    if (start.size() == 0) fail(ErrorKind::value, "there is nothing to vary.");
  }
  Minimiser minimiser(objective, start, options, site);
  const LbfgsStop stop = minimiser.run(accept);
  return {minimiser.progress(), stop};
}

}  // namespace wengert::optim
