#include <array>
#include <cstring>
#include <utility>

#include "cpu/caches.h"
#include "cpu/instructions.h"
#include "cpu/kernel.h"

namespace wengert::kernels {
namespace {

// One part only, so that the error is always about the first bad index.
class IndexChecker final : public Kernel {
 public:
  IndexChecker(const prim::CheckIndex& check, const Request& request)
      : check_(check), count_(request.inputs[0].count()) {
    parts = {1};
  }

  void run(const Task& task) const override {
    const auto* indices = task.operand<const std::int64_t>(0);
    auto* checked = task.operand<std::int64_t>(1);
    const std::int64_t length = check_.length;
    const std::int64_t from_end = check_.meaning == prim::CheckIndex::Meaning::position ? length : 0;
    const std::int64_t count = count_;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      std::int64_t index = indices[i];
      if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(length)) [[unlikely]] {
        if (index >= 0 || index + from_end < 0) check_.reject(index);
        index += from_end;
      }
      checked[i] = index;
    }
  }

 private:
  prim::CheckIndex check_;
  std::int64_t count_;
};

// Visits indices in row-major order, together with a tensor of their shape and the tensor that they index.
class IndexWalk {
 public:
  // Offsets in elements, or strides. `indexed` leaves out what the index itself adds.
  struct Offsets {
    std::int64_t plain = 0, index = 0, indexed = 0;

    Offsets operator*(std::int64_t factor) const {
      return {plain * factor, index * factor, indexed * factor};
    }
    Offsets operator+(Offsets other) const {
      return {plain + other.plain, index + other.index, indexed + other.indexed};
    }
    bool operator==(const Offsets&) const = default;
  };

  IndexWalk(const Layout& plain, const Layout& indices, const Layout& indexed, int indexed_axis)
      : index_stride(indexed.strides[indexed_axis]) {
    for (int axis = plain.rank() - 1; axis >= 0; --axis) {
      if (plain.shape[axis] == 1) continue;
      const Offsets strides = {plain.strides[axis], indices.strides[axis],
                               axis == indexed_axis ? 0 : indexed.strides[axis]};
      if (!axes_.empty() && strides == axes_.back().strides * axes_.back().length) {
        axes_.back().length *= plain.shape[axis];
      } else {
        axes_.push_back({plain.shape[axis], strides});
      }
    }
    if (axes_.empty()) axes_.push_back({1, {}});
    const std::int64_t row = element_count(plain.shape.range(indexed_axis + 1, plain.rank()));
    if (axes_.size() > 1 && axes_[0].length < shortest_row && axes_[0].length == row &&
        axes_[1].length > row) {
      short_row_ = axes_[0];
      axes_.erase(axes_.begin());
    }
  }

  // The strides within a run.
  Offsets step() const { return axes_[0].strides; }
  // Whether each run is dense on both sides with a single index, and long enough to repay a call.
  bool moves_rows() const {
    return step() == Offsets{1, 0, 1} && short_row_.length == 1 && axes_[0].length >= shortest_row;
  }

  // Calls `visit(offsets, count)` for each run along the innermost axis, within a range of row-major
  // positions. Short rows are instead visited a column at a time, as many as stay in L1.
  template <class Visit>
  void for_each_run(Range range, Visit visit) const {
    constexpr std::int64_t rows_at_once = 128;
    const std::int64_t columns = short_row_.length;
    if (columns == 1) return for_each_whole_run(range, visit);
    for_each_whole_run({range.begin / columns, range.end / columns}, [&](Offsets at, std::int64_t count) {
      for (std::int64_t first = 0; first < count; first += rows_at_once) {
        for (std::int64_t column = 0; column < columns; ++column)
          visit(at + step() * first + short_row_.strides * column, std::min(rows_at_once, count - first));
      }
    });
  }

  // Where whole rows of a table move, asks for one that is due after the run at `at`.
  [[gnu::always_inline]] void prefetch_later_row(const std::byte* table, const std::int64_t* indices,
                                                 Offsets at, std::int64_t bytes) const {
    if (axes_.size() != 2 || axes_[1].strides.index != 1 || at.index + rows_ahead >= axes_[1].length) return;
    prefetch_row(table + indices[at.index + rows_ahead] * index_stride * bytes, axes_[0].length * bytes);
  }

  double nanoseconds(const Layout& plain) const {
    return moves_rows() ? static_cast<double>(plain.bytes()) / 40 : static_cast<double>(plain.count()) / 2;
  }

  std::int64_t index_stride;

 private:
  struct Axis {
    std::int64_t length;
    Offsets strides;
  };

  static constexpr std::int64_t shortest_row = 8;

