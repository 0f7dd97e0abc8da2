#pragma once

#include <cuda.h>

#include <bit>
#include <string>

#include "cuda/launch.h"
#include "cuda/runtime/library.h"

namespace wengert::gpu {

template <>
struct Library<CUresult> {
  static std::string file() { return "libcuda.so.1"; }
  static constexpr const char* title = "NVIDIA's driver";
  static std::string describe(CUresult status);
};

/// The first GPU that the driver shows, or with several ranks on a host, one for each in turn.
///
/// All work goes to the one `stream`, so it happens in the order that it was asked for, and memory can be
/// handed on as soon as the last work that uses it is queued.
struct Context {
  CUcontext handle = nullptr;
  CUstream stream = nullptr;
  std::string name;
  std::size_t memory_bytes = 0;
  Target target;
};

/// Also makes it the calling thread's current one. Throws Error if there is no usable GPU.
const Context& context();

/// Whether this process was forked from one that had used the GPU. The driver then serves it no more.
bool is_forked();

Owned<CUstream> make_stream();
Owned<CUevent> make_event(CUevent_flags flags = CU_EVENT_DISABLE_TIMING);

inline CUdeviceptr device_pointer(const std::byte* address) { return std::bit_cast<CUdeviceptr>(address); }

/// One `T` for the process. It is never destroyed, since a static Tensor may outlive any other static.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace wengert::gpu
