#include "implicit_solver.h"

#include "control/agreement.h"

namespace wengert::testing {
namespace {

TEST(ImplicitSolver, HasTheGradientOfManyPlainIterations) {
  Rng rng = seeded(2);
  const Tensor weight = 0.15 * rng.normal({4, 4}, f64), inputs = rng.normal({3, 4}, f64);
  const auto unrolled = [](const Tensor& w, const Tensor& x) {
    Tensor z = zeros_like(x);
    for (int step = 0; step < 100; ++step) z = tanh(matmul(w, z) + x);
    return z;
  };
  const auto gradient_through = [](auto solver) {
    return grad<0, 1>([](const Tensor& w, const Tensor& xs) {
      return sum(sin(vmap([&](const Tensor& x) { return decltype(solver){}(w, x); })(xs)));
    });
  };
  const auto implicit =
      gradient_through([](const Tensor& w, const Tensor& x) { return example::equilibrium(w, x); });
  const auto [of_weight, of_inputs] = gradient_through(unrolled)(weight, inputs);
  for (const auto& found : {implicit(weight, inputs), compile(implicit)(weight, inputs)}) {
    expect_close(std::get<0>(found), of_weight, 1e-10);
    expect_close(std::get<1>(found), of_inputs, 1e-10);
  }
}

}  // namespace
}  // namespace wengert::testing