  template <class Visit>
  void for_each_whole_run(Range range, Visit visit) const {
    std::int64_t counters[max_rank] = {};
    Offsets offsets;
    std::int64_t rest = range.begin;
    for (std::size_t axis = 0; rest != 0; rest /= axes_[axis++].length) {
      counters[axis] = rest % axes_[axis].length;
      offsets = offsets + axes_[axis].strides * counters[axis];
    }
    for (std::int64_t left = range.end - range.begin; left > 0;) {
      const std::int64_t count = std::min(left, axes_[0].length - counters[0]);
      visit(offsets, count);
      left -= count;
      for (std::size_t axis = 1; axis < axes_.size(); ++axis) {
        offsets = offsets + axes_[axis - 1].strides * -std::exchange(counters[axis - 1], 0);
        if (counters[axis] + 1 == axes_[axis].length) continue;
        ++counters[axis];
        offsets = offsets + axes_[axis].strides;
        break;
      }
    }
  }

  std::vector<Axis> axes_;  // Innermost first.
  Axis short_row_ = {1, {}};
};

template <int bytes>
class Gatherer final : public Kernel {
 public:
  Gatherer(int axis, const Request& request)
      : walk_(request.outputs[0], request.inputs[1], request.inputs[0], axis),
        count_(request.outputs[0].count()) {
    parts = {parts_for(walk_.nanoseconds(request.outputs[0]), count_, request.threads)};
  }

  void run(const Task& task) const override {
    const IndexWalk::Offsets step = walk_.step();
    const std::int64_t index_stride = walk_.index_stride;
    const bool moves_rows = walk_.moves_rows();
    walk_.for_each_run(share(count_, task.part, parts[0]), [&](IndexWalk::Offsets at, std::int64_t count) {
      const std::byte* source = task.operands[0];
      const std::int64_t* indices = task.operand<std::int64_t>(1) + at.index;
      std::byte* to = task.operands[2] + at.plain * bytes;
      if (moves_rows) {
        walk_.prefetch_later_row(source, task.operand<std::int64_t>(1), at, bytes);
        std::memcpy(to, source + (at.indexed + *indices * index_stride) * bytes, count * bytes);
        return;
      }
      // Copies, since a store of bytes could change anything that has an address.
      const auto [to_step, index_step, from_step] = step;
      const std::int64_t stride = index_stride;
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t from = at.indexed + i * from_step + indices[i * index_step] * stride;
        std::memcpy(to + i * to_step * bytes, source + from * bytes, bytes);
      }
    });
  }

 private:
  IndexWalk walk_;
  std::int64_t count_;
};

// Copies x, unless the output is its very memory, and then writes or adds the patch.
template <class T, bool adds>
class Scatterer final : public Kernel {
 public:
  Scatterer(int axis, const Request& request)
      : walk_(request.inputs[1], request.inputs[2], request.outputs[0], axis),
        add_(adds ? find_block_function(Opcode::add, request.outputs[0].dtype, 0) : nullptr),
        count_(request.inputs[1].count()),
        total_(request.outputs[0].count()),
        slabs_(element_count(request.outputs[0].shape.range(0, axis))) {
    parts = {parts_for(walk_.nanoseconds(request.inputs[1]), slabs_, request.threads)};
  }

  void run(const Task& task) const override {
    const Range slabs = share(slabs_, task.part, parts[0]);
    T* const target = task.operand<T>(3);
    if (const std::int64_t size = total_ / slabs_; task.operands[3] != task.operands[0])
      std::memcpy(target + slabs.begin * size, task.operand<T>(0) + slabs.begin * size,
                  (slabs.end - slabs.begin) * size * sizeof(T));
    const IndexWalk::Offsets step = walk_.step();
    const std::int64_t index_stride = walk_.index_stride, per_slab = count_ / slabs_;
    walk_.for_each_run(
        {slabs.begin * per_slab, slabs.end * per_slab}, [&](IndexWalk::Offsets at, std::int64_t count) {
          const T* const patch = task.operand<T>(1) + at.plain;
          const std::int64_t* const indices = task.operand<std::int64_t>(2) + at.index;
          if (walk_.moves_rows()) {
            walk_.prefetch_later_row(task.operands[3], task.operand<std::int64_t>(2), at, sizeof(T));
            T* const row = target + at.indexed + *indices * index_stride;
            return adds ? add_(row, row, patch, nullptr, count)
                        : void(std::memcpy(row, patch, count * sizeof(T)));
          }
          for (std::int64_t i = 0; i < count; ++i) {
            T& element = target[at.indexed + i * step.indexed + indices[i * step.index] * index_stride];
            if constexpr (adds) {
              element += patch[i * step.plain];
            } else {
              element = patch[i * step.plain];
            }
          }
        });
  }

