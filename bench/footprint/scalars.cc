// A file with no tensors: a gradient, a derivative and a recording. Only its compilation is timed.

#include <wengert/scalar.h>

namespace wg = wengert;

double differentiate(const std::vector<double>& x, const std::vector<double>& other_x) {
  const auto rosenbrock = [](const auto& x) {
    return 100 * wg::square(x[1] - x[0] * x[0]) + wg::pow(1 - x[0], 2);
  };
  const std::vector<double> gradient = wg::scalar::gradient(rosenbrock, x);
  const double slope = wg::scalar::derivative([](auto t) { return t > 0 ? t * wg::sin(t) : -t; }, x[0]);
  auto tape = wg::scalar::record(rosenbrock, x);
  return gradient[0] + slope + tape.gradient(other_x)[0];
}
