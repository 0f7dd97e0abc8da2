#include <fmt/format.h>

#include "instructions/operands.h"
#include "support/kernels.h"

namespace wengert::testing {
namespace {

WG_ON_EACH_INSTRUCTION_SET(Values);

constexpr int samples = 8000;

/// Polygamma rounds once more for each order, and reflection adds up three values.
double bound(const Case& row, double a, double b) {
  return row.opcode == Opcode::polygamma && (a > 1 || b < 0) ? 2 * row.max_ulps + a : row.max_ulps;
}

template <class T>
void expect_accurate(const Case& row, const Operands<T>& in) {
  const std::vector<T> out = run(row.opcode, in);
  for (std::size_t i = 0; i < out.size(); ++i) {
    const T a = in[0][i], b = in[1][i], c = in[2][i];
    const double error = ulps(row, out[i], a, b, c);
    if (error == 0 || error <= bound(row, a, b)) continue;
    FAIL() << fmt::format("{} {} of ({}, {}, {}) gave {}, off by {} ulp", name(type_of<T>), name(row.opcode),
                          a, b, c, out[i], error);
  }
}

TEST(Cases, CoverEveryOpcodeOnItsTypes) {
  const auto expect_row = [](Opcode opcode, bool floating, bool integer) {
    const auto row =
        std::find_if(cases().begin(), cases().end(), [&](auto& row) { return row.opcode == opcode; });
    ASSERT_NE(row, cases().end()) << name(opcode);
    EXPECT_EQ(row->reference != nullptr, floating) << name(opcode);
    EXPECT_EQ(row->integer != nullptr, integer) << name(opcode);
  };
#define BOTH(name, arity) expect_row(Opcode::name, true, true);
#define FLOATING(name, arity) expect_row(Opcode::name, true, false);
#define INTEGRAL(name, arity) expect_row(Opcode::name, false, true);
  WG_ARITHMETIC_OPCODES(BOTH) WG_FLOATING_OPCODES(FLOATING) WG_INTEGER_OPCODES(INTEGRAL)
}

TEST_P(Values, FloatingResultsAreWithinTheirBounds) {
  std::mt19937_64 random(1);
  for (const Case& row : cases()) {
    if (row.reference == nullptr) continue;
    expect_accurate(row, sample_operands<float>(row, samples, random));
    expect_accurate(row, sample_operands<double>(row, samples, random));
  }
}

TEST_P(Values, IntegerResultsAreExact) {
  std::mt19937_64 random(2);
  for (const Case& row : cases()) {
    if (row.integer == nullptr) continue;
    const auto in = sample_operands<std::int64_t>(row, samples / 4, random);
    const auto out = run(row.opcode, in);
    for (std::size_t i = 0; i < out.size(); ++i) {
      ASSERT_EQ(out[i], row.integer(in[0][i], in[1][i], in[2][i]))
          << name(row.opcode) << " of " << in[0][i] << ", " << in[1][i] << ", " << in[2][i];
    }
  }
}

template <class T>
void expect_nan_handled_in_each_lane(const Case& row) {
  constexpr int count = 31;  // The widest vector, and a tail of every narrower one.
  for (int operand = 0; operand < arity(row.opcode); ++operand) {
    for (int lane = 0; lane < count; ++lane) {
      Operands<T> in = {std::vector<T>(count, 1), std::vector<T>(count, 80), std::vector<T>(count, 3)};
      in[operand][lane] = std::numeric_limits<T>::quiet_NaN();
      expect_accurate(row, in);
    }
  }
}

TEST_P(Values, NanCountsInItsOwnLaneAndNoOther) {
  for (const Case& row : cases()) {
    if (row.reference == nullptr) continue;
    expect_nan_handled_in_each_lane<float>(row);
    expect_nan_handled_in_each_lane<double>(row);
  }
}

template <class T>
void expect_exact_results() {
  using enum Opcode;
  const auto apply = [](Opcode opcode, T a, T b = 0) { return run<T>(opcode, {{{a}, {b}}})[0]; };
  for (const Opcode opcode : {exp, exp2, cos, cosh, erfc}) EXPECT_EQ(apply(opcode, 0), 1) << name(opcode);
  for (const Opcode opcode : {tanh, erf}) EXPECT_EQ(apply(opcode, 30), 1) << name(opcode);
  EXPECT_EQ(apply(expm1, -50), -1);
  EXPECT_EQ(apply(hypot, 3, 4), 5);
  for (int n = -120; n <= 120; ++n) {
    EXPECT_EQ(apply(exp2, n), std::ldexp(T(1), n));
    EXPECT_EQ(apply(log2, std::ldexp(T(1), n)), n);
  }
  for (int base = 2; base < 200; ++base) {
    EXPECT_EQ(apply(cbrt, base * base * base), base);
    EXPECT_EQ(apply(pow, base * base, 0.5), base);
    Real power = 1;
    for (int n = 0; static_cast<T>(power) == power && n < 60; ++n, power *= base) {
      EXPECT_EQ(apply(pow, base, n), power) << base << "^" << n;
      EXPECT_TRUE(base != 10 || apply(log10, power) == n) << power;
    }
  }
}

TEST_P(Values, WholeNumberResultsAreExact) {
  expect_exact_results<float>();
  expect_exact_results<double>();
}

TEST_P(Values, RandomBitsMatchThePublishedThreefryAnswers) {
  // Key, counter and result, from the known-answer tests of Random123.
  constexpr std::uint64_t answers[][3] = {{0, 0, 0x99ba4efe'6b200159},
                                          {~0ULL, ~0ULL, 0xbb002be7'1cb996fc},
                                          {0x03707344'13198a2e, 0x85a308d3'243f6a88, 0x483df7a0'c4923a9c}};
  using Numbers = std::vector<std::int64_t>;
  for (const auto& [key, counter, result] : answers) {
    EXPECT_EQ(run<std::int64_t>(Opcode::random_bits, {Numbers(83, key), Numbers(83, counter)}),
              Numbers(83, result));
  }
}

}  // namespace
}  // namespace wengert::testing
