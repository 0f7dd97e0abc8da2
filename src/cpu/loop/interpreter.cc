// Runs a Loop block by block, as calls over a block that stays in L1: one for each instruction, or where code
// is generated, for each run of simple ones.
//
// tiling.h cuts the shape into blocks, and program.h turns the body into calls. This file walks the blocks.

#include <cstring>

#include "cpu/caches.h"
#include "cpu/loop/program.h"

namespace wengert::kernels {
namespace {

// A loop that is one call on its operands, as most eager operations on small tensors are.
class SingleCall final : public Kernel {
 public:
  explicit SingleCall(Program program)
      : call_(program.routines[0].block[0]), constants_(std::move(program.constants)) {
    parts = {1};
  }

  void run(const Task& task) const override {
    const auto argument = [&](int k) -> const std::byte* {
      const Address address = call_.arguments[k];
      return address.pointer == Address::constants ? constants_.data() + address.offset
                                                   : task.operands[address.pointer - Address::first_operand];
    };
    call_.function(task.operands[call_.out.pointer - Address::first_operand], argument(0), argument(1),
                   argument(2), call_.count);
  }

 private:
  Call call_;
  std::vector<std::byte> constants_;
};

// The scratch holds each part's totals, and then each part's registers and pointers.
class Interpreter final : public Kernel {
 public:
  Interpreter(const Request& request, Tiling tiling, Program program)
      : tiling_(std::move(tiling)),
        program_(std::move(program)),
        operand_count_(std::ssize(request.inputs) + std::ssize(request.outputs)),
        run_length_(tiling_.blocks_along(tiling_.run_axes)),
        runs_(tiling_.blocks_along(~tiling_.run_axes)) {
    for (const Tiling::GridAxis& along : tiling_.grid) add_steps(request, along);
    const std::int64_t pointer_bytes =
        (Address::first_operand + 2 * program_.moving_count) * sizeof(std::byte*);
    part_bytes_ = program_.register_bytes + round_up(pointer_bytes, memory_alignment);
    scratch_bytes = tiling_.parts * (program_.totals_bytes + part_bytes_);
    parts = {tiling_.parts};
    if (tiling_.parts > 1 && !program_.totals.empty())
      parts.push_back(parts_to_merge(tiling_.parts, program_.totals_bytes, request.threads));
  }

  void run(const Task& task) const override {
    Cursor cursor(*this, task);
    if (task.phase == 0) {
      for_each_tile(cursor, &Program::Routine::clear, 0, 1);
      run_blocks(cursor, share(runs_, task.part, parts[0]));
    }
    if (task.phase + 1 == std::ssize(parts)) {
      for_each_tile(cursor, &Program::Routine::merge, task.part, parts[task.phase]);
    }
  }

 private:
  // A part's place in the grid, with the pointers that addresses count from.
  class Cursor {
   public:
    Cursor(const Interpreter& kernel, const Task& task) : kernel_(kernel), grid_(kernel.tiling_.grid) {
      const Program& program = kernel.program_;
      std::byte* const registers =
          task.scratch + kernel.tiling_.parts * program.totals_bytes + task.part * kernel.part_bytes_;
      pointers_ = reinterpret_cast<std::byte**>(registers + program.register_bytes);
      pointers_[Address::constants] = const_cast<std::byte*>(program.constants.data());
      pointers_[Address::registers] = registers;
      pointers_[Address::pointers] = reinterpret_cast<std::byte*>(pointers_);
      origins_ = pointers_ + Address::first_operand + program.moving_count;
      std::byte** origin = origins_;
      for (int i = 0; i < kernel.operand_count_; ++i) *origin++ = task.operands[i];
      // All totals are merged into the first part's.
      std::byte* const totals = task.scratch + (task.phase == 0 ? task.part : 0) * program.totals_bytes;
      for (const Program::Totals& each : program.totals) *origin++ = totals + each.offset;
    }

    // Goes to the block with this `number` among those along `axes`.
    void seek(std::int64_t number, Axes axes) {
      for (int i = std::ssize(grid_) - 1; i >= 0; --i) {
        index_[i] = 0;
        if (number == 0 || !contains(axes, grid_[i].axis)) continue;
        index_[i] = number % grid_[i].blocks;
        number /= grid_[i].blocks;
      }
    }

