#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "cuda/generate/kernels.h"
#include "cuda/generate/writer.h"

namespace wengert::gpu {

void generate(const prim::SoftmaxCrossEntropy& loss, const Operands& operands, const Target& target,
              Sequence& sequence) {
  const std::int64_t rows = operands.inputs[0].layout.shape[0], classes = operands.inputs[0].layout.shape[1];
  // Within a warp, combining needs no barrier. A whole block pays once a warp would make over eight trips.
  const int team = classes > 8 * warp_threads ? block_threads
                                              : std::min<int>(std::bit_ceil<unsigned>(classes), warp_threads);

  KernelWriter writer(target, loss.name, "softmax.cuh");
  writer.set_grid(ceil_div(rows * team, block_threads));
  std::vector<std::string> arguments{writer.size(rows), writer.size(classes), writer.size(team)};
  for (const View& view : operands.inputs) arguments.push_back(writer.input(view));
  for (const View& view : operands.outputs) arguments.push_back(writer.output(view));
  writer.line("softmax_cross_entropy({});", fmt::join(arguments, ", "));
  sequence.launches.push_back(writer.finish());
}

}  // namespace wengert::gpu
