#include "cuda/runtime/faults.h"

#include <atomic>
#include <map>
#include <mutex>

#include "base/fail.h"
#include "base/site_scope.h"
#include "cuda/runtime/allocator.h"
#include "cuda/runtime/context.h"
#include "graph/graph.h"
#include "graph/guard.h"
#include "graph/matrix_errors.h"

namespace wengert::gpu {
namespace {

struct Check {
  Op op;
  Shape shape;
  Site site;
};

/// As `Fault` in device/indexing.cuh writes it.
struct Report {
  std::atomic<const Check*> check;
  std::int64_t index;  // The bad index, a guard's code, or the bad matrix's place in its batch.
};

struct Faults {
  Faults() {
    void* memory = nullptr;
    WG_CUDA(cuMemHostAlloc)(&memory, sizeof(Report), CU_MEMHOSTALLOC_DEVICEMAP);
    report = new (memory) Report{};
    lower_flag();
  }

  void lower_flag() const { WG_CUDA(cuMemsetD32Async)(device_pointer(flag.data()), 0, 1, context().stream); }

  Buffer flag = allocate(sizeof(std::int32_t));
  Report* report = nullptr;
  std::mutex mutex;
  // Kept for good, since a plan may be gone before its failure is read.
  std::map<std::tuple<std::string, const char*, const char*, int>, Check> checks;
};

constinit std::atomic<bool> has_faulted_among_ranks = false;

[[noreturn]] void reject(const Check& failed, std::int64_t index) {
  // The outermost scope would win, and that is the read's.
  const SiteScope scope(failed.site.operation != nullptr ? failed.site : CallScope::current());
  if (const auto* guard = callback_code<Guard>(failed.op)) guard->raise(index);
  if (const auto* check = std::get_if<prim::CheckIndex>(&failed.op)) check->reject(index);
  if (const auto* solve = std::get_if<prim::Solve>(&failed.op))
    reject_matrix(failed.shape, index, refusal(*solve));
  reject_matrix(failed.shape, index,
                is_one_of<prim::Cholesky>(failed.op)
                    ? refusal(prim::Cholesky{})
                    : "has eigenvalues that the iteration does not converge to.");
}

}  // namespace

std::byte* fault_flag_address() { return immortal<Faults>().flag.data(); }

CheckReport enrol(const Op& op, const Shape& shape, const Site& site) {
  Faults& faults = immortal<Faults>();
  const std::lock_guard lock(faults.mutex);
  const std::tuple key{fmt::format("{} {}", to_string(op), shape), site.operation, site.caller.file(),
                       site.caller.line()};
  const Check& kept = faults.checks.try_emplace(key, Check{op, shape, site}).first->second;
  return {std::bit_cast<std::int64_t>(&kept), faults.report};
}

bool has_reported_fault() { return has_faulted_among_ranks; }

void await_checks() {
  CUstream stream = context().stream;
  Faults& faults = immortal<Faults>();
  WG_CUDA(cuStreamSynchronize)(stream);
  if (faults.report->check == nullptr) return;

  const std::lock_guard lock(faults.mutex);
  // The report may be from work that another thread has queued since, and be half written.
  WG_CUDA(cuStreamSynchronize)(stream);
  const Check* failed = faults.report->check.exchange(nullptr);
  if (failed == nullptr) return;
  const std::int64_t index = faults.report->index;
  faults.lower_flag();
  if (rank_count() > 1) has_faulted_among_ranks = true;
  reject(*failed, index);
}

}  // namespace wengert::gpu