    void advance() {
      for (int i = std::ssize(grid_) - 1; i >= 0 && ++index_[i] == grid_[i].blocks; --i) index_[i] = 0;
    }

    // Points at the current block, and returns the calls for its form.
    const Program::Routine& enter() {
      const int count = kernel_.program_.moving_count;
      std::byte** const moving = pointers_ + Address::first_operand;
      std::byte* const* from = origins_;
      const std::int64_t* steps = kernel_.steps_.data();
      std::int64_t position = 0;
      int form = 0;
      if (grid_.empty()) std::copy_n(origins_, count, moving);
      for (int i = 0; i < std::ssize(grid_); ++i, from = moving, steps += count + 1) {
        const std::int64_t index = index_[i];
        for (int k = 0; k < count; ++k) moving[k] = from[k] + index * steps[k];
        position += index * steps[count];
        if (index + 1 == grid_[i].blocks) form |= grid_[i].ragged_bit;
      }
      if (kernel_.program_.reads_position)
        std::memcpy(pointers_[Address::registers], &position, sizeof position);
      return kernel_.program_.routines[form];
    }

    void execute(const Calls& calls) const {
      const auto at = [pointers = pointers_](Address address) {
        return pointers[address.pointer] + address.offset;
      };
      for (const Call& call : calls) {
        call.function(at(call.out), at(call.arguments[0]), at(call.arguments[1]), at(call.arguments[2]),
                      call.count);
      }
    }

   private:
    const Interpreter& kernel_;
    const std::vector<Tiling::GridAxis>& grid_;
    std::byte** pointers_;
    std::byte** origins_;
    std::int64_t index_[max_rank];
  };

  void add_steps(const Request& request, const Tiling::GridAxis& along) {
    const std::int64_t length = tiling_.block[along.axis];
    for (const auto* layouts : {&request.inputs, &request.outputs}) {
      for (const Layout& layout : *layouts) {
        steps_.push_back(length * layout.strides[along.axis] * size_of(layout.dtype));
      }
    }
    const Axes later_axes = ((1U << tiling_.shape.size()) - 1) & ~((2U << along.axis) - 1);
    for (const Program::Totals& totals : program_.totals) {
      const bool kept = contains(totals.kept, along.axis);
      steps_.push_back(kept ? totals.tile_bytes * tiling_.blocks_along(totals.kept & later_axes) : 0);
    }
    steps_.push_back(length * count_along(tiling_.shape, later_axes));
  }

  void run_blocks(Cursor& cursor, Range runs) const {
    cursor.seek(runs.begin * run_length_, tiling_.grid_axes);
    if (!program_.routines[0].before_part.empty()) {
      cursor.enter();
      cursor.execute(program_.routines[0].before_part);
    }
    for (std::int64_t run = runs.begin; run < runs.end; ++run) {
      for (std::int64_t block = 0; block < run_length_; ++block, cursor.advance()) {
        const Program::Routine& routine = cursor.enter();
        if (block == 0) cursor.execute(routine.before_run);
        cursor.execute(routine.block);
        if (block + 1 == run_length_) cursor.execute(routine.after_run);
      }
    }
  }

  // Runs `section` on one part's share of the tiles of each of the totals.
  void for_each_tile(Cursor& cursor, std::vector<Calls> Program::Routine::*section, int part, int of) const {
    for (std::size_t which = 0; which < program_.totals.size(); ++which) {
      const Axes kept = program_.totals[which].kept;
      const Range tiles = share(tiling_.blocks_along(kept), part, of);
      for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        cursor.seek(tile, kept);
        cursor.execute((cursor.enter().*section)[which]);
      }
    }
  }

  Tiling tiling_;
  Program program_;
  int operand_count_;
  std::int64_t run_length_, runs_;
  std::int64_t part_bytes_;
  // For each axis of the grid, how far one block moves each pointer, and then the row-major position.
  std::vector<std::int64_t> steps_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Loop& loop, const Request& request) {
  Tiling tiling(loop, request);
  Program program(loop, request, tiling);
  if (tiling.grid.empty() && program.routines[0].block.size() == 1 && program.register_bytes == 0 &&
      program.code.empty() && !loop.has(Instruction::Kind::lookup)) {
    return std::make_unique<SingleCall>(std::move(program));
  }
  return std::make_unique<Interpreter>(request, std::move(tiling), std::move(program));
}

}  // namespace wengert::kernels
