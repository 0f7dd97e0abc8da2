#pragma once

#include <memory>
#include <span>

#include "compiler/plan.h"

namespace wengert {

/// A plan loaded on its device.
class Executable {
 public:
  virtual ~Executable() = default;

  /// `arguments` are the addresses of the plan's inputs, then of its outputs. Many threads may call at once.
  virtual void run(std::span<std::byte* const> arguments) const = 0;

  /// The host's `WorkingMemory` that each run takes.
  virtual std::int64_t working_bytes() const { return 0; }
};

/// All that the layers above know of a device.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Buffer allocate(std::size_t bytes) = 0;
  virtual void copy_from_host(std::byte* target, const std::byte* source, std::size_t bytes) = 0;
  /// Waits for the work that writes `source`, and throws any Error that work has met.
  virtual void copy_to_host(std::byte* target, const std::byte* source, std::size_t bytes) = 0;

  /// Whether a composite primitive has a kernel here. If not, it is decomposed.
  virtual bool has_kernel(const Op& composite) const = 0;

  /// Whether its loops can look up the rows of a table.
  virtual bool has_lookups() const { return false; }

  /// May put a library's call in place of several nodes of a simplified graph.
  virtual void use_libraries(OpGraph& /*graph*/) const {}

  /// The cache that each thread has to itself, or 0 if the device does not run Tiled steps.
  virtual std::int64_t cache_bytes() const { return 0; }

  virtual int vector_bytes() const { return 0; }

  struct LoadOptions {
    int threads = 1;
    /// A compiled function's plan is worth more preparation than that of one eager operation.
    bool whole_program = false;
  };
  virtual std::unique_ptr<Executable> load(const Plan& plan, const LoadOptions& options) = 0;
};

Backend& cpu_backend();
/// Throws Error if there is no usable GPU.
Backend& cuda_backend();

}  // namespace wengert
