// 3x3 convolution by Winograd's method. A block of tiles is turned into points, each point takes one matrix
// product over the channels, and the results are turned back, all within the cache.

#include "cpu/products/conv.h"
#include "cpu/products/product_kernel.h"
#include "cpu/products/winograd_transforms.h"

namespace wengert::kernels {
namespace {

using Role = prim::Conv::Role;

/// A dense, channels-last batch of images.
struct Images {
  Size2d size;
  Index channels;
};

/// The correlation that is cut into tiles. For the input's face it runs backwards, with flipped weights.
struct Correlation {
  Images source, target;
  Size2d padding;
  Index batch;

  static Correlation of(const ConvShape& given) {
    const ConvShape shape = given.result == Role::input ? given.reversed() : given;
    return {{shape.window.image, shape.in}, {shape.positions, shape.out}, shape.window.padding, shape.batch};
  }

  Size2d grid(int tile) const {
    return {ceil_div(target.size.height, tile), ceil_div(target.size.width, tile)};
  }
  Index tiles(int tile) const { return batch * grid(tile).height * grid(tile).width; }

  /// Fitted to bench/matmul on Zen 5.
  double cycles(int tile, Index lanes) const {
    const double from = ceil_div(source.channels, lanes), to = ceil_div(target.channels, lanes);
    const double per_tile = 0.5 * source.channels * to + 4 * (from + to), weights = 4 * source.channels * to;
    return (tile + 2) * (tile + 2) * (tiles(tile) * per_tile + weights);
  }
};

class WinogradConv : public ProductKernel<float> {
 protected:
  WinogradConv(const ConvShape& shape, int tile, int threads)
      : correlation_(Correlation::of(shape)),
        transforms_(winograd_transforms(tile)),
        tile_(tile),
        points_((tile + 2) * (tile + 2)),
        columns_(correlation_.target.channels),
        depth_(correlation_.source.channels) {
    const double cycles = correlation_.cycles(tile, multipliers_.lanes);
    const Index tiles = correlation_.tiles(tile), depth = correlation_.source.channels;
    const bool summing = shape.result == Role::weight;
    parts = {parts_for_cycles(cycles, tiles,
                              summing ? most_summing_parts(cycles, 9 * depth * columns_, threads) : threads)};
    if (!summing) column_groups_ = column_groups(parts[0], tiles, points_ * depth, columns_, panels());
    workers_ = parts[0] / column_groups_;
    if (column_groups_ > 1) columns_ = (ceil_div(panels(), column_groups_) + 1) * multipliers_.panel;

    // Each block takes a pass over the weights' points. Past a few dozen tiles that is paid for; their
    // gradient is written too, so it needs twice as many.
    const Index fitting = l2 / 4 / (points_ * (depth + columns_));
    block_ = even_block(ceil_div(tiles, workers_), std::clamp<Index>(fitting, summing ? 48 : 24, 96));
    // Where the points of the weights would leave the cache to meet only a few tiles, all the tiles make one
    // block, and the weights are turned a piece at a time.
    if (!summing && ceil_div(tiles, workers_) <= 64 && points_ * depth * columns_ > 3 * l2) {
      block_ = ceil_div(tiles, workers_);
      columns_ = std::min(columns_,
                          multipliers_.panel + multipliers_.lanes - 1);  // A partial vector joins the last.
      depth_ = even_block(depth, l2 / 4 / points_ / multipliers_.panel, line);
    }
    source_ = reserve_points(block_, depth);
    target_ = reserve_points(block_, columns_);
  }

  /// A last, partial panel joins the one before, since a transform needs a whole vector.
  Index panels() const { return std::max<Index>(correlation_.target.channels / multipliers_.panel, 1); }
  Range target_channels(int part) const {
    const Range mine = share(panels(), part / workers_, column_groups_);
    return {mine.begin * multipliers_.panel,
            mine.end == panels() ? correlation_.target.channels : mine.end * multipliers_.panel};
  }

  /// A matrix for each point, with a row for each tile or channel.
  struct Points {
    Region region;
    Index row_step = 0, point_step = 0;
  };

  Points reserve_points(Index rows, Index channels) {
    const Index row_step =
        channels > multipliers_.panel ? odd_lines<float>(channels) : round_up(channels, multipliers_.lanes);
    const Index point_step = odd_lines<float>(rows * row_step);
    return {reserve(points_ * point_step, parts[0]), row_step, point_step};
  }

