#include "cpu/loop/tiling.h"

#include <bit>
#include <cstdlib>
#include <utility>

#include "base/element.h"
#include "cpu/generate/nest.h"

namespace wengert::kernels {
namespace {

// What a block's registers and operands may fill of L1, which holds 32 to 48 KB.
constexpr std::int64_t block_bytes = 24 << 10;
// Below this many elements the calls cost more than missing L1 would.
constexpr std::int64_t smallest_block = 128;
// Lengths in multiples of this keep the widest vectors whole and aligned.
constexpr std::int64_t vector_elements = 16;
// A block is this long where a transposed operand is dense, so that it uses whole cache lines of it, or else
// where it sums columns, so that it adds to their totals seldom.
constexpr std::int64_t second_length = 16;
// Shorter pieces of long rows are too many streams for the prefetcher.
constexpr std::int64_t shortest_piece_of_row = 384;
// Rows this long repay their own calls, which is quicker than packing several into a register.
constexpr std::int64_t long_row = 512;
// A reduction with more results than this has its blocks visited together, so its totals need not be kept.
constexpr std::int64_t most_kept_totals = 4096;

// A loop of one simple operation is worth generating code for if it broadcasts over this many elements.
constexpr std::int64_t fewest_for_one_operation = 8192;

bool is_simple(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::compute && can_generate(instruction.opcode, instruction.type);
}

bool gains_by_generating(const Loop& loop, const Request& request) {
  const auto simple = std::ranges::count_if(loop.body, is_simple);
  if (simple != 1) return simple > 1;
  const Layout& whole = request.outputs[0];
  return std::ranges::count(loop.results, Reduction::sum, &Loop::Result::reduction) > 0 ||
         (whole.rank() > 1 && whole.count() >= fewest_for_one_operation);
}

// Beside generated code, L1 holds only the values that other calls take or make. This counts those roughly.
std::int64_t staged_values(const Loop& loop, const Request& request, std::int64_t lanes) {
  std::int64_t values = 1 + 2 * std::ranges::count_if(loop.body, [](const Instruction& instruction) {
                              return instruction.value_count() > 0 && !is_simple(instruction);
                            });
  values += std::ranges::count(loop.body, Instruction::Kind::lookup, &Instruction::kind);
  for (const auto* layouts : {&request.inputs, &request.outputs}) {
    values += std::ranges::count_if(*layouts, [&](const Layout& layout) {
      const bool streams = fills_vectors(layout.shape.back(), lanes)
                               ? layout.strides.back() == 0 || layout.strides.back() == 1
                               : is_row_major(layout) || varying_axes(layout) == 0;
      return !streams || layout.dtype != compute_type(layout.dtype);
    });
  }
  return values;
}

// A rough time for one element on one thread: arithmetic in L1 or in registers, and operands from L2.
double nanoseconds_per_element(const Loop& loop, const Request& request, bool generates) {
  double total = 0.04 * static_cast<double>(request.inputs.size() + request.outputs.size());
  for (const Instruction& instruction : loop.body) {
    if (instruction.kind == Instruction::Kind::lookup) total += 0.02 * size_of(instruction.type);
    if (instruction.value_count() == 0) continue;
    const bool costly = instruction.kind == Instruction::Kind::compute &&
                        (instruction.opcode >= Opcode::sqrt || instruction.opcode == Opcode::pow);
    total += (costly ? 0.05 : generates ? 0.002 : 0.005) * size_of(instruction.type);
  }
  return total;
}

// The most bytes that one element's values take at any one time. Those that are the same everywhere take
// none.
std::int64_t live_bytes(const Loop& loop, const Request& request) {
  struct Life {
    int bytes = 0;
    bool used = false;
  };
  std::vector<Life> lives(loop.body.size());
  for (std::size_t i = 0; i < lives.size(); ++i) {
    const Instruction& instruction = loop.body[i];
    bool varies =
        instruction.kind == Instruction::Kind::index || instruction.kind == Instruction::Kind::lookup;
    if (instruction.kind == Instruction::Kind::load) {
      varies = varying_axes(request.inputs[instruction.arguments[0]]) != 0;
    }
    for (int k = 0; k < instruction.value_count(); ++k) varies |= lives[instruction.arguments[k]].bytes > 0;
    if (varies) lives[i].bytes = size_of(instruction.type);
  }
  std::int64_t live = 0, peak = 0;
  for (std::size_t i = lives.size(); i-- > 0;) {
    if (lives[i].used) live -= lives[i].bytes;
    for (int k = 0; k < loop.body[i].value_count(); ++k) {
      Life& argument = lives[loop.body[i].arguments[k]];
      if (!std::exchange(argument.used, true)) live += argument.bytes;
    }
    peak = std::max(peak, live);
  }
  return peak + size_of(loop.body.back().type);
}

// The dense axis of the first operand that is not dense along the last one, or -1.
int find_transposed_axis(const Request& request) {
  for (const auto* layouts : {&request.outputs, &request.inputs}) {
    for (const Layout& layout : *layouts) {
      if (std::abs(layout.strides.back()) <= 2) continue;
      for (int axis = 0; axis < layout.rank() - 1; ++axis) {
        const std::int64_t stride = std::abs(layout.strides[axis]);
        if (layout.shape[axis] > 1 && (stride == 1 || stride == 2)) return axis;
      }
    }
  }
  return -1;
}

// The innermost axis along which a sum adds up whole rows, or -1.
int find_axis_of_column_sums(const Request& request) {
  for (int axis = request.outputs[0].rank() - 2; axis >= 0; --axis) {
    const auto sums_columns = [&](const Layout& layout) {
      return layout.shape[axis] > 1 && layout.strides[axis] == 0 && layout.strides.back() != 0;
    };
    if (std::ranges::any_of(request.outputs, sums_columns)) return axis;
  }
  return -1;
}

// Whether a block of several rows would have to be copied, from or to an operand whose single rows would not.
bool has_gaps_between_rows(const Request& request) {
  const auto has_gaps = [](const Layout& layout) {
    const std::int64_t row_stride = layout.rank() > 1 ? layout.strides[layout.rank() - 2] : 0;
    return layout.strides.back() == 1 && row_stride != 0 && row_stride != layout.shape.back();
  };
  return std::any_of(request.inputs.begin(), request.inputs.end(), has_gaps) ||
         std::any_of(request.outputs.begin(), request.outputs.end(), has_gaps);
}

// The length of the fewest equal pieces of about `limit` at most that cover `length`.
std::int64_t piece_length(std::int64_t length, std::int64_t limit) {
  if (length <= limit) return length;
  const auto unit = std::min<std::int64_t>(vector_elements, std::bit_floor<std::uint64_t>(limit));
  return std::min(length, round_up(ceil_div(length, ceil_div(length, limit / unit * unit)), unit));
}

}  // namespace

Axes varying_axes(const Layout& layout) {
  Axes axes = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] != 0) axes |= 1U << axis;
  }
  return axes;
}