 private:
  IndexWalk walk_;
  BlockFunction add_;
  std::int64_t count_, total_, slabs_;  // A slab is one position along the axes before the indexed one.
};

// Each part owns a range of the output and adds only what falls in it, so the order of the additions is the
// same at any number of threads. Integers are unsigned, to wrap around.
template <class T>
class ScatterAdder final : public Kernel {
 public:
  ScatterAdder(int axis, const Request& request)
      : walk_(request.inputs[0], request.inputs[1], request.outputs[0], axis),
        add_(find_block_function(Opcode::add, request.outputs[0].dtype, 0)),
        count_(request.outputs[0].count()) {
    const Layout &values = request.inputs[0], &output = request.outputs[0];
    const std::int64_t slabs = element_count(output.shape.range(0, axis));
    values_per_slab_ = values.count() / slabs;
    sums_per_slab_ = count_ / slabs;
    // Parts that share a slab each read all its indices, which pays only if an index moves a row.
    parts = {parts_for(walk_.nanoseconds(values) + static_cast<double>(output.bytes()) / 80,
                       walk_.moves_rows() ? count_ : slabs, request.threads)};
  }

  void run(const Task& task) const override {
    const Range owned = owned_by(task.part);
    T* const sums = task.operand<T>(2);
    std::fill(sums + owned.begin, sums + owned.end, T{0});
    const IndexWalk::Offsets step = walk_.step();
    const std::int64_t index_stride = walk_.index_stride;
    const bool moves_rows = walk_.moves_rows();
    const Range sources = {owned.begin / sums_per_slab_ * values_per_slab_,
                           ceil_div(owned.end, sums_per_slab_) * values_per_slab_};
    walk_.for_each_run(sources, [&](IndexWalk::Offsets at, std::int64_t count) {
      const T* values = task.operand<T>(0) + at.plain;
      const std::int64_t* indices = task.operand<std::int64_t>(1) + at.index;
      if (moves_rows) {
        const std::int64_t row = at.indexed + *indices * index_stride;
        const std::int64_t begin = std::max(row, owned.begin), end = std::min(row + count, owned.end);
        if (begin < end) add_(sums + begin, sums + begin, values + (begin - row), nullptr, end - begin);
        return;
      }
      for (std::int64_t i = 0; i < count; ++i) {
        sums[at.indexed + i * step.indexed + indices[i * step.index] * index_stride] +=
            values[i * step.plain];
      }
    });
  }

 private:
  Range owned_by(int part) const {
    if (walk_.moves_rows()) return share(count_, part, parts[0]);
    const Range slabs = share(count_ / sums_per_slab_, part, parts[0]);
    return {slabs.begin * sums_per_slab_, slabs.end * sums_per_slab_};
  }

  IndexWalk walk_;
  BlockFunction add_;
  std::int64_t count_;
  std::int64_t values_per_slab_, sums_per_slab_;
};

// Calls `make` with a constant: the size of the output's elements.
std::unique_ptr<Kernel> by_size(const Request& request, auto make) {
  switch (size_of(request.outputs[0].dtype)) {
    case 1: return make(std::integral_constant<int, 1>());
    case 2: return make(std::integral_constant<int, 2>());
    case 4: return make(std::integral_constant<int, 4>());
    case 8: return make(std::integral_constant<int, 8>());
    default: return make(std::integral_constant<int, 16>());
  }
}

// Calls `make` with a number of the type that the output is summed in.
std::unique_ptr<Kernel> by_summed_type(const Request& request, auto make) {
  switch (request.outputs[0].dtype) {
    case f32: return make(float{});
    case f64: return make(double{});
    default: return make(std::uint64_t{});
  }
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const prim::CheckIndex& check, const Request& request) {
  return std::make_unique<IndexChecker>(check, request);
}

std::unique_ptr<Kernel> make_kernel(const prim::Gather& gather, const Request& request) {
  return by_size(request, [&]<class Size>(Size) {
    return std::make_unique<Gatherer<Size::value>>(gather.axis, request);
  });
}

std::unique_ptr<Kernel> make_kernel(const prim::ScatterAdd& scatter, const Request& request) {
  return by_summed_type(request,
                        [&]<class T>(T) { return std::make_unique<ScatterAdder<T>>(scatter.axis, request); });
}

std::unique_ptr<Kernel> make_kernel(const prim::Scatter& scatter, const Request& request) {
  if (scatter.adds)
    return by_summed_type(
        request, [&]<class T>(T) { return std::make_unique<Scatterer<T, true>>(scatter.axis, request); });
  return by_size(request, [&]<class Size>(Size) {
    return std::make_unique<Scatterer<std::array<std::byte, Size::value>, false>>(scatter.axis, request);
  });
}

}  // namespace wengert::kernels