  template <class Visit>
  void for_each_block(int part, Visit visit) const {
    const Range mine = share(correlation_.tiles(tile_), part % workers_, workers_);
    for (Index first = mine.begin; first < mine.end; first += block_)
      visit(Range{first, std::min(first + block_, mine.end)});
  }

  /// Calls `visit(points, square)` for the square of `side` pixels that each tile has in `images`.
  template <class Visit>
  void for_each_square(const Task& task, Range tiles, const Images& images, const Points& points, Index side,
                       Size2d padding, Visit visit) const {
    const Size2d grid = correlation_.grid(tile_), size = images.size;
    const auto within = [&](Index start, Index length) {
      return Range{std::clamp<Index>(-start, 0, side), std::clamp<Index>(length - start, 0, side)};
    };
    Index column = tiles.begin % grid.width, row = tiles.begin / grid.width % grid.height;
    Index image = tiles.begin / grid.width / grid.height;
    float* const first = points.region.in(task, task.part);
    for (Index i = 0; i < tiles.end - tiles.begin; ++i) {
      const Index top = row * tile_ - padding.height, left = column * tile_ - padding.width;
      visit(first + i * points.row_step,
            Square{((image * size.height + top) * size.width + left) * images.channels,
                   size.width * images.channels, images.channels, within(top, size.height),
                   within(left, size.width), points.point_step, images.channels});
      if (++column < grid.width) continue;
      column = 0;
      if (++row == grid.height) row = 0, ++image;
    }
  }

  void read_source(const Task& task, Range tiles, const float* source) const {
    for_each_square(
        task, tiles, correlation_.source, source_, tile_ + 2, correlation_.padding,
        [&](float* points, const Square& square) { transforms_.from_input(source, points, square); });
  }

  /// One product for each point. `product` has all but the operands, and how A's elements lie.
  void multiply_points(Product<float> product, const Points& a, const Points& b, const Points& c) const {
    product.b_stride = b.row_step;
    product.b_panel = multipliers_.panel;
    product.c_rows = {c.row_step};
    for (Index point = 0; point < points_; ++point) {
      multipliers_.multiply(product);
      product.a += a.point_step;
      product.b += b.point_step;
      product.c += c.point_step;
    }
  }

  static Square taps(Index corner, Index step, const Points& points, Index channels) {
    return {corner, 3 * step, step, {0, 3}, {0, 3}, points.point_step, channels};
  }

  const Correlation correlation_;
  const WinogradTransforms transforms_;
  const int tile_;
  const Index points_;
  Index columns_, depth_;  ///< The most of the target's and the source's channels whose weights a part holds.
  int workers_ = 1, column_groups_ = 1;  ///< The parts are a grid: tiles by channels.
  Index block_ = 0;
  Points source_, target_;
};

/// The faces of the output and of the input.
class ImageConv final : public WinogradConv {
 public:
  ImageConv(const ConvShape& shape, int tile, int threads)
      : WinogradConv(shape, tile, threads),
        backwards_(shape.result == Role::input),
        weights_(reserve_points(depth_, columns_)) {
    if (!backwards_) transposed_ = reserve(9 * line * round_up(columns_, multipliers_.lanes), parts[0]);
  }

  void run(const Task& task) const override {
    const Range mine = target_channels(task.part);
    bool is_first = true;  // Weights that take several pieces meet only one block.
    for_each_block(task.part, [&](Range tiles) {
      read_source(task, tiles, task.operand<const float>(backwards_ ? 1 : 0));
      for (Index column = mine.begin, end = 0; column < mine.end; column = end) {
        end = mine.end - column <= columns_ ? mine.end
                                            : column + columns_ / multipliers_.lanes * multipliers_.lanes;
        compute(task, tiles, {column, end}, is_first);
      }
      is_first = false;
    });
  }

 private:
  void compute(const Task& task, Range tiles, Range channels, bool reads_weights) const {
    const Index columns = channels.end - channels.begin, depth = correlation_.source.channels;
    for (Index first = 0; first < depth; first += depth_) {
      const Range rows = {first, std::min(first + depth_, depth)};
      if (reads_weights) {
        backwards_ ? read_flipped_weights(task, rows, channels.begin, columns)
                   : read_weights(task, rows, channels.begin, columns);
      }
      multiply_points({.rows = tiles.end - tiles.begin,
                       .columns = columns,
                       .a = source_.region.in(task, task.part) + first,
                       .a_rows = {source_.row_step},
                       .run_length = rows.end - first,
                       .b = weights_.region.in(task, task.part),
                       .c = target_.region.in(task, task.part),
                       .accumulate = first > 0},
                      source_, weights_, target_);
    }
    for_each_square(task, tiles, correlation_.target, target_, tile_, 0,
                    [&](const float* points, Square square) {
                      square.channels = columns;
                      transforms_.to_output(points, task.operand<float>(2) + channels.begin, square);
                    });
  }

