#include "cuda/program.h"

#include "cuda/attention/rewrite.h"
#include "cuda/control.h"
#include "cuda/generate/kernels.h"
#include "cuda/placement.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/faults.h"
#include "cuda/runtime/launcher.h"
#include "cuda/tuning.h"
#include "cuda/vendor/nccl.h"
#include "cuda/vendor/products.h"
#include "graph/graph.h"
#include "graph/guard.h"

namespace wengert::gpu {
namespace {

std::optional<ProductStep> as_product_step(const Step& step, const Operands& operands) {
  const Op* op = std::get_if<Op>(&step.work);
  if (const auto* matmul = std::get_if<prim::Matmul>(op)) return ProductStep{*matmul, operands};
  if (const auto* conv = std::get_if<prim::Conv>(op)) return ProductStep{*conv, operands};
  return {};
}

/// The loop that the product at `index` can be put off until and run together with, if there is one.
std::optional<int> find_follower(const Plan& plan, const std::vector<Operands>& operands, int index) {
  const Operands& product = operands[index];
  const int next = std::find_if(operands.begin() + index + 1, operands.end(),
                                [&](const Operands& later) { return product.conflicts(later); }) -
                   operands.begin();
  if (next == std::ssize(operands) || !std::holds_alternative<Loop>(plan.steps[next].work)) return {};
  return any_overlap(product.outputs, operands[next].inputs) ? std::optional(next) : std::nullopt;
}

bool is_read_after(const View& view, const std::vector<Operands>& operands, int index) {
  return view.base != View::arena ||
         std::any_of(operands.begin() + index + 1, operands.end(), [&](const Operands& later) {
           return any_overlap({&view, 1}, later.inputs);
         });
}

/// For a step that is no product.
Sequence make_sequence(const Step& step, const Operands& operands, const Target& target) {
  const Op* op = std::get_if<Op>(&step.work);
  if (const auto* control = std::get_if<prim::Control>(op))
    return {{load_control(*control, operands, target)}};
  if (const auto* collective = std::get_if<prim::Collective>(op))
    return {{load_collective(*collective, operands)}};
  if (const LibraryCall* library = op != nullptr ? callback_code<LibraryCall>(*op) : nullptr)
    return with_workspace(operands, library->engine.workspace_bytes, library->engine.call);
  if (op == nullptr || !can_fail(*op)) return generate_step(step, operands, {}, target);
  // An eager plan serves many calls, and reports within the one that fails.
  const Site site = target.specialised ? step.site : Site{};
  return generate_step(step, operands, enrol(*op, step.inputs[0].layout.shape, site), target);
}

/// One for each step, in order. That of a product with a follower stands in the follower's place.
std::vector<Sequence> make_sequences(const Plan& plan, const Placement& placement, const Target& target) {
  std::vector<Operands> operands;
  operands.reserve(plan.steps.size());
  for (const Step& step : plan.steps) operands.push_back(placement.operands(step));

  std::vector<Sequence> sequences(plan.steps.size());
  std::vector<ProductStep> products;
  std::vector<int> product_places;
  std::vector<char> taken(plan.steps.size());
  // Backwards, so that a loop which reads several products joins the last.
  for (int index = std::ssize(plan.steps) - 1; index >= 0; --index) {
    std::optional<ProductStep> product = as_product_step(plan.steps[index], operands[index]);
    if (!product) continue;
    taken[index] = 1;
    if (!target.specialised) {
      sequences[index] = untuned(*product, target);
      continue;
    }
    int place = index;
    if (const auto next = find_follower(plan, operands, index); next && !std::exchange(taken[*next], 1)) {
      place = *next;
      product->follower = {{operands[place], std::get<Loop>(plan.steps[place].work)},
                           is_read_after(operands[index].outputs[0], operands, place)};
    }
    products.push_back(std::move(*product));
    product_places.push_back(place);
  }
  if (!products.empty()) {
    std::vector<Sequence> chosen = tuned(products, target);
    for (int index = 0; index < std::ssize(chosen); ++index)
      sequences[product_places[index]] = std::move(chosen[index]);
  }

  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    if (taken[index]) continue;
    sequences[index] = make_sequence(plan.steps[index], operands[index], target);
  }
  return sequences;
}

void move_scratch(std::vector<View>& views, std::int64_t distance) {
  for (View& view : views) view.offset += view.base == View::scratch ? distance : 0;
}

}  // namespace

Program make_program(const Plan& plan, const Target& target, bool aligned_ports) {
  // A program too large for this has kernels that fill the chip, and gains little from running them side by
  // side.
  const std::int64_t spare_bytes = target.specialised ? context().memory_bytes / 32 : 0;
  const Placement placement(plan, {spare_bytes, aligned_ports, /*holds_commits=*/target.specialised});
  std::vector<Sequence> sequences = make_sequences(plan, placement, target);

  load_kernels(sequences);

  Program program{.arena_bytes = placement.arena_bytes()};
  std::int64_t scratch_start = 0;
  for (Sequence& sequence : sequences) {
    // Steps share scratch, and so wait for each other, only when it has run out.
    if (scratch_start + sequence.scratch_bytes > spare_bytes) scratch_start = 0;
    for (Launch& launch : sequence.launches) {
      move_scratch(launch.inputs, scratch_start);
      move_scratch(launch.outputs, scratch_start);
      program.launches.push_back(std::move(launch));
    }
    scratch_start += sequence.scratch_bytes;
    program.scratch_bytes = std::max(program.scratch_bytes, scratch_start);
  }

  return program;
}

}  // namespace wengert::gpu
