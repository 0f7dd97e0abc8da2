// Convolution as an implicit matrix product.
//
// Let P[position, patch element] be the patches of the padded input. An element of P lies at the offset of
// its position plus that of its place in the patch, so two small tables describe it. The three faces are then
//
//     output = P weight'        weight' = P' output        P += output weight

#include "cpu/products/patch_kernel.h"

namespace wengert::kernels {
namespace {

using Role = prim::Conv::Role;

/// The terms summed in registers before they are added to memory. It keeps a panel of B in L2, and rounding
/// error low.
constexpr Index depth_block = 512;

template <class T>
class OutputConv final : public PatchKernel<T> {
  using Base = PatchKernel<T>;
  using Base::group_in_, Base::group_out_, Base::patch_, Base::run_length_, Base::runs_, Base::shape_;

 public:
  /// `backwards` means that `shape` is the reverse of an input's face, whose operands the kernel gets.
  OutputConv(const ConvShape& shape, int threads, bool backwards)
      : Base(shape, threads),
        backwards_(backwards),
        positions_(this->position_offsets()),
        slice_width_(std::min(group_out_, this->multipliers_.panel)),
        slice_stride_(this->packed_stride(slice_width_)),
        packed_(this->reserve(ceil_div(this->slices(), this->column_groups_) * patch_ * slice_stride_,
                              this->parts[0])) {}

  void run(const Task& task) const override {
    const Range mine = share(this->slices(), task.part / this->workers_, this->column_groups_);
    T* const packed = packed_.in(task, task.part);
    const auto weights_of = [&](Index slice) {
      return packed + (slice - mine.begin) * patch_ * slice_stride_;
    };
    for (Index slice = mine.begin; slice < mine.end; ++slice)
      pack(task.operand<const T>(backwards_ ? 0 : 1), channels_of(slice), weights_of(slice));
    this->for_each_block(task.part, [&](const ConvBlock& block) {
      const T* const input = this->padded_input(task, task.operand<const T>(backwards_ ? 1 : 0), block);
      T* const output = task.operand<T>(2) + this->output_offset(block);
      for (Index slice = mine.begin; slice < mine.end; ++slice)
        multiply(input, weights_of(slice), output, this->positions(block), channels_of(slice));
    });
  }

 private:
  // The weights are packed as [patch element, output channel], a slice at a time.

  Range channels_of(Index slice) const {
    const Index in_group = ceil_div(group_out_, slice_width_), group = slice / in_group;
    const Index first = group * group_out_ + slice % in_group * slice_width_;
    return {first, std::min(first + slice_width_, (group + 1) * group_out_)};
  }

  void pack(const T* weights, Range channels, T* to) const {
    const Index columns = channels.end - channels.begin, taps = shape_.taps();
    if (!backwards_)
      return this->movers_.copy({weights + channels.begin * patch_, 1, patch_}, {to, slice_stride_}, patch_,
                                columns);
    weights += channels.begin / group_out_ * group_out_ * patch_ + channels.begin % group_out_;
    for (Index tap = 0; tap < taps; ++tap) {
      this->movers_.copy({weights + (taps - 1 - tap) * group_out_, taps * group_out_},
                         {to + tap * group_in_ * slice_stride_, slice_stride_}, group_in_, columns);
    }
  }

  void multiply(const T* input, const T* weights, T* output, Index positions, Range channels) const {
    const Index runs = std::ssize(runs_), runs_at_once = even_block(runs, 2 * depth_block / run_length_);
    for (Index run = 0; run < runs; run += runs_at_once) {
      this->multipliers_.multiply({.rows = positions,
                                   .columns = channels.end - channels.begin,
                                   .a = input + channels.begin / group_out_ * group_in_,
                                   .a_rows = {.table = positions_.data()},
                                   .runs = std::span(runs_).subspan(run, std::min(runs_at_once, runs - run)),
                                   .run_length = run_length_,
                                   .b = weights + run * run_length_ * slice_stride_,
                                   .b_stride = slice_stride_,
                                   .b_panel = patch_ * slice_stride_,
                                   .c = output + channels.begin,
                                   .c_rows = {shape_.out},
                                   .accumulate = run > 0});
    }
  }

  const bool backwards_;
  const std::vector<Index> positions_;
  const Index slice_width_, slice_stride_;
  const typename Base::Region packed_;
};

template <class T>
class WeightConv final : public PatchKernel<T> {
  using Base = PatchKernel<T>;
  using Base::group_out_, Base::patch_, Base::shape_;

 public:
  WeightConv(const ConvShape& shape, int threads)
      : Base(shape, threads),
        elements_(Base::expanded(this->runs_, this->run_length_, 1)),
        sums_(this->reserve(patch_ * shape.out, this->workers_)) {
    this->add_up_afterwards(patch_ * shape.out, threads);
  }