  float* weight_points(const Task& task, Index row) const {
    return weights_.region.in(task, task.part) + row * weights_.row_step;
  }

  /// The columns are the weights' outermost axis, so a few rows at a time are transposed first.
  void read_weights(const Task& task, Range rows, Index first_column, Index columns) const {
    const Index depth = correlation_.source.channels, step = round_up(columns, multipliers_.lanes);
    const Matrix<const float> weights = {task.operand<const float>(1), 1, 9 * depth};
    float* const transposed = transposed_.in(task, task.part);
    for (Index first = rows.begin; first < rows.end; first += line) {
      const Index count = std::min(line, rows.end - first);
      for (Index tap = 0; tap < 9; ++tap) {
        movers_.copy(weights.from(tap * depth + first, first_column), {transposed + tap * step, 9 * step},
                     count, columns);
      }
      for (Index row = 0; row < count; ++row) {
        transforms_.from_weight(transposed, weight_points(task, first - rows.begin + row),
                                taps(9 * row * step, step, weights_, columns));
      }
    }
  }

  void read_flipped_weights(const Task& task, Range rows, Index first_column, Index columns) const {
    const Index step = correlation_.target.channels;
    for (Index row = rows.begin; row < rows.end; ++row) {
      transforms_.from_weight(task.operand<const float>(0), weight_points(task, row - rows.begin),
                              taps((9 * row + 8) * step + first_column, -step, weights_, columns));
    }
  }

  const bool backwards_;
  const Points weights_;
  Region transposed_;
};

class WinogradWeightConv final : public WinogradConv {
 public:
  WinogradWeightConv(const ConvShape& shape, int tile, int threads)
      : WinogradConv(shape, tile, threads), sums_(reserve_points(shape.out, shape.in)) {
    add_up_afterwards(9 * shape.in * shape.out, threads);
  }

  void run(const Task& task) const override {
    if (task.phase == 1) return add_up(task);
    const Index in = correlation_.source.channels, out = correlation_.target.channels;
    float* const sums = sums_.region.in(task, task.part);
    bool started = false;
    for_each_block(task.part, [&](Range tiles) {
      read_source(task, tiles, task.operand<const float>(0));
      for_each_square(task, tiles, correlation_.target, target_, tile_, 0,
                      [&](float* points, const Square& square) {
                        transforms_.from_output(task.operand<const float>(1), points, square);
                      });
      multiply_points({.rows = out,
                       .columns = in,
                       .a = target_.region.in(task, task.part),
                       .a_rows = {1},
                       .run_length = tiles.end - tiles.begin,
                       .a_step = target_.row_step,
                       .b = source_.region.in(task, task.part),
                       .c = sums,
                       .accumulate = std::exchange(started, true)},
                      target_, source_, sums_);
    });
    for (Index row = 0; row < out; ++row) {
      transforms_.to_weight(sums + row * sums_.row_step, partial_result(task),
                            taps(9 * row * in, in, sums_, in));
    }
  }

 private:
  const Points sums_;
};

}  // namespace

int winograd_tile(const ConvShape& shape) {
  const Window& window = shape.window;
  const Index lanes = multipliers<float>().lanes;
  if (window.size != 3 || window.stride != 1 || window.dilation != 1 || shape.groups != 1) return 0;
  if (std::min(shape.in, shape.out) < lanes) return 0;
  const double direct = 4.5 * shape.batch * shape.positions.height * shape.positions.width * shape.in *
                        ceil_div(shape.out, lanes);
  // The larger tile rounds worse, so it has to be clearly faster.
  const Correlation correlation = Correlation::of(shape);
  const double small = correlation.cycles(2, lanes), large = 1.05 * correlation.cycles(4, lanes);
  if (direct <= std::min(small, large)) return 0;
  return small <= large ? 2 : 4;
}

std::unique_ptr<Kernel> make_winograd_conv(const ConvShape& shape, int tile, int threads) {
  if (shape.result == Role::weight) return std::make_unique<WinogradWeightConv>(shape, tile, threads);
  return std::make_unique<ImageConv>(shape, tile, threads);
}

}  // namespace wengert::kernels
