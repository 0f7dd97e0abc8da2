#include "wengert/transform/checks.h"

#include <algorithm>
#include <cmath>

#include "tensor/operands.h"
#include "tensor/trace.h"
#include "wengert/tensor/random.h"
#include "wengert/tensor/tree_math.h"
#include "wengert/transform/compile.h"

namespace wengert::detail {
namespace {

double epsilon_of(const Tensors& tensors) {
  double epsilon = 0x1p-52;
  for (const Tensor& tensor : tensors) {
    const DType dtype = real_type(tensor.dtype());
    epsilon = std::max(epsilon, dtype == f32 ? 0x1p-23 : dtype == f16 ? 0x1p-10 : dtype == bf16 ? 0x1p-7 : 0);
  }
  return epsilon;
}

Tensor random_like(const Tensor& x, Rng& rng) {
  return is_inexact(x.dtype()) ? rng.normal(x.shape(), x.dtype()).to(x.device()) : x;
}

template <class T>
double inner_product(const T& a, const T& b) {
  const auto widen = [](const Tensor& x) {
    return is_inexact(x.dtype()) ? cast(x, promote(x.dtype(), f64)) : x;
  };
  return tree::dot(tree::map(widen, a), tree::map(widen, b)).template item<double>();
}

}  // namespace

std::vector<Spec> trace_shapes(FunctionRef<AnyTree(FunctionRef<Tensor(const Spec&)>)> run) {
  const auto trace = std::make_shared<Trace>("shapes");
  const TracingScope scope(*trace);
  const BakeScope baking;
  const AnyTree result = run([&](const Spec& spec) {
    check_size(spec.shape);
    return trace->input(spec, false);
  });
  std::vector<Spec> specs;
  const Caller for_user({}, __FILE__, __LINE__, false);  // Who gets the lengths, as `Graph::trace` must know.
  for (const Tensor& tensor : leaves(result)) specs.push_back(tensor.spec(for_user));
  return specs;
}

double check_gradient(TreeRef x, FunctionRef<Tensors(const Tensors&)> function,
                      std::optional<double> tolerance, Caller caller) {
  constexpr int directions = 3;
  const Tensors point = leaves(x);
  const auto [values, pullback] = vjp(function, point);
  Rng rng(0);
  const Tensors weights = tree::map([&](const Tensor& value) { return random_like(value, rng); }, values);
  const Tensors gradients = pullback(weights);

  // This step balances a central difference's truncation against rounding, and both are then about its
  // square.
  const double epsilon = std::max(epsilon_of(point), epsilon_of(values));
  const double relative_step = std::cbrt(epsilon);
  const double allowed = tolerance.value_or(std::min(0.2, 1000 * relative_step * relative_step));
  const double rounding = epsilon * std::sqrt(inner_product(values, values));

  double worst = 0;
  std::size_t position = 0;
  for_each_leaf(x, [&, &values = values](Tensor& tensor, const Leaf& leaf) {
    for (int trial = 0; trial < directions && tree::is_trained(tensor, leaf) && tensor.size() > 0; ++trial) {
      const Tensor direction = random_like(tensor, rng) * maximum(abs(tensor), 0.1);
      const auto moved_by = [&](double step) {
        Tensors moved = point;
        moved[position] = tensor + step * direction;
        return tree::subtract(function(moved), values);
      };
      const double numeric =
          inner_product(weights, tree::subtract(moved_by(relative_step), moved_by(-relative_step))) /
          (2 * relative_step);
      const double analytic = inner_product(gradients[position], direction);
      // The size that the two would typically have, so that a direction in which they happen to cancel does
      // not fail.
      const Tensor terms = gradients[position] * direction;
      const double scale = std::max(std::abs(numeric), std::sqrt(inner_product(terms, terms)));
      const double gap = std::abs(numeric - analytic);
      const bool may_be_rounding = !(gap <= allowed * scale) && gap <= 8 * rounding / relative_step;
      if (may_be_rounding && epsilon > 0x1p-52) {
        CallScope scope("check_gradient", caller);
        fail(ErrorKind::value,
             "in this precision, rounding hides whether {} or {} is the derivative.\n  Check in f64.",
             analytic, numeric);
      }
      const double difference = may_be_rounding || gap == 0 ? 0 : gap / scale;
      if (!(difference <= allowed)) {
        CallScope scope("check_gradient", caller);
        fail(ErrorKind::value,
             "the derivative in {} is {} along a random direction, but finite differences give {}.",
             leaf.name().empty() ? "the argument" : '"' + leaf.name() + '"', analytic, numeric);
      }
      worst = std::max(worst, difference);
    }
    ++position;
  });
  return worst;
}

}  // namespace wengert::detail
