// Eager calls of what no workload uses, each at a size and at ten times that. Target: ten times the time.

#include <benchmark/benchmark.h>
#include <wengert/wengert.h>

namespace wengert::bench {
namespace {

/// Does the preparation for a size, and returns the call to time.
using Feature = std::function<void()> (*)(std::int64_t size, Rng& rng);

std::function<void()> sparse_layer(std::int64_t samples, Rng& rng) {
  constexpr std::int64_t features = 40'960, active = 32;
  const nn::SparseLinear layer(features, 256, rng, {.active = active});
  return [layer, batch = rng.integers({samples, active}, features)] { layer(batch); };
}

std::function<void()> resize_photos(std::int64_t count, Rng& rng) {
  return [photos = rng.uniform({count, 3, 480, 640})] { data::resize(photos, 224); };
}

std::function<void()> augment(std::int64_t count, Rng& rng) {
  return [&rng, bytes = cast(rng.integers({count, 3, 32, 32}, 256), u8)] {
    data::normalize(data::random_flip(data::random_crop(bytes, 32, rng, {.padding = 4}), rng), {125}, {63});
  };
}

std::function<void()> small_systems(std::int64_t count, Rng& rng) {
  return [a = rng.normal({count, 4, 4}) + 8 * eye(4), b = rng.normal({count, 4, 1})] { solve(a, b); };
}

std::function<void()> lbfgs_30_iterations(std::int64_t unknowns, Rng& /*rng*/) {
  const auto rosenbrock = [](const Tensor& x) {
    const Tensor head = x[slice(0, -1)];
    return sum(100 * square(x[slice(1)] - square(head)) + square(1 - head));
  };
  return [unknowns, objective = compile(value_and_grad(rosenbrock))] {
    Tensor x = full({unknowns}, -1.2, f64);
    optim::lbfgs(objective, x, {.max_iterations = 30});
  };
}

struct Recurrence {
  nn::Embedding embed;
  nn::Linear head;
  WG_FIELDS(embed, head)

  Tensor next(Tensor& hidden, const Tensor& tokens) const {
    hidden = tanh(hidden + embed(squeeze(tokens, 1)));
    return head(hidden);
  }
};

std::function<void()> beam_search(std::int64_t tokens, Rng& rng) {
  return [tokens, decoder = nn::Decoder(Recurrence{{100, 64, rng}, {64, 100, rng}})] {
    decoder.beam_search(zeros({1, 64}), zeros({1, 1}, i64), tokens);
  };
}

void feature(benchmark::State& state, Feature prepare) {
  Rng rng(0);
  const std::function<void()> call = prepare(state.range(0), rng);
  call();
  for ([[maybe_unused]] auto iteration : state) call();
}

#define WG_FEATURE(name, size)           \
  BENCHMARK_CAPTURE(feature, name, name) \
      ->Arg(size)                        \
      ->Arg(std::int64_t{10} * (size))   \
      ->UseRealTime()                    \
      ->Unit(benchmark::kMicrosecond)
WG_FEATURE(sparse_layer, 256);
WG_FEATURE(resize_photos, 1);
WG_FEATURE(augment, 64);
WG_FEATURE(small_systems, 1'000);
WG_FEATURE(lbfgs_30_iterations, 1'000);
WG_FEATURE(beam_search, 100);
#undef WG_FEATURE

}  // namespace
}  // namespace wengert::bench
