#include "cuda/trials.h"

#include <cmath>
#include <map>

#include "cuda/generate/kernels.h"
#include "cuda/runtime/allocator.h"
#include "cuda/runtime/faults.h"
#include "cuda/runtime/graph.h"
#include "cuda/runtime/launcher.h"

namespace wengert::gpu {
namespace {

std::map<int, Extent> extents_by_base(std::span<const Sequence> sequences) {
  std::map<int, Extent> extents;
  const auto include = [&](const View& view) {
    Extent& extent = extents.try_emplace(view.base, view.extent()).first->second;
    extent = extent.joined(view.extent());
  };
  for (const Sequence& sequence : sequences) {
    for (const Launch& launch : sequence.launches) {
      std::ranges::for_each(launch.inputs, include);
      std::ranges::for_each(launch.outputs, include);
    }
  }
  return extents;
}

void enqueue(const Sequence& sequence, Bases bases) {
  for (const Launch& launch : sequence.launches) BoundLaunch(launch, bases).enqueue(context().stream);
}

float time_graph(LaunchGraph& graph, Bases bases) {
  const Owned<CUevent> start = make_event(CU_EVENT_DEFAULT), stop = make_event(CU_EVENT_DEFAULT);
  // The first run loads the code, and keeps the GPU busy while the second is queued.
  graph.run(bases);
  WG_CUDA(cuEventRecord)(start.get(), context().stream);
  graph.run(bases);
  WG_CUDA(cuEventRecord)(stop.get(), context().stream);
  WG_CUDA(cuEventSynchronize)(stop.get());
  float elapsed = 0;
  WG_CUDA(cuEventElapsedTime)(&elapsed, start.get(), stop.get());
  return elapsed;
}

/// Unlike `download`, it leaves an earlier step's failed check for the user's next read.
template <class T>
std::vector<float> read_floats(const View& view, Bases bases) {
  std::vector<T> values(view.layout.count());
  WG_CUDA(cuMemcpyDtoHAsync)
  (values.data(), device_pointer(view.address(bases)), view.layout.bytes(), context().stream);
  WG_CUDA(cuStreamSynchronize)(context().stream);
  return std::vector<float>(values.begin(), values.end());
}

}  // namespace

LoopStep random_fill(const View& view, int places, std::int64_t seed) {
  using Kind = Instruction::Kind;
  const DType type = view.layout.dtype;
  Loop loop;
  const auto add = [&](const Instruction& instruction) {
    loop.body.push_back(instruction);
    return static_cast<int>(loop.body.size()) - 1;
  };
  const auto compute = [&](DType in, Opcode opcode, std::array<int, 3> arguments) {
    return add({.kind = Kind::compute, .type = in, .opcode = opcode, .arguments = arguments});
  };
  const int bits = compute(i64, Opcode::random_bits,
                           {add({.type = i64, .integer = seed}), add({.kind = Kind::index, .type = i64})});
  const int whole = compute(i64, Opcode::shift_right, {bits, add({.type = i64, .integer = 63 - places})});
  loop.results = {
      {compute(type, Opcode::multiply_add,
               {add({.kind = Kind::convert, .type = type, .arguments = {whole}}),
                add({.type = type, .real = std::ldexp(1.0, -places)}), add({.type = type, .real = -1})})}};
  return {{{}, {view}}, loop};
}

bool agree(std::span<const float> actual, std::span<const float> expected, Precision precision) {
  // Of the root mean square. A long sum in f32 is off by about 2e-5, and factors rounded to TF32 by 3e-4.
  // Each rounding to bf16 adds 2e-3, and attention's gradient has four.
  const double tolerance = precision == Precision::f32 ? 1e-4 : 2e-2;
  double errors = 0, sizes = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double got = actual[index], wanted = expected[index];
    if (std::isnan(got) && std::isnan(wanted)) continue;
    errors += (got - wanted) * (got - wanted);
    sizes += wanted * wanted;
  }
  return errors <= tolerance * tolerance * sizes;
}

TrialMemory::TrialMemory(std::span<const Sequence> sequences, DType dtype, Precision precision) {
  const std::map<int, Extent> extents = extents_by_base(sequences);
  bases_.resize(std::max<int>(extents.rbegin()->first + 1, View::first_port));
  bases_[View::fault] = fault_flag_address();
  Target any_size = context().target;
  any_size.specialised = false;
  for (const auto& [base, extent] : extents) {
    if (base == View::fault) continue;
    // The bases keep the allocator's alignment.
    const std::int64_t begin = extent.begin & -256, bytes = round_up(extent.end - begin, 256);
    bases_[base] = buffers_.emplace_back(allocate(bytes)).data() - begin;
    const View whole{base, begin, row_major_layout(dtype, {bytes / size_of(dtype)})};
    generate(random_fill(whole, precision == Precision::f32 ? 23 : 7, base), any_size, fill_);
  }
  load_kernels({&fill_, 1});
  refill();
}

void TrialMemory::refill() const { enqueue(fill_, bases_); }

float TrialMemory::milliseconds(Sequence sequence) const {
  load_kernels({&sequence, 1});
  LaunchGraph single(sequence.launches, bases_);
  const float once = time_graph(single, bases_);
  // Starting a graph takes some microseconds, which would drown the differences between short sequences.
  constexpr float long_enough = 0.3F;
  constexpr int repeats = 10;
  if (once > long_enough) return once;
  std::vector<Launch> launches;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    launches.insert(launches.end(), sequence.launches.begin(), sequence.launches.end());
  }
  LaunchGraph repeated(launches, bases_);
  return std::min(time_graph(repeated, bases_), time_graph(repeated, bases_)) / repeats;
}

std::vector<std::vector<float>> TrialMemory::run(Sequence sequence, std::span<const View> results,
                                                 const View* spoilt) const {
  load_kernels({&sequence, 1});
  refill();
  if (spoilt != nullptr) {
    WG_CUDA(cuMemsetD8Async)
    (device_pointer(spoilt->address(bases_)), 0xFF, size_of(spoilt->layout.dtype), context().stream);
  }
  // As a graph, since that is how it will run.
  LaunchGraph graph(sequence.launches, bases_);
  graph.run(bases_);
  std::vector<std::vector<float>> values;
  for (const View& view : results)
    values.push_back(view.layout.dtype == f64 ? read_floats<double>(view, bases_)
                                              : read_floats<float>(view, bases_));
  return values;
}

}  // namespace wengert::gpu
