#include "instructions/cases.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace wengert::testing {
namespace {

using Int = std::int64_t;
using Wide = __int128;

constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
constexpr Real infinity = std::numeric_limits<Real>::infinity();

// Half an ulp, and the reference's own rounding.
constexpr double correctly_rounded = 0.501;

Real remainder_of(Point p) {
  const Real rest = std::fmod(p.a, p.b);
  if (rest == 0) return std::copysign(0.0L, p.b);
  return std::signbit(rest) == std::signbit(p.b) ? rest : rest + p.b;
}

Real floored_quotient(Point p) {
  if (p.b == 0) return p.a / p.b;
  const Real rest = std::fmod(p.a, p.b);
  const Real floored = std::rint((p.a - rest) / p.b) - (rest != 0 && std::signbit(rest) != std::signbit(p.b));
  return floored == 0 ? std::copysign(0.0L, p.a / p.b) : floored;
}

Wide floored_quotient(Wide a, Wide b) { return (a - (a % b + b) % b) / b; }

Int integer_power(Int base, Int exponent, Int) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  if (exponent == 0) return 1;
  const Wide root = integer_power(base, exponent / 2, 0);
  return static_cast<Int>(static_cast<Int>(root * root) * Wide{exponent % 2 == 0 ? 1 : base});
}

Int threefry(Int key, Int counter, Int) {
  constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto k = std::bit_cast<std::array<std::uint32_t, 2>>(key);
  const std::uint32_t schedule[] = {k[0], k[1], k[0] ^ k[1] ^ 0x1BD11BDA};
  auto [x, y] = std::bit_cast<std::array<std::uint32_t, 2>>(counter);
  for (int round = 0; round <= 20; ++round) {
    if (round % 4 == 0) x += schedule[round / 4 % 3], y += schedule[(round / 4 + 1) % 3] + round / 4;
    if (round < 20) x += y, y = std::rotl(y, rotations[round % 8]) ^ x;
  }
  return std::bit_cast<Int>(std::array{x, y});
}

/// The size of the term that a pole at this distance adds to polygamma.
Real pole_term(int order, Real distance) {
  Real term = 1 / distance;
  for (int factor = 1; factor <= order; ++factor) term *= factor / distance;
  return term;
}

/// The recurrence, out to where five terms of the asymptotic series are exact. Far to the left, the
/// reflection formula with the derivatives of the cotangent.
Real polygamma(int n, Real x) {
  const Real sign = n % 2 == 0 ? -1 : 1;
  if (std::isnan(x) || x == -infinity) return nan;
  if (x == 0) return sign * pole_term(n, x);
  if (x < 0 && x == std::floor(x)) return n % 2 == 0 ? nan : infinity;
  // Half way between two poles their terms cancel exactly, which the sums below would miss.
  if (x < 0 && n % 2 == 0 && x - std::floor(x) == 0.5) return polygamma(n, 1 - x);
  if (x < -50) {
    // Each derivative of cot is a polynomial in cot.
    std::vector<Real> terms(n + 3);
    terms[1] = 1;
    for (int step = 0; step < n; ++step) {
      const std::vector<Real> last = terms;
      for (int k = 0; k <= n + 1; ++k)
        terms[k] = -(k + 1) * last[k + 1] - (k > 0 ? (k - 1) * last[k - 1] : 0);
    }
    const Real pi = std::numbers::pi_v<Real>, cot = 1 / std::tan(pi * (x - std::rint(x)));
    Real derivative = 0;
    for (int k = n + 1; k >= 0; --k) derivative = derivative * cot + terms[k];
    return -sign * polygamma(n, 1 - x) - std::pow(pi, n + 1) * derivative;
  }
  const int steps = x < 60 + 5 * n ? static_cast<int>(61 + 5 * n - x) : 0;
  const Real y = x + steps;
  Real sum = (n == 0 ? -std::log(y) : pole_term(n - 1, y)) + pole_term(n, y) / 2;
  constexpr Real bernoulli[] = {1.0L / 6, -1.0L / 30, 1.0L / 42, -1.0L / 30, 5.0L / 66};
  for (int j = 1; j <= 5; ++j)
    sum += bernoulli[j - 1] / std::tgamma(2.0L * j + 1) * pole_term(n + 2 * j - 1, y);
  for (int k = steps - 1; k >= 0; --k) sum += pole_term(n, x + k);
  return sign * sum;
}

Real polygamma(Point p) {
  return p.a >= 0 && p.a <= 100 && p.a == std::floor(p.a) ? polygamma(p.a, p.b) : nan;
}

Real polygamma_scale(Point p) {
  const Real nearest_pole = p.b < 0 ? pole_term(p.a, std::abs(p.b - std::rint(p.b))) : 0;
  return p.a == 0 ? std::max(nearest_pole, 1.0L) : nearest_pole;
}

Real smaller(Real a, Real b) { return std::isnan(a) || std::isnan(b) ? nan : std::min(a, b); }

}  // namespace

#define REAL(formula) [](Point p) -> Real { return formula; }
#define INTEGER(formula)                                                       \
  []([[maybe_unused]] Int a, [[maybe_unused]] Int b, [[maybe_unused]] Int c) { \
    return static_cast<Int>(formula);                                          \
  }

