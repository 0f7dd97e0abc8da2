#include "compiler/profile.h"

#include <algorithm>
#include <map>

#include "base/fail.h"

namespace wengert {
namespace {

using Duration = std::chrono::steady_clock::duration;

// Long enough that one interruption of a millisecond moves no share by much.
constexpr Duration measuring_time = std::chrono::milliseconds(300);

constinit thread_local StepClock* loading = nullptr;

void reset(StepClock& clock) {
  clock.elapsed = {};
  clock.calls = 0;
  std::ranges::for_each(clock.inner, reset);
}

// Adds the time of each step inside `outer`, less that of the steps inside it, to its kernel's.
void add_by_kernel(const StepClock& outer, std::map<std::string, StepClock>& kernels) {
  for (const StepClock& step : outer.inner) {
    StepClock& total = kernels[step.kernel];
    total.text = step.kernel;
    total.calls += step.calls;
    total.elapsed += step.elapsed;
    for (const StepClock& inner : step.inner) total.elapsed -= inner.elapsed;
    add_by_kernel(step, kernels);
  }
}

double microseconds_per_run(const StepClock& step, const StepClock& whole) {
  return std::chrono::duration<double, std::micro>(step.elapsed).count() / static_cast<double>(whole.calls);
}

std::string rows(std::list<StepClock> steps, const StepClock& whole, int indent = 0) {
  steps.sort([](const StepClock& a, const StepClock& b) { return a.elapsed > b.elapsed; });
  std::string text;
  for (StepClock& step : steps) {
    const double time = microseconds_per_run(step, whole);
    text += fmt::format("{:10.1f} {:5.1f}% {:6}  {:{}}{}\n", time,
                        100 * time / microseconds_per_run(whole, whole), step.calls / whole.calls, "", indent,
                        step.text);
    text += rows(std::move(step.inner), whole, indent + 2);
  }
  return text;
}

std::string heading(std::string_view subject) {
  return fmt::format("\n{:>10} {:>6} {:>6}  {}\n", "us", "share", "calls", subject);
}

}  // namespace

ClockedLoad::ClockedLoad(const Step& step) : outer_(loading) {
  if (outer_ == nullptr) return;
  const std::string text = to_string(step);
  clock_ = loading = &outer_->inner.emplace_back();
  clock_->kernel = kernel_name(step);
  clock_->text = text.substr(0, text.find('\n'));
}

ClockedLoad::~ClockedLoad() { loading = outer_; }

Profiler::Profiler(FunctionRef<void()> load) {
  StepClock* const outer = std::exchange(loading, &whole_);
  try {
    load();
  } catch (...) {
    loading = outer;
    throw;
  }
  loading = outer;
}

std::string Profiler::measure(FunctionRef<void()> run) {
  run();  // Touches the memory and wakes the threads.
  reset(whole_);
  // Ranks must all make the same number of calls, so they cannot each go by their clock.
  constexpr int calls_with_ranks = 20;
  while (rank_count() > 1 ? whole_.calls < calls_with_ranks : whole_.elapsed < measuring_time) {
    const ClockedRun timing(&whole_);
    run();
  }

  std::map<std::string, StepClock> by_name;
  add_by_kernel(whole_, by_name);
  std::list<StepClock> kernels;
  for (auto& [name, kernel] : by_name) kernels.push_back(std::move(kernel));
  return fmt::format("{:.1f} us a call, the mean of {}\n", microseconds_per_run(whole_, whole_),
                     whole_.calls) +
         heading("kernel") + rows(std::move(kernels), whole_) + heading("step") + rows(whole_.inner, whole_);
}

}  // namespace wengert
