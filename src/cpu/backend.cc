#include "compiler/backend.h"

#include <algorithm>

#include "base/process_lock.h"
#include "base/working_memory.h"
#include "cpu/isa.h"
#include "cpu/runner.h"
#include "cpu/vector_width.h"

namespace wengert::kernels {
namespace {

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const Plan& plan, int threads) : runner_(plan, threads) {}

  void run(std::span<std::byte* const> arguments) const override {
    const WorkingMemory memory(WorkingMemory::Use::plan, runner_.working_bytes(), &spare_);
    Team team(runner_.team_size());
    runner_.run(arguments.data(), memory.data(), team);
  }

  std::int64_t working_bytes() const override { return runner_.working_bytes(); }

 private:
  Runner runner_;
  WorkingMemory::Spare spare_;
};

class CpuBackend final : public Backend {
 public:
  // The first look at the instruction sets applies WENGERT_MAX_ISA, so it must come before any kernel is
  // made.
  CpuBackend() { instruction_sets(); }

  Buffer allocate(std::size_t bytes) override { return Buffer::allocate(bytes); }
  void copy_from_host(std::byte* target, const std::byte* source, std::size_t bytes) override {
    std::copy_n(source, bytes, target);
  }
  void copy_to_host(std::byte* target, const std::byte* source, std::size_t bytes) override {
    std::copy_n(source, bytes, target);
  }
  std::int64_t cache_bytes() const override { return l2_bytes; }
  int vector_bytes() const override { return kernels::vector_bytes(); }
  bool has_kernel(const Op& /*composite*/) const override { return true; }
  bool has_lookups() const override { return true; }

  std::unique_ptr<Executable> load(const Plan& plan, const LoadOptions& options) override {
    return std::make_unique<CpuExecutable>(plan, options.threads);
  }
};

}  // namespace
}  // namespace wengert::kernels

namespace wengert {

Backend& cpu_backend() {
  return made_once([] { return kernels::CpuBackend(); });
}

}  // namespace wengert
