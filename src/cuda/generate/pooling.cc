#include <fmt/ranges.h>

#include <algorithm>

#include "cuda/generate/kernels.h"
#include "cuda/generate/writer.h"

namespace wengert::gpu {
namespace {

/// Calls a function of device/windows.cuh. Each takes three pointers, with null for absent taps.
Launch pooling_kernel(std::string_view function, const Window& window, const Operands& operands,
                      const Target& target) {
  constexpr int channel_axis = 1;
  const auto all_packed = [](const std::vector<View>& views) {
    return std::all_of(views.begin(), views.end(),
                       [](const View& view) { return view.has_packs(pack_width, channel_axis); });
  };
  const int width = all_packed(operands.inputs) && all_packed(operands.outputs) ? pack_width : 1;
  const Layout& result = operands.outputs[0].layout;

  KernelWriter writer(target, function, "windows.cuh");
  writer.one_thread_per(result.count(), width);
  std::vector<std::string> pointers;
  for (const View& view : operands.inputs) pointers.push_back(writer.input(view));
  if (operands.inputs.size() + operands.outputs.size() == 2) pointers.emplace_back("nullptr");
  for (const View& view : operands.outputs) pointers.push_back(writer.output(view));
  writer.line("const Window window = {};", writer.window(window));
  writer.line("{}<{}>(window, {}, element, {});", function, width, writer.size(result.shape[channel_axis]),
              fmt::join(pointers, ", "));
  return writer.finish();
}

}  // namespace

void generate(const prim::MaxPool& pool, const Operands& operands, const Target& target, Sequence& sequence) {
  sequence.launches.push_back(pooling_kernel(pool.name, pool.window, operands, target));
}

void generate(const prim::WindowGather& gather, const Operands& operands, const Target& target,
              Sequence& sequence) {
  sequence.launches.push_back(pooling_kernel(gather.name, gather.window, operands, target));
}

void generate(const prim::WindowScatter& scatter, const Operands& operands, const Target& target,
              Sequence& sequence) {
  sequence.launches.push_back(pooling_kernel(scatter.name, scatter.window, operands, target));
}

}  // namespace wengert::gpu
