#include "cuda/runtime/nvrtc.h"

#include <cuda.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "base/fail.h"
#include "cuda/runtime/library.h"
#include "device_headers.h"

namespace wengert::gpu {

template <>
struct Library<nvrtcResult> {
  static std::string file() { return fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000); }
  static constexpr const char* title = "NVRTC, of the CUDA toolkit";
  static std::string describe(nvrtcResult status) {
    return WG_CUDA_OF(nvrtcResult, nvrtcGetErrorString).unchecked(status);
  }
};

namespace {

std::string compile_one(const std::string& source, std::span<const char* const> options) {
  nvrtcProgram program = nullptr;
  WG_CUDA(nvrtcCreateProgram)
  (&program, source.c_str(), "kernel.cu", std::size(device_header_names), device_header_texts,
   device_header_names);
  const Owned<nvrtcProgram> owner(program,
                                  [](nvrtcProgram owned) { WG_CUDA(nvrtcDestroyProgram).unchecked(&owned); });

  std::size_t size = 0;
  if (WG_CUDA(nvrtcCompileProgram).unchecked(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    WG_CUDA(nvrtcGetProgramLogSize)(program, &size);
    std::string log(size, '\0');
    WG_CUDA(nvrtcGetProgramLog)(program, log.data());
    fail(ErrorKind::internal, "NVRTC rejected a kernel.\n{}\n{}", log.c_str(), source);
  }
  WG_CUDA(nvrtcGetCUBINSize)(program, &size);
  std::string code(size, '\0');
  WG_CUDA(nvrtcGetCUBIN)(program, code.data());
  return code;
}

/// All that the machine code depends on, other than a kernel's own source.
std::string describe_compiler(std::span<const char* const> options) {
  int major = 0, minor = 0;
  WG_CUDA(nvrtcVersion)(&major, &minor);
  const std::size_t headers = std::hash<std::string>{}(fmt::to_string(fmt::join(device_header_texts, "")));
  return fmt::format("// NVRTC {}.{} {}, headers {:x}\n", major, minor, fmt::join(options, " "), headers);
}

}  // namespace

std::vector<std::string> compile(std::span<const std::string> sources, int architecture,
                                 const DiskCache& cache, Effort effort) {
  const std::string machine = fmt::format("--gpu-architecture=sm_{}", architecture);
  // As on the CPU, a product and a sum merge only where the source says so.
  std::vector<const char*> options{machine.c_str(), "--std=c++20", "--fmad=false"};
  if (effort == Effort::draft) options.push_back("--Ofast-compile=max");
  const std::string compiler = describe_compiler(options);

  std::vector<std::string> codes(sources.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < sources.size(); index = next++) {
      const std::string key = compiler + sources[index];
      std::optional<std::string> code = cache.find(key);
      if (!code) cache.keep(key, code.emplace(compile_one(sources[index], options)));
      codes[index] = std::move(*code);
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(sources.size(), std::thread::hardware_concurrency())) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return codes;
}

}  // namespace wengert::gpu