Tiling::Tiling(const Loop& loop, const Request& request) : shape(request.outputs[0].shape), block(shape) {
  const std::int64_t count = element_count(shape);
  works_in_place = std::ranges::any_of(
      loop.results, [](const Loop::Result& result) { return result.overwrites.has_value(); });
  const int element_bytes = size_of(loop.body.back().type);
  if (gains_by_generating(loop, request) && count * element_bytes >= generated_vector_bytes())
    vector_bytes = generated_vector_bytes();
  const std::int64_t lanes = vector_bytes / element_bytes;
  if (count > smallest_block) {
    parts = parts_for(nanoseconds_per_element(loop, request, lanes > 0) * static_cast<double>(count),
                      count / smallest_block, request.threads);
    std::int64_t bytes = live_bytes(loop, request);
    if (lanes > 0) bytes = std::min(bytes, staged_values(loop, request, lanes) * element_bytes);
    std::int64_t limit = std::max(block_bytes / bytes, smallest_block);
    if (parts > 1) limit = piece_length(ceil_div(count, parts), limit);
    const int transposed_axis = find_transposed_axis(request);
    if (lanes == 0 && transposed_axis < 0 && shape.back() >= long_row && has_gaps_between_rows(request)) {
      limit = std::min(limit, shape.back());
    }
    if (transposed_axis < 0 && lanes > 0) {
      shape_block(limit, find_axis_of_column_sums(request),
                  std::clamp<std::int64_t>(limit / shortest_piece_of_row, 1, second_length));
    } else {
      shape_block(limit, transposed_axis, second_length);
    }
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (block[axis] > 1) block_axes |= 1U << axis;
    if (block[axis] == shape[axis]) continue;
    grid_axes |= 1U << axis;
    const bool ragged = shape[axis] % block[axis] != 0;
    grid.push_back({axis, ceil_div(shape[axis], block[axis]), ragged ? forms : 0});
    if (ragged) forms *= 2;
  }
  parts = static_cast<int>(std::min<std::int64_t>(parts, blocks_along(grid_axes)));
  if (!grid.empty()) choose_runs(request);
  if (lanes > 0) choose_row(lanes);
}