  void run(const Task& task) const override {
    if (task.phase == 1) return this->add_up(task);
    T* const sums = sums_.in(task, task.part);
    const Index width = shape_.positions.width;
    const Index columns_at_once = even_block(width, depth_block);
    bool started = false;
    this->for_each_block(task.part, [&](const ConvBlock& block) {
      const T* const input = this->padded_input(task, task.operand<const T>(0), block);
      const T* const output = task.operand<const T>(1) + this->output_offset(block);
      const Index rows = block.images * block.rows, rows_at_once = even_block(rows, depth_block / width);
      for (Index row = 0; row < rows; row += rows_at_once) {
        const auto runs = std::span(this->row_offsets_).subspan(row, std::min(rows_at_once, rows - row));
        if (this->in_place_ && shape_.window.stride == 1)
          this->prefetch(input, {runs.front(), runs.back() + this->row_pitch_});
        for (Index column = 0; column < width; column += columns_at_once, started = true) {
          for (Index group = 0; group < shape_.groups; ++group) {
            this->multipliers_.multiply(
                {.rows = patch_,
                 .columns = group_out_,
                 .a = input + column * this->position_step() + group * this->group_in_,
                 .a_rows = {.table = elements_.data()},
                 .runs = runs,
                 .run_length = std::min(columns_at_once, width - column),
                 .a_step = this->position_step(),
                 .b = output + (row * width + column) * shape_.out + group * group_out_,
                 .b_stride = shape_.out,
                 .b_panel = this->multipliers_.panel,
                 .c = sums + group * group_out_,
                 .c_rows = {shape_.out},
                 .accumulate = started});
          }
        }
      }
    });
    this->movers_.copy({sums, 1, shape_.out}, {this->partial_result(task), patch_}, shape_.out, patch_);
  }

 private:
  const std::vector<Index> elements_;
  const typename Base::Region sums_;
};

template <class T>
class InputConv final : public PatchKernel<T> {
  using Base = PatchKernel<T>;
  using Base::group_out_, Base::patch_, Base::row_pitch_, Base::run_length_, Base::shape_, Base::window_;

 public:
  InputConv(const ConvShape& shape, int threads)
      : Base(shape, threads), positions_(this->position_offsets()) {}

  void run(const Task& task) const override {
    const T* const weights = task.operand<const T>(0);
    const Index pitch = this->input_pitch();
    this->for_each_block(task.part, [&](const ConvBlock& band) {
      // Each band writes input rows of its own, so it repeats the work of the rows above that reach them.
      const Index halo = std::min(this->halo(), band.row), end = band.row + band.rows;
      const ConvBlock block = {band.image, band.images, band.row - halo, band.rows + halo, band.first};
      T* const staged = this->cleared_stage(task, block);
      add_patches(task.operand<const T>(1) + this->output_offset(block), weights, block, staged);
      const Index step = window_.stride.height;
      const Index bottom =
          end < shape_.positions.height ? end * step : window_.padding.height + window_.image.height;
      this->for_each_staged_image(block, {band.row * step, bottom}, [&](Index to, Index from, Index rows) {
        this->movers_.copy({staged + from, row_pitch_}, {task.operand<T>(2) + to, pitch}, rows, pitch);
      });
    });
  }

 private:
  void add_patches(const T* output, const T* weights, const ConvBlock& block, T* staged) const {
    for (Index group = 0; group < shape_.groups; ++group) {
      for (Index run = 0; run < std::ssize(this->runs_); ++run) {
        add({.rows = this->positions(block),
             .columns = run_length_,
             .a = output + group * group_out_,
             .a_rows = {shape_.out},
             .run_length = group_out_,
             .b = weights + group * group_out_ * patch_ + run * run_length_,
             .b_stride = patch_,
             .b_panel = this->multipliers_.panel,
             .c = staged + this->runs_[run] + group * this->group_in_,
             .c_rows = {.table = positions_.data()},
             .accumulate = true});
      }
    }
  }

  /// A load that partly overlaps a recent store waits for it to reach the cache. Where neighbouring patches
  /// overlap so, this takes one column of positions at a time.
  void add(Product<T> product) const {
    const Index width = shape_.positions.width, step = this->position_step();
    if (step % this->multipliers_.lanes == 0 || product.rows < 8 * width)
      return this->multipliers_.multiply(product);
    product.rows /= width;
    product.a_rows.stride *= width;
    product.c_rows.table = this->row_offsets_.data();
    for (Index column = 0; column < width; ++column, product.a += shape_.out, product.c += step)
      this->multipliers_.multiply(product);
  }

  const std::vector<Index> positions_;
};

template <class T>
std::unique_ptr<Kernel> make_direct(const ConvShape& shape, int threads) {
  if (shape.result == Role::output) return std::make_unique<OutputConv<T>>(shape, threads, false);
  if (shape.result == Role::weight) return std::make_unique<WeightConv<T>>(shape, threads);
  // A group's patch has few terms for each sum in memory, so gathering beats adding patches.
  if (const ConvShape reverse = shape.reversed();
      shape.groups > 1 && shape.window.stride == 1 &&
      std::min(reverse.window.padding.height, reverse.window.padding.width) >= 0) {
    return std::make_unique<OutputConv<T>>(reverse, threads, true);
  }
  return std::make_unique<InputConv<T>>(shape, threads);
}

}  // namespace

std::unique_ptr<Kernel> make_direct_conv(const ConvShape& shape, DType dtype, int threads) {
  return dtype == f32 ? make_direct<float>(shape, threads) : make_direct<double>(shape, threads);
}

}  // namespace wengert::kernels
