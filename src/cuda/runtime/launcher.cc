#include "cuda/runtime/launcher.h"

#include <map>
#include <mutex>
#include <unordered_map>

#include "cuda/runtime/context.h"
#include "cuda/runtime/nvrtc.h"

namespace wengert::gpu {
namespace {

struct LoadedKernels {
  std::mutex mutex;
  std::unordered_map<std::string, CUfunction> by_source;
};

CUfunction load_function(const std::string& code, const std::string& name) {
  CUmodule module = nullptr;
  WG_CUDA(cuModuleLoadData)(&module, code.data());
  CUfunction function = nullptr;
  WG_CUDA(cuModuleGetFunction)(&function, module, name.c_str());
  return function;
}

}  // namespace

void load_kernels(std::span<Sequence> sequences) {
  std::vector<Launch::Kernel*> kernels;
  for (Sequence& sequence : sequences) {
    for (Launch& launch : sequence.launches) {
      if (!launch.call) kernels.push_back(&launch.kernel);
    }
  }
  const int architecture = context().target.architecture;
  LoadedKernels& loaded = immortal<LoadedKernels>();
  const std::lock_guard lock(loaded.mutex);

  std::map<std::string, std::string> missing;  // Names, by source.
  for (const Launch::Kernel* kernel : kernels) {
    if (!loaded.by_source.contains(kernel->source)) missing.emplace(kernel->source, kernel->name);
  }
  if (!missing.empty()) {
    std::vector<std::string> sources;
    sources.reserve(missing.size());
    for (const auto& entry : missing) sources.push_back(entry.first);
    const std::vector<std::string> codes = compile(sources, architecture, DiskCache::of_user());
    for (int index = 0; index < std::ssize(sources); ++index) {
      loaded.by_source.emplace(sources[index], load_function(codes[index], missing[sources[index]]));
    }
  }
  for (Launch::Kernel* kernel : kernels) kernel->function = loaded.by_source.at(kernel->source);
}

BoundLaunch::BoundLaunch(const Launch& launch, Bases bases) : launch_(launch) {
  addresses_.reserve(launch.inputs.size() + launch.outputs.size());
  for (const View& view : launch.inputs) addresses_.push_back(view.address(bases));
  for (const View& view : launch.outputs) addresses_.push_back(view.address(bases));
  parameters_.reserve(addresses_.size() + launch.kernel.numbers.size());
  for (std::byte*& address : addresses_) parameters_.push_back(&address);
  // The driver only reads them.
  for (const std::int64_t& number : launch.kernel.numbers)
    parameters_.push_back(const_cast<std::int64_t*>(&number));
}

void BoundLaunch::enqueue(CUstream stream) {
  if (launch_.call) return launch_.call(addresses_, stream);
  const Launch::Kernel& kernel = launch_.kernel;
  WG_CUDA(cuLaunchKernel)
  (kernel.function, kernel.blocks, 1, 1, kernel.threads, 1, 1, 0, stream, parameters_.data(), nullptr);
}

CUDA_KERNEL_NODE_PARAMS BoundLaunch::node_parameters() {
  const Launch::Kernel& kernel = launch_.kernel;
  const unsigned blocks = kernel.blocks, threads = kernel.threads;
  return {kernel.function, blocks, 1, 1, threads, 1, 1, 0, parameters_.data()};
}

}  // namespace wengert::gpu
