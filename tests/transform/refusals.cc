// Compiles as it stands. Each test in refusals.cmake defines one of these macros, and reads the error.

#include "wengert/core.h"

namespace wengert::testing {

struct Pair {
#ifdef REFERENCE_MEMBER
  const Tensor& first;
#else
  Tensor first;
#endif
  Tensor second;
#ifdef MISSING_FIELD
  WG_FIELDS(first)
#else
  WG_FIELDS(first, second)
#endif
};

struct Triple : Pair {
  Tensor third;
};

[[maybe_unused]] static void use([[maybe_unused]] Tensor x, [[maybe_unused]] double number) {
#if defined(DERIVED_FIELD)
  tree::leaves(Triple{{x, x}, x});
#elif defined(MAX)
  max(x, 0);
#elif defined(CAPTURE)
  compile([x] { return x; });
#elif defined(POINTER)
  compile([](const double* /*unused*/) {})(&number);
#elif defined(PLAIN_NUMBERS)
  grad([](std::array<double, 1> a) { return Tensor(a[0]); })(std::array{number});
#elif defined(NUMBER_WRITTEN_BACK)
  compile([](Tensor& t) { t += 1; })(number);
#elif defined(MISTAKES)
  // The test expects these in this order.
  x[0] = 1;
  x[x];
  x[0] += 1;
  sin(std::vector{number});
  grad([](const Tensor& a, const Tensor& b) { return a * b; })(x);
  jacobian([](Tensor& a) { return a; })(x);
  vmap([calls = 0](const Tensor& a) mutable { return a * ++calls; })(x);
  grad([](const Tensor& a) { return a.item(); })(x);
  scan([](const Tensor& total, const Tensor& a) { return total + a; }, x, x);
#endif
}

}  // namespace wengert::testing
