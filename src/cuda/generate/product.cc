// Products in kernels of our own. On large ones the libraries win; these are for the small and the narrow,
// where knowing the sizes and doing the next loop in the same kernel count for more.

#include "cuda/generate/product.h"

#include <algorithm>
#include <bit>

#include "cuda/generate/epilogue.h"
#include "cuda/generate/kernels.h"
#include "cuda/generate/loop_body.h"

namespace wengert::gpu {
namespace {

/// How a block works through its tile. See `multiply_tile` in device/product.cuh.
struct Tiling {
  int rows, columns;
  int row_share, column_share;
  int slices;
  int depth;
  /// Among how many blocks the product's depth is divided.
  std::int64_t parts = 1;

  int threads() const { return rows / row_share * (columns / column_share) * slices; }
  std::int64_t tiles(const Product& product) const {
    return ceil_div(product.left.lines, rows) * ceil_div(product.right.lines, columns) *
           element_count(product.batch);
  }
  std::int64_t rounds(const Product& product) const { return ceil_div(product.depth, depth * parts); }
};

// Each has 128 or 256 threads, and fits two stages, or all its slices' tiles, in the 48 KiB of shared memory
// that a kernel gets without asking. They are tried transposed too.
constexpr Tiling tilings[] = {
    {16, 8, 4, 4, 32, 128}, {16, 16, 4, 4, 16, 64}, {32, 16, 4, 4, 8, 64},  {32, 32, 4, 4, 4, 32},
    {32, 32, 8, 4, 4, 32},  {64, 8, 4, 4, 8, 32},   {64, 16, 4, 4, 4, 32},  {64, 32, 4, 4, 2, 32},
    {64, 32, 8, 8, 4, 32},  {64, 64, 4, 4, 1, 16},  {64, 64, 8, 8, 2, 32},  {128, 8, 4, 4, 2, 16},
    {128, 16, 4, 4, 1, 16}, {128, 32, 8, 4, 1, 16}, {128, 64, 8, 8, 1, 16}, {256, 8, 4, 4, 1, 16},
};
constexpr int shared_floats = 48 * 1024 / 4;
// Each costs a compilation on a cold start.
constexpr int candidate_count = 6;

/// Cycles, roughly. It only has to put the best tiling among the candidates.
double estimate(const Product& product, const Tiling& tiling, const Target& target) {
  // A multiprocessor does 128 multiply-adds a cycle, and reads 64 floats from shared memory, since
  // neighbouring threads want many of the same. A copy costs about 12 instructions for its address, and L2
  // gives 12 floats a cycle.
  const double steps = tiling.rows * tiling.columns * tiling.depth;
  const double arithmetic =
      std::max(steps / 128, steps * (1.0 / tiling.row_share + 1.0 / tiling.column_share) / 48);
  const auto copy = [&](const Product::Factor& factor, int lines) {
    return lines * tiling.depth * (factor.packed ? 1.0 / 24 : 1.0 / 8);
  };
  const double round = arithmetic + copy(product.left, tiling.rows) + copy(product.right, tiling.columns);
  const double block = tiling.rounds(product) * round + tiling.rows * tiling.columns * tiling.slices / 8.0;

  const std::int64_t waves = ceil_div(tiling.tiles(product) * tiling.parts, target.multiprocessors);
  // With few warps on a multiprocessor, their latencies are not hidden.
  const double stalls = 1 + 100.0 / (waves * tiling.threads());
  // Adding up the parts takes another kernel, and a trip through L2.
  const double adding = 2500 + product.result.layout.count() * tiling.parts / (4.0 * target.multiprocessors);
  return waves * block * stalls + (tiling.parts > 1 ? adding : 0);
}

/// The most promising tilings, each with the number of parts that suits it.
std::vector<Tiling> shortlist(const Product& product, const Target& target) {
  const auto cheaper = [&](const Tiling& a, const Tiling& b) {
    return estimate(product, a, target) < estimate(product, b, target);
  };
  std::vector<Tiling> list;
  const auto add = [&](Tiling tiling) {
    Tiling best = tiling;
    const std::int64_t rounds = ceil_div(product.depth, tiling.depth);
    for (const int waves : {1, 2, 4}) {
      const std::int64_t wanted =
          std::max<std::int64_t>(waves * target.multiprocessors / tiling.tiles(product), 1);
      tiling.parts = ceil_div(rounds, ceil_div(rounds, wanted));
      best = std::min(best, tiling, cheaper);
    }
    list.push_back(best);
  };
  for (const Tiling& tiling : tilings) {
    add(tiling);
    if (tiling.rows == tiling.columns) continue;
    add({tiling.columns, tiling.rows, tiling.column_share, tiling.row_share, tiling.slices, tiling.depth});
  }
  std::stable_sort(list.begin(), list.end(), cheaper);
  list.resize(candidate_count);
  return list;
}

/// Defines the function `name` for the factor's elements. Those for which `is_within` is false are absent.
void write_elements(KernelWriter& writer, std::string_view name, const Product& product,
                    const Product::Factor& factor, std::string_view is_within = "true") {
  writer.line("const auto {} = [&, start = {} + {}](Index line, Index k) {{", name, writer.input(factor.view),
              writer.offset({f32, product.batch, factor.batch_strides}));
  writer.line("auto source = {};", factor.element);
  writer.line("source.present &= {};\nreturn source;\n}};", is_within);
}

/// As `write_elements`, for tiles of so many `lines`. Gives the factor's `Side`.
std::string write_factor(KernelWriter& writer, std::string_view name, const Product& product,
                         const Product::Factor& factor, int lines, int share, const Tiling& tiling) {
  std::string is_within = "true";
  if (factor.lines % lines != 0) is_within += fmt::format(" & (line < {})", factor.lines);
  if (product.depth % (tiling.depth * tiling.parts) != 0)
    is_within += fmt::format(" & (k < {})", product.depth);
  write_elements(writer, name, product, factor, is_within);
  return fmt::format("Side<{}, {}, {}, {}, {}>", lines, share, tiling.depth, factor.dense_in_depth,
                     factor.packed ? pack_width : 1);
}

/// If the depth is in parts, the epilogue's positions cover one result after another.
Launch product_kernel(const Product& product, const Tiling& tiling, const Epilogue& epilogue,
                      const Target& target) {
  const std::int64_t rows = product.left.lines, columns = product.right.lines,
                     rounds = tiling.rounds(product);
  const Shape& shape = epilogue.step.shape();
  const bool packed = columns % pack_width == 0 && shape.back() % pack_width == 0 &&
                      tiling.rows * tiling.columns >= pack_width * tiling.threads();
  const int width = packed ? pack_width : 1;
  const int stage_floats = (tiling.rows + tiling.columns) * (tiling.depth + 4);
  const auto stages = std::min<std::int64_t>({shared_floats / stage_floats, rounds + 1, 4});

  KernelWriter writer(target, product.window ? "convolution" : "matmul", "product.cuh");
  writer.set_grid(tiling.tiles(product) * tiling.parts, tiling.threads());
  writer.line("Index block = blockIdx.x;");
  writer.line("const Index first_column = split(block, {}) * {};", ceil_div(columns, tiling.columns),
              tiling.columns);
  writer.line("const Index first_row = split(block, {}) * {};", ceil_div(rows, tiling.rows), tiling.rows);
  writer.line("const Index part = split(block, {});", tiling.parts);
  writer.coordinates("block", product.batch, row_major_order(product.batch.size()));
  if (product.window) writer.line("const Window window = {};", writer.window(*product.window));
  const std::string left =
      write_factor(writer, "left", product, product.left, tiling.rows, tiling.row_share, tiling);
  const std::string right =
      write_factor(writer, "right", product, product.right, tiling.columns, tiling.column_share, tiling);

  writer.line("const Index first_position = part * {} + {};", product.result.layout.count(),
              writer.offset({f32, product.batch, product.result_batch_strides}));
  writer.line("const auto emit = [&](Index row, Index column, Pack<f32, {}> given) {{", width);
  writer.line("if (row >= {} || column >= {}) return;", rows, columns);
  writer.coordinates(fmt::format("first_position + row * Index({}) + column", product.result_row_stride),
                     shape, row_major_order(shape.size()));
  write_body(writer, epilogue.step, width, epilogue.given);
  writer.line("}};");

  writer.line(
      "multiply_tile<{}, {}, {}, {}, {}, {}>(left, right, first_row, first_column, part * {}, {}, emit);",
      left, right, tiling.depth, tiling.slices, stages, width, rounds * tiling.depth, rounds);
  return writer.finish();
}

/// The dense `view` under a row-major `shape`.
View reshaped(View view, const Shape& shape) {
  view.layout = row_major_layout(view.layout.dtype, shape);
  return view;
}

Epilogue storing_to(const View& dense) {
  const View flat = reshaped(dense, {dense.layout.count()});
  return {copy_loop(flat, flat)};
}

void generate_unfused(const Product& product, const Tiling& tiling, const Target& target,
                      Sequence& sequence) {
  if (tiling.parts == 1) {
    return sequence.launches.push_back(product_kernel(product, tiling, storing_to(product.result), target));
  }
  const Shape shape{tiling.parts, product.result.layout.count()};
  const View partials = sequence.add_scratch(row_major_layout(f32, shape));
  sequence.launches.push_back(product_kernel(product, tiling, storing_to(partials), target));
  View totals = reshaped(product.result, shape);
  totals.layout.strides[0] = 0;
  generate(copy_loop(partials, totals, Reduction::sum), target, sequence);
}

}  // namespace

Launch plain_product(const Product& product, const Target& target) {
  // Threads share an element if that lets them load neighbours, or if each would add too many terms in a row.
  constexpr int terms_each = 64;
  const bool along_depth = product.left.dense_in_depth && product.right.dense_in_depth;
  const std::int64_t sharers =
      std::max(ceil_div(product.depth, terms_each),
               std::min<std::int64_t>(product.depth, along_depth ? warp_threads : 1));
  const int team = std::bit_ceil<unsigned>(std::min<std::int64_t>(sharers, block_threads));
  const Layout& result = product.result.layout;

  KernelWriter writer(target, "plain_product", "factors.cuh");
  writer.set_grid(ceil_div(result.count() * team, block_threads));
  writer.line("Index position = thread_position();");
  writer.line("const Index member = split(position, {});", team);
  writer.line("const bool active = position < {};", result.count());
  writer.line("const Index column = split(position, {}), row = split(position, {});", product.right.lines,
              product.left.lines);
  writer.coordinates("position", product.batch, row_major_order(product.batch.size()));
  if (product.window) writer.line("const Window window = {};", writer.window(*product.window));
  write_elements(writer, "left", product, product.left);
  write_elements(writer, "right", product, product.right);
  writer.line("{} total = 0;", result.dtype);
  writer.line("for (Index k = member; active && k < {}; k += {})", product.depth, team);
  writer.line("total = op::multiply_add(left(row, k).value(), right(column, k).value(), total);");
  writer.line("total = across_threads<Sum>(repeat<1>(total), 1, {})[0];", team);
  writer.line("if (active && member == 0) {}[{} + row * Index({}) + column] = total;",
              writer.output(product.result),
              writer.offset({f32, product.batch, product.result_batch_strides}), product.result_row_stride);
  return writer.finish();
}

std::vector<Sequence> generate_candidates(const Product& product, const std::optional<Follower>& follower,
                                          const Target& target) {
  constexpr int first_with_asynchronous_copies = 80;
  if (product.result.layout.dtype != f32 || target.architecture < first_with_asynchronous_copies) return {};

  const Operands operands{{product.left.view, product.right.view}, {product.result}};
  const auto fusion = follower ? fuse(operands, follower->step, follower->result_read_later) : std::nullopt;
  std::vector<Sequence> candidates;
  for (const Tiling& tiling : shortlist(product, target)) {
    Sequence& sequence = candidates.emplace_back();
    if (fusion && tiling.parts == 1) {
      sequence.launches.push_back(product_kernel(product, tiling, fusion->epilogue, target));
      if (fusion->reductions) generate(*fusion->reductions, target, sequence);
    } else {
      generate_unfused(product, tiling, target, sequence);
      if (follower) generate(follower->step, target, sequence);
    }
  }
  return candidates;
}

}  // namespace wengert::gpu
