// Each part takes its share of the tiles through the whole body, on its own.
//
// The body adds to a part's running sums, and the first part's are the results. So that rounding error grows
// only with the logarithm of the number of tiles, a part starts new sums every so often on a stack, whose top
// two are merged whenever they cover equally many tiles.

#include <bit>
#include <cstring>

#include "cpu/caches.h"
#include "cpu/instructions.h"
#include "cpu/runner.h"

namespace wengert::kernels {
namespace {

constexpr std::int64_t tiles_in_a_running_sum = 16;

class TiledKernel final : public Kernel {
 public:
  TiledKernel(const Tiled& tiled, const Request& request)
      : input_count_(request.inputs.size()),
        advances_(tiled.advances),
        tiles_(ceil_div(tiled.rows, tiled.tile_rows)),
        body_(*tiled.body, 1) {
    for (std::int64_t& advance : advances_) advance *= tiled.tile_rows;
    if (tiled.last_body) last_body_.emplace(*tiled.last_body, 1);
    for (int output = 0; output < std::ssize(request.outputs); ++output) {
      const int operand = static_cast<int>(request.inputs.size()) + output;
      const Layout& layout = request.outputs[output];
      if (advances_[operand] != 0) continue;
      sums_.push_back({operand, level_bytes_, layout.count(), size_of(layout.dtype),
                       find_block_function(Opcode::add, layout.dtype, 0)});
      level_bytes_ += round_up(layout.bytes(), memory_alignment);
    }
    const int workers = static_cast<int>(std::min<std::int64_t>(request.threads, tiles_));
    const std::int64_t runs = ceil_div(ceil_div(tiles_, workers), tiles_in_a_running_sum);
    const int levels = 1 + std::bit_width(static_cast<std::uint64_t>(runs - 1));
    arguments_offset_ = levels * level_bytes_;
    memory_offset_ = arguments_offset_ + round_up(advances_.size() * sizeof(std::byte*), memory_alignment);
    const std::int64_t memory_bytes =
        std::max(body_.working_bytes(), last_body_ ? last_body_->working_bytes() : 0);
    part_bytes_ = memory_offset_ + round_up(memory_bytes, memory_alignment);
    part_bytes_ += gap_after(part_bytes_);
    scratch_bytes = workers * part_bytes_ - level_bytes_;
    parts = {workers};
    if (!sums_.empty() && workers > 1)
      parts.push_back(parts_to_merge(workers, level_bytes_, request.threads));
  }

  void run(const Task& task) const override { task.phase == 0 ? run_tiles(task) : merge_parts(task); }

 private:
  struct Sum {
    int operand;
    std::int64_t offset;  ///< Bytes into a level of the stack.
    std::int64_t count;
    int element_bytes;
    BlockFunction add;
  };

  // The first part has no room for the bottom of its stack.
  std::byte* in_scratch(const Task& task, int part, std::int64_t offset) const {
    return task.scratch + (part * part_bytes_ - level_bytes_ + offset);
  }

  std::byte* place_of(const Sum& sum, const Task& task, int part, int level) const {
    return part == 0 && level == 0 ? task.operands[sum.operand]
                                   : in_scratch(task, part, level * level_bytes_ + sum.offset);
  }

  void run_tiles(const Task& task) const {
    auto** const arguments = reinterpret_cast<std::byte**>(in_scratch(task, task.part, arguments_offset_));
    int levels = 0;
    const auto merge_top = [&] {
      --levels;
      for (const Sum& sum : sums_) {
        std::byte* const below = place_of(sum, task, task.part, levels - 1);
        sum.add(below, below, place_of(sum, task, task.part, levels), nullptr, sum.count);
      }
    };
    Team alone(1);
    const Range range = share(tiles_, task.part, parts[0]);
    for (std::int64_t tile = range.begin; tile < range.end; ++tile) {
      if (const std::int64_t done = tile - range.begin; done % tiles_in_a_running_sum == 0) {
        for (std::int64_t runs = done / tiles_in_a_running_sum; runs > 0 && runs % 2 == 0; runs /= 2)
          merge_top();
        for (const Sum& sum : sums_) {
          arguments[sum.operand] = place_of(sum, task, task.part, levels);
          std::memset(arguments[sum.operand], 0, sum.count * sum.element_bytes);
        }
        ++levels;
      }
      for (std::size_t index = 0; index < advances_.size(); ++index) {
        if (advances_[index] != 0 || index < input_count_)
          arguments[index] = task.operands[index] + tile * advances_[index];
      }
      (last_body_ && tile + 1 == tiles_ ? *last_body_ : body_)
          .run(arguments, in_scratch(task, task.part, memory_offset_), alone);
    }
    while (levels > 1) merge_top();
  }

  void merge_parts(const Task& task) const {
    for (const Sum& sum : sums_) {
      const auto [begin, end] = share(sum.count, task.part, parts[1]);
      std::byte* const total = task.operands[sum.operand] + begin * sum.element_bytes;
      for (int part = 1; part < parts[0]; ++part)
        sum.add(total, total, place_of(sum, task, part, 0) + begin * sum.element_bytes, nullptr, end - begin);
    }
  }

  std::size_t input_count_;
  std::vector<std::int64_t> advances_;  ///< For each tile.
  std::int64_t tiles_;
  Runner body_;
  std::optional<Runner> last_body_;
  std::vector<Sum> sums_;
  // A part's scratch holds its stack of sums, the body's arguments and the body's working memory.
  std::int64_t level_bytes_ = 0, arguments_offset_ = 0, memory_offset_ = 0, part_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Tiled& tiled, const Request& request) {
  return std::make_unique<TiledKernel>(tiled, request);
}

}  // namespace wengert::kernels
