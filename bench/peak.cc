#include "peak.h"

#include <atomic>

#include "base/team.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peak.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Runs independent chains of multiply-adds, more than any core has in flight. Returns the FLOP done.
double multiply_add() {
  constexpr int chains = 12, steps = 100'000;
  const hn::ScalableTag<float> d;
  volatile float unknown = 0.5F;
  const auto factor = hn::Set(d, unknown);
  hn::Vec<decltype(d)> sums[chains];
  WG_UNROLLED for (auto& sum : sums) sum = hn::Set(d, unknown);
  for (int step = 0; step < steps; ++step) {
    WG_UNROLLED for (auto& sum : sums) sum = hn::MulAdd(factor, factor, sum);
  }
  WG_UNROLLED for (const auto& sum : sums) unknown = hn::GetLane(sum);
  return 2.0 * chains * steps * hn::Lanes(d);
}

}  // namespace wengert::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::bench {

HWY_EXPORT(multiply_add);

double run_at_peak(int threads) {
  std::atomic<double> flop = 0;
  Team(threads).run(threads, [&](int) { flop += HWY_DYNAMIC_DISPATCH(multiply_add)(); });
  return flop;
}

}  // namespace wengert::bench
#endif
