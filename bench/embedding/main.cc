// The latency of a controller's Jacobians, and how the calls of one model scale with the threads that make
// them.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <latch>
#include <numeric>
#include <thread>

#include "embedding/dynamics.h"
#include "overhead/allocations.h"

namespace wengert::bench {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// `pause` lies between the calls, as the rest of a control loop's period does.
void measure_latency(const char* name, int calls, std::chrono::microseconds pause) {
  constexpr std::int64_t count = 50;
  const ThreadCountScope alone(1);
  const Dynamics net(Rng(0));
  const std::vector<float> points = Rng(1).normal({count, Dynamics::inputs}).to_vector<float>();
  std::vector<float> values(count * Dynamics::outputs), jacobians(values.size() * Dynamics::inputs);
  std::vector<double> times(calls);
  const auto f = compile(linearize);
  f.prepare(net, Spec{{count, Dynamics::inputs}});

  const std::int64_t before = allocation_count();
  for (double& time : times) {
    const auto start = Clock::now();
    f.into(std::tie(values, jacobians), net, view(points.data(), {count, Dynamics::inputs}));
    time = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    std::this_thread::sleep_for(pause);
  }
  const auto allocations = static_cast<long long>(allocation_count() - before);
  const double first = times.front();
  std::ranges::sort(times);
  std::printf("%-22s %7d %8.1f %8.1f %8.1f %8.1f %8.1f %12lld\n", name, calls, first, times[calls / 2],
              times[calls - calls / 100], times[calls - calls / 1000], times.back(), allocations);
}

using Call = std::function<void(int)>;

double calls_per_second(int callers, const Call& call) {
  constexpr auto duration = 100ms;
  std::latch warm(callers);
  std::vector<double> rates(callers);
  {
    std::vector<std::jthread> threads;
    threads.reserve(callers);
    for (double& rate : rates) {
      threads.emplace_back([&] {
        constexpr int calls_per_look = 64;
        const ThreadCountScope alone(1);
        const auto some_calls = [&] {
          for (int index = 0; index < calls_per_look; ++index) call(index);
        };
        some_calls();
        warm.arrive_and_wait();
        const auto start = Clock::now();
        std::int64_t calls = 0;
        for (; Clock::now() < start + duration; calls += calls_per_look) some_calls();
        rate = static_cast<double>(calls) / std::chrono::duration<double>(Clock::now() - start).count();
      });
    }
  }
  return std::reduce(rates.begin(), rates.end());
}

void measure_scaling(const char* name, int callers, const Call& call) {
  constexpr int rounds = 5;
  std::array<double, rounds> one{}, all{};
  for (int round = 0; round < rounds; ++round) {
    one[round] = calls_per_second(1, call);
    all[round] = calls_per_second(callers, call);
  }
  std::ranges::sort(one);
  std::ranges::sort(all);
  std::printf("%-34s %12.0f %12.0f %8.2f\n", name, one[rounds / 2], all[rounds / 2],
              all[rounds / 2] / one[rounds / 2]);
}

void run() {
  std::printf("Values and Jacobians of a 12-64-64-8 network at 50 points, on one thread, in microseconds\n");
  std::printf("%-22s %7s %8s %8s %8s %8s %8s %12s\n", "", "calls", "first", "median", "99%", "99.9%", "worst",
              "allocations");
  measure_latency("back to back", 20'000, 0us);
  measure_latency("with a sleep between", 5'000, 500us);

  const Dynamics net(Rng(0));
  const std::vector<float> points = Rng(1).normal({512, Dynamics::inputs}).to_vector<float>();
  const auto batch = [&](int size) { return view(points.data(), {size, Dynamics::inputs}); };
  const auto infer = compile([](const Dynamics& model, const Tensor& x) { return model(x); });
  const auto sample =
      compile([](const Dynamics& model, Rng& rng, const Tensor& x) { return rng.categorical(model(x)); });
  const int callers = std::max(thread_count(), 2);
  std::printf("\nCalls of one shared model in a second, by threads that each compute alone\n");
  std::printf("%-34s %12s %4d threads %8s\n", "", "1 thread", callers, "ratio");
  measure_scaling("compiled, batch 1", callers, [&](int /*index*/) { infer(net, batch(1)); });
  measure_scaling("compiled, batches 1 to 64", callers, [&](int index) { infer(net, batch(index + 1)); });
  measure_scaling("into, batch 1", callers, [&](int /*index*/) {
    std::array<float, Dynamics::outputs> out{};
    infer.into(out, net, batch(1));
  });
  measure_scaling("compiled, with a thread's own Rng", callers, [&](int /*index*/) {
    thread_local Rng rng(0);
    sample(net, rng, batch(1));
  });
  for (const int size : {16, 512}) {
    const auto pullback = vjp(net, batch(size)).second;
    const std::string suffix = ", batch " + std::to_string(size);
    measure_scaling(("eager" + suffix).c_str(), callers, [&](int /*index*/) { net(batch(size)); });
    measure_scaling(("pullback" + suffix).c_str(), callers, [&](int /*index*/) {
      pullback(view(points.data(), {size, Dynamics::outputs}));
    });
  }
}

}  // namespace
}  // namespace wengert::bench

int main() { wengert::bench::run(); }
