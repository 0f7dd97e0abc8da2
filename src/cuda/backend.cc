#include "cuda/backend.h"

#include <cstdlib>

#include "base/fail.h"
#include "cuda/attention/choice.h"
#include "cuda/attention/rewrite.h"
#include "cuda/control.h"
#include "cuda/executable.h"
#include "cuda/runtime/allocator.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/transfer.h"
#include "graph/guard.h"

namespace wengert {
namespace gpu {
namespace {

class CudaBackend : public Backend {
 public:
  Buffer allocate(std::size_t bytes) override { return gpu::allocate(bytes); }
  void copy_from_host(std::byte* target, const std::byte* source, std::size_t bytes) override {
    upload(target, source, bytes);
  }
  void copy_to_host(std::byte* target, const std::byte* source, std::size_t bytes) override {
    download(target, source, bytes);
  }

  bool has_kernel(const Op& composite) const override {
    if (const auto* control = std::get_if<prim::Control>(&composite)) return is_run_by_host(*control);
    if (is_one_of<prim::Callback>(composite))
      return is_guard(composite) || callback_code<LibraryCall>(composite) != nullptr;
    return !is_one_of<prim::Cumulative, prim::Recurrence, prim::Argsort>(composite);
  }

  std::unique_ptr<Executable> load(const Plan& plan, const LoadOptions& options) override {
    Target target = context().target;
    target.specialised = options.whole_program;
    target.precision = precision_;
    return gpu::load(plan, target);
  }

 protected:
  // Read once, as plans that are already loaded could not follow a change.
  Precision precision_ = precision_named(std::getenv("WENGERT_GPU_PRECISION"));
};

class BackendWithTrials final : public CudaBackend {
 public:
  void use_libraries(OpGraph& graph) const override { fuse_attention(graph, precision_); }
};

}  // namespace

Precision precision_named(const char* setting) {
  const std::string_view name = setting != nullptr ? setting : "";
  if (name.empty() || name == "f32") return Precision::f32;
  if (name == "tf32") return Precision::tf32;
  if (name == "bf16") return Precision::bf16;
  fail(ErrorKind::value, "WENGERT_GPU_PRECISION is \"{}\", but must be f32, tf32 or bf16.", name);
}

Backend& backend() { return immortal<CudaBackend>(); }

}  // namespace gpu

Backend& cuda_backend() {
  gpu::context();
  return gpu::immortal<gpu::BackendWithTrials>();
}

}  // namespace wengert
