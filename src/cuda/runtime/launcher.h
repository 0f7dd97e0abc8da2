#pragma once

#include "cuda/launch.h"

namespace wengert::gpu {

/// Sets the `function` of each launch that is a kernel. A source is compiled and loaded once in a process.
void load_kernels(std::span<Sequence> sequences);

/// A launch with its addresses filled in.
class BoundLaunch {
 public:
  BoundLaunch(const Launch& launch, Bases bases);
  BoundLaunch(const BoundLaunch&) = delete;
  BoundLaunch& operator=(const BoundLaunch&) = delete;

  void enqueue(CUstream stream);
  /// For a kernel. It points into this object.
  CUDA_KERNEL_NODE_PARAMS node_parameters();

 private:
  const Launch& launch_;
  std::vector<std::byte*> addresses_;
  std::vector<void*> parameters_;
};

}  // namespace wengert::gpu
