#include "wengert/bridge/map.h"

#include <stdexcept>

#include "support/tensors.h"
#include "wengert/scalar/derivatives.h"

namespace wengert::testing {
namespace {

using Complex = std::complex<double>;
using ::testing::ElementsAre;

constexpr auto kinked = [](auto u, auto v) { return u > v ? u * v : u + v; };

/// x^3 above 1, sqrt(x) from 0 to 1, and -2x below.
Tensor pieces(const Tensor& x) {
  const auto piece = [](auto u) {
    if (u > 1) return u * u * u;
    using std::sqrt;
    return u > 0 ? sqrt(u) : -2 * u;
  };
  return map(piece, x);
}
Tensor total(const Tensor& x) { return sum(pieces(x)); }

constexpr auto halved_to_one = [](auto u) {
  while (u > 1) u /= 2;
  return u;
};

TEST(Map, BranchesAndBroadcasts) {
  const auto f = [](const Tensor& a, const Tensor& b) { return map(kinked, a, b); };
  const Tensor a = values({1, 5}, {2, 1}), b = values({2, 3, 7}),
               expected = values({3, 4, 8, 10, 15, 12}, {2, 3});
  expect_close(f(a, b), expected);
  expect_close(compile(f)(a, b), expected);
  const auto [da, db] = grad<0, 1>([&](const Tensor& x, const Tensor& y) { return sum(f(x, y)); })(a, b);
  expect_close(da, values({3, 6}, {2, 1}));
  expect_close(db, values({6, 6, 2}));
  expect_close(map(kinked, b, 2.5), values({4.5, 7.5, 17.5}));
  expect_close(map([](auto /*u*/, auto v) { return v; }, b, 4), values({4, 4, 4}));
  EXPECT_EQ(f(values({}, {0, 1}), b).shape(), Shape({0, 3}));
}

TEST(Map, HasEveryTransformInAnyOrder) {
  const Tensor x = values({2, 0.25, -4}), y = values({8, 0.5, 8}), slopes = values({12, 1, -2});
  const Tensor curvatures = values({12, -2, 0}), one = ones_like(x);
  constexpr auto tangent = [](const Tensor& at) { return jvp(pieces, at, ones_like(at)).second; };
  constexpr auto scanned = [](const Tensor& xs) {
    return scan(
               [](Tensor so_far, Tensor each) {
                 return std::pair{so_far + pieces(each), each};
               },
               0.0, xs)
        .first;
  };
  for (const Tensor& value : {pieces(x), compile(pieces)(x), vmap(pieces)(x), checkpoint(pieces)(x)})
    expect_close(value, y);
  for (const Tensor& slope :
       {grad(total)(x), compile(grad(total))(x), grad(compile(total))(x), vmap(grad(total))(x), tangent(x),
        vmap(tangent)(x), compile(vmap(tangent))(x), grad(checkpoint(total))(x), grad(scanned)(x),
        compile(grad(checkpoint(scanned)))(x), jvp(vmap(pieces), x, one).second})
    expect_close(slope, slopes);
  for (const Tensor& curvature : {hvp(total, x, one), vmap(grad(grad(total)))(x), sum(hessian(scanned)(x), 0),
                                  jvp(tangent, x, one).second, compile(vmap(grad(tangent)))(x)})
    expect_close(curvature, curvatures);
}

TEST(Map, CompiledPlanServesBranchesThatNoElementTookAtFirst) {
  const auto compiled = compile(value_and_grad(total));
  expect_close(compiled(values({2, 3})).first, scalar(35));
  const auto [value, slopes] = compiled(values({-1, 0.25}));
  expect_close(value, scalar(2.5));
  expect_close(slopes, values({-2, 1}));
  EXPECT_EQ(compiled.compile_count(), 1);
}

TEST(Map, ReadsCapturedNumbersAtEachCall) {
  for (const double bound : {1.5, 2.5}) {
    const Tensor y = map([&](auto u) { return u > bound ? u * bound : u - bound; }, values({1, 2, 3}));
    expect_close(y, values({1 - bound, bound < 2 ? 3 : -0.5, 3 * bound}));
  }
}

TEST(Map, DifferentiatesACapturedTensor) {
  constexpr auto loss = [](const Tensor& w, const Tensor& x) {
    const auto f = [&](auto u) {
      if (u > w) return square(w) * u;
      u += w;
      return u < 0 ? w : pow(u, 2);
    };
    return sum(map(f, x));
  };
  const Tensor w = scalar(2), x = values({3, 1, -5});
  expect_close(loss(w, x), scalar(12 + 9 + 2));
  expect_close(grad(loss)(w, x), scalar(12 + 6 + 1));
  expect_close(compile(grad(loss))(w, x), scalar(19));
  expect_close(jvp([&](const Tensor& at) { return loss(at, x); }, w, scalar(1)).second, scalar(19));
  expect_close(grad(grad(loss))(w, x), scalar(6 + 2));
  expect_close(vmap([&](const Tensor& each) { return grad(loss)(each, x); })(values({2, 4})),
               values({19, 25}));
  WG_EXPECT_ERROR(map([&](auto u) { return u * x; }, x), shape, "Pass it to map as an argument");
}

TEST(Map, TakesAndGivesComplexNumbers) {
  const Tensor z = tensor({Complex(3, 4), Complex(0, 0.5)}).to(device());
  constexpr auto folded = [](const Tensor& at) {
    return map([](auto u) { return abs(u) > 1 ? u * u : conj(u); }, at);
  };
  expect_close(folded(z), tensor({Complex(-7, 24), Complex(0, -0.5)}));
  expect_close(compile(folded)(z), tensor({Complex(-7, 24), Complex(0, -0.5)}));

  constexpr auto power = [](const Tensor& at) {
    return sum(map([](auto u) { return u.real() > 0 ? abs2(u) : 3 * u.imag(); }, at));
  };
  EXPECT_EQ(power(z).dtype(), f64);
  expect_close(grad(power)(z), tensor({Complex(6, 8), Complex(0, 3)}));
  expect_close(compile(grad(power))(z), tensor({Complex(6, 8), Complex(0, 3)}));

  constexpr auto turn = [](const Tensor& t) { return map([](auto u) { return exp(Complex(0, 1) * u); }, t); };
  expect_close(jvp(turn, scalar(0.5), scalar(1)).second, tensor(Complex(-std::sin(0.5), std::cos(0.5))));
  EXPECT_EQ(turn(scalar(1, f32)).dtype(), c64);
  WG_EXPECT_ERROR(map([](auto u) { return u > 0 ? u : -u; }, z), type, "not defined for complex");
}

TEST(Map, BooleansCarryNoGradient) {
  const Tensor x = values({-1, 0.5, 2}), mask = tensor({true, false, true}).to(device());
  const Tensor inside = map([](auto u) { return u > 0 && u < 1; }, x);
  EXPECT_EQ(inside.dtype(), bool_);
  EXPECT_THAT(inside.to_vector<bool>(), ElementsAre(false, true, false));
  EXPECT_EQ(map([](auto u) { return !(u > 0); }, x).dtype(), bool_);
  constexpr auto loss = [](const Tensor& at, const Tensor& flags) {
    const auto [y, is_positive] = map(
        [](auto u, auto m) {
          return std::pair{m ? u * u : u + m + m, u > 0};
        },
        at, flags);
    return sum(y + is_positive);
  };
  expect_close(loss(x, mask), scalar(7.5));
  const auto [dx, dmask] = compile(grad<0, 1>(loss))(x, mask);
  expect_close(dx, values({-2, 1, 4}));
  EXPECT_FALSE(any(dmask).item<bool>());
  expect_close(map([](auto m) { return m + m; }, mask), values({2, 0, 2}));
}

TEST(Map, WorksInTheArgumentsPrecision) {
  const auto step = [](auto u) { return u > 0.1 ? 1 : 0; };
  EXPECT_THAT(map(step, values({0.1, 0.2}, {2}, f32)).to_vector<float>(), ElementsAre(0, 1));
  for (const DType dtype : {f16, bf16, f32, f64}) EXPECT_EQ(pieces(scalar(2, dtype)).dtype(), dtype);
  EXPECT_EQ(map([](auto n) { return n / 2; }, tensor((1LL << 40) + 1)).item<double>(), 0x1p39 + 0.5);
}

TEST(Map, LoopsForAsLongAsEachElementNeeds) {
  constexpr auto loss = [](const Tensor& x) { return sum(map(halved_to_one, x)); };
  const Tensor x = values({0.5, 3, 1000}), slopes = values({1, 0.25, 0x1p-10});
  expect_close(grad(loss)(x), slopes);
  expect_close(compile(grad(loss))(x), slopes);
  expect_close(vmap(grad(loss))(x), slopes);
}

TEST(Map, PathBeyondTheLimitIsAnErrorThatChangesNothing) {
  constexpr auto halve = [](Tensor& x, int rounds) { x = map({.max_branches = rounds}, halved_to_one, x); };
  if (device() != cpu) GTEST_SKIP() << "A GPU reads no values to find the paths from.";
  Tensor x = values({3, 0x1p100});
  WG_EXPECT_ERROR(compile(halve)(x, 64), trace, "further through the function than was traced");
  expect_close(x, values({3, 0x1p100}));
  WG_EXPECT_ERROR(vmap([](const Tensor& each) { return map(halved_to_one, each); })(x), trace, "max_paths");
  expect_close(map(halved_to_one, x), values({0.75, 1}));
  compile(halve)(x, 128);
  expect_close(x, values({0.75, 1}));
  WG_EXPECT_ERROR(vmap([](const Tensor& each) { return map({.max_paths = 1}, kinked, each, 0); })(x), trace,
                  "max_paths");
  WG_EXPECT_ERROR(halve(x, -1), value, "max_branches is -1");
  WG_EXPECT_ERROR(map({.max_paths = 0}, halved_to_one, x), value, "max_paths must be");
}

TEST(Map, ARepeatedConditionOrOneOnConstantsIsNoNewPath) {
  constexpr auto repeated = [](auto u) {
    decltype(u) result = 0;
    for (decltype(u) t = 0; t < 20; t += 1) result += u > 0 ? t : u;
    return result;
  };
  expect_close(compile([](const Tensor& x) { return map({.max_paths = 2}, decltype(repeated)(), x); })(
                   values({1, -1})),
               values({190, -20}));
}

TEST(Map, TracingLeavesAnEndlessLoopThatNoElementEnters) {
  constexpr auto at_most_one = [](const Tensor& x, const Tensor& fallback) {
    const auto f = [](auto u, auto v) {
      while (u > 1) u = v;
      return u;
    };
    return map(f, x, fallback);
  };
  expect_close(compile(at_most_one)(values({0.5, 3}), scalar(1)), values({0.5, 1}));
}

TEST(Map, FiniteCheckSeesOnlyThePathsTaken) {
  const FiniteCheck check;
  expect_close(pieces(values({0.25, -4})), values({0.5, 8}));
  WG_EXPECT_ERROR(map([](auto u) { return u < 1 ? sqrt(u) : u; }, values({2, -4})), value, "map_test.cc");
}

TEST(Map, ThrowsOnlyIfAnElementGetsThere) {
  constexpr auto root = [](const Tensor& x) {
    const auto checked = [](auto u) {
      if (u < 0) throw std::domain_error("negative");
      return sqrt(u);
    };
    return map(checked, x);
  };
  const auto compiled = compile(root);
  expect_close(root(values({4, 9})), values({2, 3}));
  expect_close(compiled(values({4, 9})), values({2, 3}));
  EXPECT_THROW(root(values({4, -9})), std::domain_error);
  EXPECT_THROW(compiled(values({4, -9})).to(cpu), std::domain_error);
}

TEST(Map, FindsARarePathAndRunsNoOtherThatIsNotTaken) {
  Tensor x = ones({10'000}, f64), expected = 2 * x;
  x.set({7777}, -3);
  expected.set({7777}, 9);
  const auto f = [](auto u) {
    if (u > 5) ADD_FAILURE() << "no element comes here";
    return u < 0 ? u * u : 2 * u;
  };
  expect_close(map(f, x), expected);
}

TEST(Map, GroupsElementsWhenPathsAreMany) {
  static constexpr auto folds = [](auto u, auto gain) {
    for (int bit = 0; bit < 10; ++bit) u = u < 0.5 ? 2 * u : 2 - 2 * u;
    return gain * u;
  };
  // Ten tent maps are a saw with 1,024 edges, of slope 1,024 and its negative in turn.
  const Tensor edges = reshape(arange(3072, f64), {3, 1024}) % 1024, x = (edges + 0.25) / 1024,
               rises = edges % 2 == 0;
  const auto loss = [&](const Tensor& at, const Tensor& gain) {
    return sum(map([&](auto u) { return folds(u, gain); }, at));
  };
  expect_close(map(folds, x, tensor({1.0, 2.0, 3.0}, {3, 1})),
               where(rises, 0.25, 0.75) * tensor({1.0, 2.0, 3.0}, {3, 1}));
  const auto [dx, dgain] = grad<0, 1>(loss)(x, tensor(2.0));
  expect_close(dx, where(rises, 2048, -2048));
  expect_close(dgain, tensor(1536.0));
  expect_close(compile([](const Tensor& at) { return map(folds, at, 1); })(x), where(rises, 0.25, 0.75));
}

TEST(Map, IndexesByAnElementWhereItCanBeRead) {
  constexpr auto interpolate = [](const Tensor& x) {
    const auto between = [](auto u) {
      constexpr double knots[] = {0, 1, 4, 9, 16, 25, 36};
      const int i = static_cast<int>(u);
      return knots[i] + (u - i) * (knots[i + 1] - knots[i]);
    };
    return map(between, x);
  };
  const Tensor x = tensor({0.5, 5.25, 2.0});
  const auto [y, slopes] = jvp(interpolate, x, ones_like(x));
  expect_close(y, tensor({0.5, 27.75, 4.0}));
  expect_close(slopes, tensor({1.0, 11.0, 5.0}));
  expect_close(map([](auto u) { return static_cast<int>(u); }, -x), tensor({0.0, -5.0, -2.0}));
  EXPECT_EQ(interpolate(zeros({0, 2})).spec(), (Spec{{0, 2}, f32}));
  WG_EXPECT_ERROR(compile(interpolate)(x), trace, "cannot become an integer");
  WG_EXPECT_ERROR(interpolate(x / 0), value, "too large for an integer");
}

TEST(Map, TracesOnePathForNoElements) {
  int calls = 0;
  const auto search = [&](auto u) {
    ++calls;
    int bin = 0;
    while (u > bin) ++bin;
    return std::pair{u - bin, u == bin};
  };
  const auto [rest, is_whole] = map(search, zeros({0}, f16));
  EXPECT_EQ(rest.spec(), (Spec{{0}, f16}));
  EXPECT_EQ(is_whole.spec(), (Spec{{0}, bool_}));
  EXPECT_EQ(calls, 1);
}

TEST(Map, HoldsAScalarDerivative) {
  const auto slope = [](auto u) {
    return scalar::derivative([](auto t) { return t > 0 ? t * t * t : -t; }, u);
  };
  const Tensor x = values({2, -1});
  const auto [y, dy] = jvp([&](const Tensor& at) { return map(slope, at); }, x, ones_like(x));
  expect_close(y, values({12, -1}));
  expect_close(dy, values({12, 0}));
}

TEST(Map, RefusesWhatWouldBeWrong) {
  const Tensor x = values({1, -1});
  WG_EXPECT_ERROR(map(kinked, x, values({1, 2, 3})), shape, "map_test.cc");
  WG_EXPECT_ERROR(map([](auto u) { return value(u); }, x), trace, "no single value");
  int calls = 0;
  WG_EXPECT_ERROR(map([&](auto u) { return u > 0.1 * ++calls ? u : -u; }, x), trace, "when it ran again");
  Mapped kept;
  map([&](auto u) { return kept = u; }, x);
  WG_EXPECT_ERROR(kept + 1, trace, "outside the function of map");
  WG_EXPECT_ERROR(map([&](auto u) { return u + kept; }, x), trace, "another call of map");
}

}  // namespace
}  // namespace wengert::testing