// Takes in more axes while the row would leave lanes idle, though operands that broadcast must then be
// spread.
void Tiling::choose_row(std::int64_t lanes) {
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (!contains(block_axes, axis)) continue;
    row_axes |= 1U << axis;
    if (contains(grid_axes, axis) || fills_vectors(count_along(block, row_axes), lanes)) return;
  }
}

// Takes whole axes from the last one outwards while they fit, and then a piece of the next.
void Tiling::shape_block(std::int64_t elements, int second_axis, std::int64_t its_length) {
  const std::int64_t reserved = second_axis < 0 ? 1 : std::min(shape[second_axis], its_length);
  std::int64_t room = std::max(elements / reserved, vector_elements);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (axis == second_axis) room *= reserved;
    block[axis] = piece_length(shape[axis], room);
    room = block[axis] < shape[axis] ? 1 : room / block[axis];
  }
}

// The runs serve the reduction that would otherwise keep the most totals.
void Tiling::choose_runs(const Request& request) {
  Axes reduced = 0;
  std::int64_t most_totals = 0;
  for (const Layout& output : request.outputs) {
    const Axes kept = varying_axes(output);
    const std::int64_t totals = count_along(shape, kept);
    if ((grid_axes & ~kept) != 0 && totals > most_totals) {
      reduced = grid_axes & ~kept;
      most_totals = totals;
    }
  }
  // With few runs for each part, the parts would be uneven.
  const std::int64_t runs = blocks_along(grid_axes & ~reduced);
  if (reduced == 0 || (runs % parts != 0 && runs < 8 * parts)) return;
  const auto is_kept = [&](const GridAxis& along) { return !contains(reduced, along.axis); };
  if (most_totals > most_kept_totals) std::stable_partition(grid.begin(), grid.end(), is_kept);
  if (std::is_partitioned(grid.begin(), grid.end(), is_kept)) run_axes = reduced;
}

Shape Tiling::block_of_form(int form) const {
  Shape lengths = block;
  for (const GridAxis& along : grid) {
    if ((form & along.ragged_bit) != 0) lengths[along.axis] = shape[along.axis] % block[along.axis];
  }
  return lengths;
}

std::int64_t Tiling::blocks_along(Axes axes) const {
  std::int64_t blocks = 1;
  for (const GridAxis& along : grid) blocks *= contains(axes, along.axis) ? along.blocks : 1;
  return blocks;
}

}  // namespace wengert::kernels
