#include "cuda/runtime/context.h"

#include <pthread.h>

#include "base/fail.h"
#include "base/transport.h"

namespace wengert::gpu {
namespace {

bool has_forked = false;  // Written only while the child has one thread.

struct OpenContext : Context {
  OpenContext() {
    if (const CUresult status = WG_CUDA(cuInit).unchecked(0); status != CUDA_SUCCESS) {
      fail(ErrorKind::device, "cannot use the GPU: {}.", Library<CUresult>::describe(status));
    }
    int version = 0;
    WG_CUDA(cuDriverGetVersion)(&version);
    if (version / 1000 < CUDA_VERSION / 1000) {
      fail(ErrorKind::device, "NVIDIA's driver is for CUDA {}, and this build needs {}.", version / 1000,
           CUDA_VERSION / 1000);
    }
    CUdevice device = 0;
    int devices = 0;
    WG_CUDA(cuDeviceGetCount)(&devices);
    const Transport* transport = joined_transport();
    WG_CUDA(cuDeviceGet)
    (&device, transport != nullptr && devices > 0 ? transport->rank_on_host % devices : 0);
    WG_CUDA(cuDevicePrimaryCtxRetain)(&handle, device);
    WG_CUDA(cuCtxSetCurrent)(handle);
    stream = make_stream().release();

    char text[256];
    WG_CUDA(cuDeviceGetName)(text, sizeof text, device);
    name = text;
    WG_CUDA(cuDeviceTotalMem)(&memory_bytes, device);
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      WG_CUDA(cuDeviceGetAttribute)(&value, which, device);
      return value;
    };
    target.architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    target.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    pthread_atfork(nullptr, nullptr, [] { has_forked = true; });
  }
};

}  // namespace

std::string Library<CUresult>::describe(CUresult status) {
  const char* text = nullptr;
  WG_CUDA(cuGetErrorString).unchecked(status, &text);
  return text == nullptr ? "error " + std::to_string(status) : text;
}

bool is_forked() { return has_forked; }

const Context& context() {
  if (has_forked) {
    fail(
        ErrorKind::device,
        "cannot use the GPU in a process that was forked after its first use.\n  Fork before that, or exec.");
  }
  const Context& open = immortal<OpenContext>();
  // This fails only as the process ends, when memory is still being given back.
  WG_CUDA(cuCtxSetCurrent).unchecked(open.handle);
  return open;
}

Owned<CUstream> make_stream() {
  CUstream stream = nullptr;
  WG_CUDA(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING);
  return WG_OWN(stream, cuStreamDestroy);
}

Owned<CUevent> make_event(CUevent_flags flags) {
  CUevent event = nullptr;
  WG_CUDA(cuEventCreate)(&event, flags);
  return WG_OWN(event, cuEventDestroy);
}

}  // namespace wengert::gpu