const std::vector<Case>& cases() {
  using enum Opcode;
  // clang-format off
  static const std::vector<Case> rows = {
      {.opcode = add, .reference = REAL(p.a + p.b), .max_ulps = correctly_rounded, .integer = INTEGER(Wide{a} + b)},
      {.opcode = subtract, .reference = REAL(p.a - p.b), .max_ulps = correctly_rounded,
       .integer = INTEGER(Wide{a} - b)},
      {.opcode = multiply, .reference = REAL(p.a * p.b), .max_ulps = correctly_rounded,
       .integer = INTEGER(Wide{a} * b)},
      {.opcode = negative, .reference = REAL(-p.a), .integer = INTEGER(-Wide{a})},
      {.opcode = abs, .reference = REAL(std::abs(p.a)), .integer = INTEGER(a < 0 ? -Wide{a} : a)},
      // Either zero may win a tie.
      {.opcode = minimum, .reference = REAL(smaller(p.a, p.b)), .integer = INTEGER(std::min(a, b)),
       .alternative = REAL(smaller(p.b, p.a))},
      {.opcode = maximum, .reference = REAL(-smaller(-p.a, -p.b)), .integer = INTEGER(std::max(a, b)),
       .alternative = REAL(-smaller(-p.b, -p.a))},
      {.opcode = floor_divide, .reference = floored_quotient, .max_ulps = correctly_rounded,
       .integer = INTEGER(b == 0 ? 0 : floored_quotient(a, b))},
      {.opcode = remainder, .reference = remainder_of, .max_ulps = correctly_rounded,
       .integer = INTEGER(b == 0 ? 0 : a - b * floored_quotient(a, b))},
      {.opcode = pow, .reference = REAL(std::pow(p.a, p.b)), .max_ulps = 4, .busy = {0, 30}, .integer = integer_power},
      {.opcode = equal, .reference = REAL(p.a == p.b), .integer = INTEGER(a == b)},
      {.opcode = not_equal, .reference = REAL(p.a != p.b), .integer = INTEGER(a != b)},
      {.opcode = less, .reference = REAL(p.a < p.b), .integer = INTEGER(a < b)},
      {.opcode = less_equal, .reference = REAL(p.a <= p.b), .integer = INTEGER(a <= b)},
      {.opcode = where, .reference = REAL(p.a != 0 ? p.b : p.c), .integer = INTEGER(a != 0 ? b : c)},

      {divide, REAL(p.a / p.b), correctly_rounded},
      {.opcode = multiply_add, .reference = REAL(std::fma(p.a, p.b, p.c)), .max_ulps = correctly_rounded,
       .alternative = REAL(p.rounded_product + p.c)},
      {chain, REAL(p.a == 0 || p.b == 0 ? 0 : p.a * p.b), correctly_rounded},
      {copysign, REAL(std::copysign(p.a, p.b))},
      {floor, REAL(std::floor(p.a))},
      {ceil, REAL(std::ceil(p.a))},
      {trunc, REAL(std::trunc(p.a))},
      {round, REAL(std::rint(p.a))},
      {sqrt, REAL(std::sqrt(p.a)), correctly_rounded, {0, 4}},
      {cbrt, REAL(std::cbrt(p.a)), 4},
      {hypot, REAL(std::hypot(p.a, p.b)), 4},
      {exp, REAL(std::exp(p.a)), 4, {-105, 90}},
      {exp2, REAL(std::exp2(p.a)), 4, {-152, 130}},
      {expm1, REAL(std::expm1(p.a)), 4, {-20, 90}},
      {log, REAL(std::log(p.a)), 4, {0, 4}},
      {log2, REAL(std::log2(p.a)), 4, {0, 4}},
      {log10, REAL(std::log10(p.a)), 4, {0, 4}},
      {log1p, REAL(std::log1p(p.a)), 4, {-1, 3}},
      {sin, REAL(std::sin(p.a)), 4, {-2e5, 2e5}},
      {cos, REAL(std::cos(p.a)), 4, {-2e5, 2e5}},
      {tan, REAL(std::tan(p.a)), 4, {-2e5, 2e5}},
      {asin, REAL(std::asin(p.a)), 4, {-1, 1}},
      {acos, REAL(std::acos(p.a)), 4, {-1, 1}},
      {atan, REAL(std::atan(p.a)), 4, {-3, 3}},
      {atan2, REAL(std::atan2(p.a, p.b)), 4},
      {sinh, REAL(std::sinh(p.a)), 4, {-90, 90}},
      {cosh, REAL(std::cosh(p.a)), 4, {-90, 90}},
      {tanh, REAL(std::tanh(p.a)), 4},
      {asinh, REAL(std::asinh(p.a)), 4, {-3, 3}},
      {acosh, REAL(std::acosh(p.a)), 4, {1, 3}},
      {atanh, REAL(std::atanh(p.a)), 4, {-1, 1}},
      {erf, REAL(std::erf(p.a)), 4, {-4.5, 4.5}},
      {erfc, REAL(std::erfc(p.a)), 4, {-2, 10.5}},
      {.opcode = lgamma, .reference = REAL(std::lgamma(p.a)), .max_ulps = 4, .busy = {0, 12},
       .scale = [](Point) { return 1.0L; }},
      {.opcode = Opcode::polygamma, .reference = testing::polygamma, .max_ulps = 4, .busy = {0, 12},
       .scale = polygamma_scale},

      {.opcode = shift_right, .integer = INTEGER(b >= 0 && b < 64 ? static_cast<std::uint64_t>(a) >> b : 0)},
      {.opcode = random_bits, .integer = threefry},
  };
  // clang-format on
  return rows;
}

}  // namespace wengert::testing
