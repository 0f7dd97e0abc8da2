#include "cpu/products/winograd_transforms.h"

#include <algorithm>
#include <array>

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/products/winograd_transforms.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE::products {
namespace {

using V = Vector<float>;

HWY_INLINE V all(double value) { return hn::Set(Tag<float>(), static_cast<float>(value)); }
HWY_INLINE V scaled(double factor, V x) { return factor == 1 ? x : hn::Mul(all(factor), x); }
HWY_INLINE V scaled_plus(double factor, V x, V y) {
  return factor == 1 ? hn::Add(x, y) : hn::MulAdd(all(factor), x, y);
}
HWY_INLINE V minus_scaled(V y, double factor, V x) {
  return factor == 1 ? hn::Sub(y, x) : hn::NegMulAdd(all(factor), x, y);
}

/// The method evaluates polynomials at 0, at pairs of opposite points, and at infinity, in that order.
template <int Tile>
struct Points {
  static constexpr int count = Tile + 2, pairs = Tile / 2;

  /// These round less than the usual 1 and 2, and their powers are still exact.
  static constexpr double at(int pair) { return Tile == 2 ? 1 : pair == 0 ? 0.75 : 1.5; }
  static constexpr double squared(int pair) { return at(pair) * at(pair); }
  static constexpr double power(int pair, int n) {
    return (n % 2 == 1 ? at(pair) : 1) * (n >= 2 ? squared(pair) : 1);
  }
  /// Lagrange's weights: one over the product of a point's differences from the other finite ones.
  static constexpr double zero_weight = Tile == 2 ? -1 : 1 / (squared(0) * squared(1));
  static constexpr double weight(int pair) {
    return 1 / (2 * squared(pair) * (Tile == 2 ? 1 : squared(pair) - squared(1 - pair)));
  }
};

/// B'. A point's row holds the coefficients of the polynomial whose roots are the other finite points.
template <int Tile>
struct InputRule {
  using P = Points<Tile>;
  static constexpr int pixels = P::count, points = P::count;

  static HWY_INLINE void to_points(const V (&x)[pixels], V (&y)[points]) {
    WG_UNROLLED for (int end = 0; end < 2; ++end) {
      if constexpr (Tile == 2) {
        y[3 * end] = hn::Sub(x[end + 2], x[end]);
      } else {
        y[5 * end] = scaled_plus(P::squared(0) * P::squared(1), x[end],
                                 minus_scaled(x[end + 4], P::squared(0) + P::squared(1), x[end + 2]));
      }
    }
    WG_UNROLLED for (int pair = 0; pair < P::pairs; ++pair) {
      V even = x[2], odd = x[1];
      if constexpr (Tile == 4) {
        even = minus_scaled(x[4], P::squared(1 - pair), even);
        odd = minus_scaled(x[3], P::squared(1 - pair), odd);
      }
      y[2 * pair + 1] = scaled_plus(P::at(pair), odd, even);
      y[2 * pair + 2] = minus_scaled(even, P::at(pair), odd);
    }
  }
};

/// A, or with `Weighted` G: the values at the points of a polynomial with `Terms` coefficients.
template <int Tile, int Terms, bool Weighted>
struct PolynomialRule {
  using P = Points<Tile>;
  static constexpr int pixels = Terms, points = P::count;

  static HWY_INLINE void to_points(const V (&x)[pixels], V (&y)[points]) {
    y[0] = scaled(Weighted ? P::zero_weight : 1, x[0]);
    WG_UNROLLED for (int pair = 0; pair < P::pairs; ++pair) {
      V even = x[0], odd = x[1];
      if constexpr (Terms > 2) even = scaled_plus(P::squared(pair), x[2], even);
      if constexpr (Terms > 3) odd = scaled_plus(P::squared(pair), x[3], odd);
      const double weight = Weighted ? P::weight(pair) : 1;
      even = scaled(weight, even);
      y[2 * pair + 1] = scaled_plus(weight * P::at(pair), odd, even);
      y[2 * pair + 2] = minus_scaled(even, weight * P::at(pair), odd);
    }
    y[points - 1] = x[Terms - 1];
  }

  /// The transpose.
  static HWY_INLINE void from_points(const V (&y)[points], V (&x)[pixels]) {
    x[0] = scaled(Weighted ? P::zero_weight : 1, y[0]);
    x[Terms - 1] = y[points - 1];
    WG_UNROLLED for (int pair = 0; pair < P::pairs; ++pair) {
      const V even = hn::Add(y[2 * pair + 1], y[2 * pair + 2]),
              odd = hn::Sub(y[2 * pair + 1], y[2 * pair + 2]);
      WG_UNROLLED for (int n = 0; n < Terms; ++n) {
        const double factor = P::power(pair, n) * (Weighted ? P::weight(pair) : 1);
        const bool started = pair > 0 || n == 0 || n == Terms - 1;
        const V term = n % 2 == 0 ? even : odd;
        x[n] = started ? scaled_plus(factor, term, x[n]) : scaled(factor, term);
      }
    }
  }
};

/// Applies `rule` to each row of a square, then to each column.
template <int From, int To, class Rule, class Load, class Store>
HWY_INLINE void transform_square(Rule rule, Load load, Store store) {
  V halfway[From][To];
  WG_UNROLLED for (int row = 0; row < From; ++row) {
    V line[From];
    WG_UNROLLED for (int column = 0; column < From; ++column) line[column] = load(row, column);
    rule(line, halfway[row]);
  }
  WG_UNROLLED for (int column = 0; column < To; ++column) {
    V line[From], result[To];
    WG_UNROLLED for (int row = 0; row < From; ++row) line[row] = halfway[row][column];
    rule(line, result);
    WG_UNROLLED for (int row = 0; row < To; ++row) store(row, column, result[row]);
  }
}

/// Calls `visit(channel, exists)` for each vector of channels. The last may overlap the one before.
template <int Side, class Visit>
HWY_INLINE void sweep_channels(const Square& square, Visit visit) {
  const auto bits = [](Range range) { return (1U << range.end) - (1U << range.begin); };
  const unsigned rows = bits(square.rows), columns = bits(square.columns);
  const auto sweep = [&](auto exists) HWY_ATTR {
    for (Index channel = 0; channel < square.channels; channel += width<float>) {
      visit(std::min(channel, square.channels - width<float>), exists);
    }
  };
  if ((rows & columns) == bits({0, Side})) return sweep([](int, int) { return true; });
  sweep([=](int row, int column) { return (rows >> row & 1) != 0 && (columns >> column & 1) != 0; });
}

template <class Rule>
HWY_FLATTEN void to_points(const float* pixels, float* points, const Square& given) {
  const Tag<float> d;
  const Square square = given;  // A copy, which no store can alias.
  sweep_channels<Rule::pixels>(square, [&](Index channel, auto exists) HWY_ATTR {
    transform_square<Rule::pixels, Rule::points>(
        [](const auto& x, auto& y) HWY_ATTR { Rule::to_points(x, y); },
        [&](int row, int column) HWY_ATTR {
          if (!exists(row, column)) return hn::Zero(d);
          return hn::LoadU(
              d, pixels + (square.corner + channel + row * square.row_step + column * square.column_step));
        },
        [&](int row, int column, V value) HWY_ATTR {
          hn::StoreU(value, d, points + channel + (column * Rule::points + row) * square.point_step);
        });
  });
}

template <class Rule>
HWY_FLATTEN void from_points(const float* points, float* pixels, const Square& given) {
  const Tag<float> d;
  const Square square = given;
  sweep_channels<Rule::pixels>(square, [&](Index channel, auto exists) HWY_ATTR {
    // Points lie by columns, so this reads them in order.
    transform_square<Rule::points, Rule::pixels>(
        [](const auto& y, auto& x) HWY_ATTR { Rule::from_points(y, x); },
        [&](int column, int row) HWY_ATTR {
          return hn::LoadU(d, points + channel + (column * Rule::points + row) * square.point_step);
        },
        [&](int column, int row, V value) HWY_ATTR {
          if (!exists(row, column)) return;
          hn::StoreU(
              value, d,
              pixels + (square.corner + channel + row * square.row_step + column * square.column_step));
        });
  });
}

template <int Tile>
WinogradTransforms transforms() {
  using WeightRule = PolynomialRule<Tile, 3, true>;
  using OutputRule = PolynomialRule<Tile, Tile, false>;
  return {to_points<InputRule<Tile>>, to_points<WeightRule>, to_points<OutputRule>, from_points<WeightRule>,
          from_points<OutputRule>};
}

}  // namespace
}  // namespace wengert::kernels::HWY_NAMESPACE::products

namespace wengert::kernels::HWY_NAMESPACE {
WinogradTransforms transforms_for(int tile) {
  return tile == 2 ? products::transforms<2>() : products::transforms<4>();
}
}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(transforms_for);

WinogradTransforms winograd_transforms(int tile) { return HWY_DYNAMIC_DISPATCH(transforms_for)(tile); }

}  // namespace wengert::kernels
#endif
