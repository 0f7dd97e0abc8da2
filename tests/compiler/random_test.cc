// Random programs, run every way that must agree. For more of them, or others:
//
//     RC_PARAMS="seed=7 max_success=5000" test_compiler --gtest_filter='Random*'

#include <rapidcheck.h>

#include "compiler/options.h"
#include "compiler/random_program.h"
#include "support/tensors.h"

namespace wengert::testing {
namespace {

using Property = void (*)(const RandomProgram&, Generator&);

void for_all(Flavour flavour, Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=200", /*overwrite=*/0);
  const auto gene = rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>()));
  // RapidCheck's sizes go up to 100, so there are up to 30 operations.
  const auto genes = rc::gen::scale(0.3, rc::gen::container<std::vector<std::uint32_t>>(gene));
  EXPECT_TRUE(rc::check([&] {
    const std::uint32_t first_gene = *gene;
    const RandomProgram program(flavour, first_gene, *genes);
    RC_LOG() << program.listing();
    for (const int threads : {1, 3}) {
      const ThreadCountScope scope(threads);
      Generator generator(first_gene);
      property(program, generator);
    }
  }));
}

// Derivatives split ties into thirds and grow without bound, so they round even in an exact program.
Subject with_rounding(const RandomProgram& program) {
  Subject subject = program.subject();
  subject.tolerance = program.rounding();
  return subject;
}

// A choice of arguments to batch, of which there is at least one.
std::uint64_t any_mask(const Subject& subject, Generator& generator) {
  const std::size_t count = std::min<std::size_t>(subject.draw(generator).size(), 64);
  const std::uint64_t mask = generator();
  return mask | std::uint64_t{1} << (generator() % count);
}

void compiled(const RandomProgram& program, Generator& generator) {
  check_compiled(program.subject(), generator);
}

void compiled_gradient(const RandomProgram& program, Generator& generator) {
  check_compiled(reverse(with_rounding(program)), generator);
}

void compiled_tangent(const RandomProgram& program, Generator& generator) {
  check_compiled(forward(with_rounding(program)), generator);
}

void written_back(const RandomProgram& program, Generator& generator) {
  const Subject subject = program.subject();
  const auto step = compile(constant([&](Tensors& arguments) { return program.run(arguments); }));
  const Tensors before = subject.draw(generator), expected = subject.compute(before);
  for (const bool is_shared : {false, true}) {
    Tensors arguments = before;
    for (Tensor& x : arguments) x = laid_out(x, generator() % (is_shared ? layout_count : 2));
    const Tensors copies = is_shared ? arguments : before;
    Tensors actual = step(arguments);
    actual.insert(actual.end(), arguments.begin(), arguments.end());
    require_close(actual, expected, subject.tolerance, step.plan());
    require_close(copies, before, 0, "copies taken before the call");
  }
}

void views(const RandomProgram& program, Generator& generator) { check_views(program.subject(), generator); }

void mapped(const RandomProgram& program, Generator& generator) {
  const Subject subject = program.subject();
  const std::uint64_t mask = any_mask(subject, generator);
  check_vmap(subject, mask, generator);
  check_compiled(batched(subject, mask), generator);
}

void mapped_gradient(const RandomProgram& program, Generator& generator) {
  const Subject gradient = reverse(with_rounding(program));
  check_vmap(gradient, any_mask(gradient, generator), generator);
}

// Of the program, or of one of its transforms, which reaches every nesting of two.
void derivatives(const RandomProgram& program, Generator& generator) {
  const Subject subject = program.subject();
  switch (generator() % 4) {
    case 0: return check_derivatives(subject, generator);
    case 1: return check_derivatives(forward(subject), generator);
    case 2: return check_derivatives(reverse(subject), generator);
    default: return check_derivatives(batched(subject, any_mask(subject, generator)), generator);
  }
}

// With each optional pass on or off, and tiles wherever there can be any.
template <Property property>
void with_any_passes(const RandomProgram& program, Generator& generator) {
  struct Restore {
    CompilerOptions options = compiler_options();
    ~Restore() { compiler_options() = options; }
  } const restore;
  const auto at_random = [&] { return generator() % 2 == 0; };
  compiler_options() = {.simplify = at_random(),
                        .fuse = at_random(),
                        .recompute = at_random(),
                        .deinterleave = at_random(),
                        .fuse_lookups = at_random(),
                        .transpose = at_random(),
                        .split_scan = at_random(),
                        .generate = at_random(),
                        .forced_tile_rows = at_random() ? 1 : 2};
  property(program, generator);
}

TEST(RandomExact, PassesChangeNothing) { for_all(Flavour::exact, with_any_passes<written_back>); }
TEST(RandomExact, PassesChangeNoGradient) { for_all(Flavour::exact, with_any_passes<compiled_gradient>); }
TEST(RandomSmooth, PassesChangeNoGradient) { for_all(Flavour::smooth, with_any_passes<compiled_gradient>); }

TEST(RandomExact, CompiledEqualsEager) { for_all(Flavour::exact, compiled); }
TEST(RandomExact, CompiledGradientEqualsEager) { for_all(Flavour::exact, compiled_gradient); }
TEST(RandomExact, CompiledTangentEqualsEager) { for_all(Flavour::exact, compiled_tangent); }
TEST(RandomExact, WritingBackActsAsOnCopies) { for_all(Flavour::exact, written_back); }
TEST(RandomExact, ViewsActAsCopies) { for_all(Flavour::exact, views); }
TEST(RandomExact, VmapEqualsTheLoop) { for_all(Flavour::exact, mapped); }

TEST(RandomSmooth, CompiledGradientEqualsEager) { for_all(Flavour::smooth, compiled_gradient); }
TEST(RandomSmooth, WritingBackActsAsOnCopies) { for_all(Flavour::smooth, written_back); }
TEST(RandomSmooth, VmapOfGradientEqualsTheLoop) { for_all(Flavour::smooth, mapped_gradient); }
TEST(RandomSmooth, DerivativesMatchFiniteDifferences) { for_all(Flavour::smooth, derivatives); }

}  // namespace
}  // namespace wengert::testing
