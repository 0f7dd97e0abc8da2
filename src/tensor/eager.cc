// A view needs no kernel. Any other primitive runs as a plan of its own, made the first time that it meets
// these layouts and then found by a hash, so eager and compiled code share every decision and every kernel.

#include "tensor/eager.h"

#include "base/bounded_cache.h"
#include "base/thread_instance.h"
#include "base/trim.h"
#include "base/working_memory.h"
#include "graph/view.h"
#include "tensor/loan.h"
#include "tensor/program.h"
#include "wengert/base/threads.h"
#include "wengert/scalar/memory.h"
#include "wengert/scalar/table.h"
#include "wengert/tensor/release_memory.h"

namespace wengert {
namespace {

// Several times what the step of a large model needs; a plan takes a few kilobytes.
constexpr std::size_t max_plans = 4096;

// Each thread has its own, so that none waits for another.
struct PlanCache : BoundedCache<Program, max_plans> {};

/// How a result must lie in memory, if that is not left to the compiler.
struct Placing {
  const AxisOrder* order = nullptr;
  const Layout* view = nullptr;
};

std::shared_ptr<const Program> make_program(const Op& op, std::span<const Tensor> operands,
                                            const Placing& placing) {
  OpGraph graph;
  Signature signature;
  std::vector<OpGraph::Id> inputs;
  for (const Tensor& operand : operands) {
    inputs.push_back(graph.add_input(operand.spec()));
    signature.inputs.push_back(as_concrete(operand)->array.layout);
  }
  // The plan serves every caller, so it remembers no line.
  for (OpGraph::Id result = graph.add(op, std::move(inputs), {}); result < graph.value_count(); ++result) {
    graph.outputs.push_back(result);
    Signature::Output& output = signature.outputs.emplace_back();
    if (placing.order != nullptr) output.order = *placing.order;
    if (placing.view != nullptr) output.view = *placing.view;
  }
  return std::make_shared<const Program>(graph, signature, false);
}

std::shared_ptr<const Program> program_for(const Op& op, std::span<const Tensor> operands,
                                           const Placing& placing = {}) {
  const auto make = [&] { return make_program(op, operands, placing); };
  PlanCache* const cache = thread_instance<PlanCache>();
  if (cache == nullptr) return make();
  Key& key = cache->new_key();
  key.add(thread_count() << 2 | static_cast<int>(placing.order != nullptr) << 1 |
          static_cast<int>(placing.view != nullptr));
  if (placing.order != nullptr) key.add(*placing.order);
  if (placing.view != nullptr) key.add(*placing.view, cpu);
  key.add(op);
  for (const Tensor& operand : operands) {
    const Concrete& concrete = *as_concrete(operand);
    key.add(concrete.array.layout, concrete.spec.device);
  }
  return cache->find_or_make(make);
}

Tensor run_planned(const Op& op, std::span<const Tensor> operands, const AxisOrder* order = nullptr) {
  Tensor result;
  program_for(op, operands, {order})->run(operands, std::span(&result, 1));
  return result;
}

Tensor rearrange(const Op& op, const Tensor& x) {
  const Concrete& source = *as_concrete(x);
  infer(op, std::span(&source.spec, 1));
  const std::optional<Subview> view = as_view(op, source.array.layout);
  if (!view) return run_planned(op, std::span(&x, 1));
  std::byte* data = source.array.data + view->offset * size_of(x.dtype());
  return make_concrete({source.array.buffer, data, view->layout}, source.spec.device);
}

/// If `op` takes one part of a complex tensor, a view of that.
std::optional<Tensor> part_of_complex(const Op& op, const Tensor& x) {
  const auto* pointwise = std::get_if<prim::Pointwise>(&op);
  if (pointwise == nullptr ||
      (pointwise->function != Function::real && pointwise->function != Function::imag))
    return std::nullopt;
  Array part = as_concrete(x)->array;
  part.layout.dtype = real_type(x.dtype());
  for (std::int64_t& stride : part.layout.strides) stride *= 2;
  if (pointwise->function == Function::imag) part.data += size_of(part.layout.dtype);
  return make_concrete(std::move(part), x.device());
}

Tensor transfer(const Tensor& x, Device device) {
  if (x.device() == device) return x;
  const Tensor dense = make_dense(x, x.dtype(), memory_order(as_concrete(x)->array.layout));
  const Array& source = as_concrete(dense)->array;
  Tensor result = allocate_tensor(source.layout, device);
  std::byte* target = as_concrete(result)->array.data;
  if (device == cpu) {
    backend_of(x.device()).copy_to_host(target, source.data, source.layout.bytes());
  } else {
    backend_of(device).copy_from_host(target, source.data, source.layout.bytes());
  }
  return result;
}

// The plan sees only the region, so one serves every position.
Tensor update(const prim::Update& op, const Tensor& x, const Tensor& patch) {
  const Concrete& source = *as_concrete(x);
  const prim::Cast copy{source.spec.dtype};
  const AxisOrder order = memory_order(source.array.layout);
  const bool is_in_place =
      source.is_given_up && is_writable(source.array) && is_dense(source.array.layout, order);
  Tensor result = is_in_place ? make_concrete(source.array, source.spec.device)
                              : run_planned(copy, std::span(&x, 1), &order);
  Tensor region = result;
  for (const prim::Slice& slice : op.slices) region = rearrange(slice, region);
  program_for(copy, std::span(&patch, 1), {.view = &as_concrete(region)->array.layout})
      ->run(std::span(&patch, 1), std::span(&region, 1));
  return result;
}

}  // namespace

Tensor run_now(const Op& op, std::span<const Tensor> operands) {
  if (is_rearrangement(op)) return rearrange(op, operands[0]);
  if (const auto* move = std::get_if<prim::Transfer>(&op)) return transfer(operands[0], move->device);
  if (const auto* write = std::get_if<prim::Update>(&op)) return update(*write, operands[0], operands[1]);
  if (operands.size() == 1 && is_complex(operands[0].dtype()) && operands[0].size() > 0) {
    if (std::optional<Tensor> part = part_of_complex(op, operands[0])) return std::move(*part);
  }
  return run_planned(op, operands);
}

Tensors run_all_now(const Op& op, std::span<const Tensor> operands) {
  if (is_rearrangement(op) || is_one_of<prim::Transfer, prim::Update>(op)) return {run_now(op, operands)};
  if (is_one_of<prim::Barrier>(op)) return {operands[0]};
  if (const auto* attach = std::get_if<prim::Attach>(&op))
    return {operands.begin(), operands.begin() + attach->count};
  const auto program = program_for(op, operands);
  Tensors results(program->output_count());
  program->run(operands, results);
  return results;
}

Tensor make_dense(const Tensor& x, DType dtype, const AxisOrder& order) {
  if (x.dtype() == dtype && is_dense(as_concrete(x)->array.layout, order)) return x;
  return run_planned(prim::Cast{dtype}, std::span(&x, 1), &order);
}

Array on_host(const Tensor& x) {
  const Tensor moved = transfer(x, cpu);
  const Array& array = as_concrete(moved)->array;
  if (array.buffer.data() != nullptr && is_dense(array.layout)) return array;
  // Borrowed memory is copied too, since the array may outlive it.
  const AxisOrder order = memory_order(array.layout);
  return as_concrete(run_planned(prim::Cast{x.dtype()}, std::span(&moved, 1), &order))->array;
}

void release_memory() {
  if (PlanCache* const cache = thread_instance<PlanCache>()) *cache = {};
  scalar::release_memory();
  WorkingMemory::release();
  free_large_blocks();
  free_small_blocks();
  trim_heap();
}

}  // namespace wengert
