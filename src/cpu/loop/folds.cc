#include "cpu/loop/folds.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/loop/folds.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {
namespace {

// Settling costs two or three additions, and the error of a sum is at most that of this many.
constexpr std::int64_t additions_between_settling = 32;

template <class T, Reduction reduction>
struct Folder {
  using V = Vector<T>;
  static constexpr Tag<T> d{};
  static constexpr bool floating = std::is_floating_point_v<T>;

  static HWY_INLINE V identity() {
    using Limits = std::numeric_limits<T>;
    switch (reduction) {
      case Reduction::sum: return hn::Zero(d);
      case Reduction::prod: return hn::Set(d, 1);
      case Reduction::max: return hn::Set(d, floating ? -Limits::infinity() : Limits::min());
      case Reduction::min: break;
    }
    return hn::Set(d, floating ? Limits::infinity() : Limits::max());
  }

  static HWY_INLINE V combine(V a, V b) {
    if constexpr (reduction == Reduction::sum || reduction == Reduction::prod) {
      // Unsigned integers wrap around.
      const hn::Rebind<std::conditional_t<floating, T, std::uint64_t>, Tag<T>> wrapping;
      const auto x = hn::BitCast(wrapping, a), y = hn::BitCast(wrapping, b);
      return hn::BitCast(d, reduction == Reduction::sum ? hn::Add(x, y) : hn::Mul(x, y));
    } else if constexpr (floating) {
      // A NaN in `a` stays. Only x86 promises that of Max and Min, which give their second operand.
      const V better = HWY_TARGET <= HWY_AVX2
                           ? (reduction == Reduction::max ? hn::Max(b, a) : hn::Min(b, a))
                           : hn::IfThenElse(reduction == Reduction::max ? hn::Gt(b, a) : hn::Lt(b, a), b, a);
      return hn::IfThenElse(hn::Eq(b, b), better, b);
    } else {
      return reduction == Reduction::max ? hn::Max(a, b) : hn::Min(a, b);
    }
  }

  // Combines `count` vectors, `stride` elements apart. Four chains hide the latency of one operation.
  template <class Lanes>
  static HWY_INLINE V combine_vectors(const T* from, std::int64_t count, std::int64_t stride, Lanes lanes) {
    V first = lanes.load(from);
    std::int64_t i = 1;
    if (count >= 4) {
      V second = lanes.load(from + stride), third = lanes.load(from + 2 * stride);
      V fourth = lanes.load(from + 3 * stride);
      for (i = 4; i + 4 <= count; i += 4) {
        first = combine(first, lanes.load(from + i * stride));
        second = combine(second, lanes.load(from + (i + 1) * stride));
        third = combine(third, lanes.load(from + (i + 2) * stride));
        fourth = combine(fourth, lanes.load(from + (i + 3) * stride));
      }
      first = combine(combine(first, second), combine(third, fourth));
    }
    for (; i < count; ++i) first = combine(first, lanes.load(from + i * stride));
    return first;
  }

  // Reduces each run of `count` neighbouring lanes to one, in the vectors `source(first)` and on.
  template <int count, class Source>
  static HWY_INLINE V combine_neighbours(const Source& source, int first = 0) {
    if constexpr (count == 1) {
      return source(first);
    } else {
#if HWY_TARGET != HWY_SCALAR
      const V lower = combine_neighbours<count / 2>(source, first);
      const V upper = combine_neighbours<count / 2>(source, first + count / 2);
      return combine(hn::ConcatEven(d, upper, lower), hn::ConcatOdd(d, upper, lower));
#endif
    }
  }

  template <int count>
  static HWY_INLINE V combine_neighbours_at(const T* from) {
    return combine_neighbours<count>([from](int i) HWY_ATTR { return hn::LoadU(d, from + i * width<T>); });
  }

  // Reduces `rows` rows of `length` to one. Four vectors abreast read memory in order, a few lines at a time.
  static HWY_INLINE void combine_rows(T* to, const T* from, std::int64_t rows, std::int64_t length) {
    std::int64_t done = 0;
    for (; done + 4 * width<T> <= length; done += 4 * width<T>) {
      V totals[4];
      WG_UNROLLED for (int i = 0; i < 4; ++i) totals[i] = hn::LoadU(d, from + done + i * width<T>);
      for (std::int64_t row = 1; row < rows; ++row) {
        WG_UNROLLED for (int i = 0; i < 4; ++i) {
          totals[i] = combine(totals[i], hn::LoadU(d, from + row * length + done + i * width<T>));
        }
      }
      WG_UNROLLED for (int i = 0; i < 4; ++i) hn::StoreU(totals[i], d, to + done + i * width<T>);
    }
    for_each_vector<T>(length - done, [&](std::int64_t column, auto lanes) HWY_ATTR {
      lanes.store(combine_vectors(from + done + column, rows, length, lanes), to + done + column);
    });
  }

  // The fold when `inner` is over 1.
  static void down_columns(void* out, const void* in, const void* geometry, const void* /*c*/, std::size_t) {
    const Fold fold = *static_cast<const Fold*>(geometry);
    for (std::int64_t plane = 0; plane < fold.outer; ++plane) {
      combine_rows(static_cast<T*>(out) + plane * fold.inner,
                   static_cast<const T*>(in) + plane * fold.length * fold.inner, fold.length, fold.inner);
    }
  }

  // How many rows of `length` it takes to fill whole vectors, as a power of two.
  static int log2_of_group(std::int64_t length) {
    constexpr auto lanes = static_cast<std::uint64_t>(width<T>);
    return std::countr_zero(lanes) - std::countr_zero(length | lanes);
  }

  // The same for many rows shorter than two vectors, which are first taken in groups as longer rows.
  static void down_few_columns(void* out, const void* in, const void* geometry, const void* /*c*/,
                               std::size_t) {
    const Fold fold = *static_cast<const Fold*>(geometry);
    const int shift = log2_of_group(fold.inner);
    const std::int64_t long_rows = fold.length >> shift, long_length = fold.inner << shift;
    const std::int64_t left = fold.length - (long_rows << shift);
    HWY_ALIGN T partials[2 * width<T> * 2 * width<T>];
    for (std::int64_t plane = 0; plane < fold.outer; ++plane) {
      const T* from = static_cast<const T*>(in) + plane * fold.length * fold.inner;
      combine_rows(partials, from, long_rows, long_length);
      std::copy_n(from + long_rows * long_length, left * fold.inner, partials + long_length);
      combine_rows(static_cast<T*>(out) + plane * fold.inner, partials, (1 << shift) + left, fold.inner);
    }
  }

  // Each row becomes one vector, and a vector's width of those are reduced together, for two shuffles each.
  static void reduce_rows(T* to, const T* from, std::int64_t rows, std::int64_t length) {
    const std::int64_t whole = length / width<T>, tail_start = whole * width<T>;
    const FirstLanes<T> tail(length - tail_start);
    // Short rows stay in registers. While others follow, their tails can be read as whole vectors.
    const auto read_tail = [&](int i) HWY_ATTR {
      return hn::IfThenElse(tail.mask, hn::LoadU(d, from + i * length + tail_start), identity());
    };
    const auto read_row = [&](int i)
                              HWY_ATTR { return combine(hn::LoadU(d, from + i * length), read_tail(i)); };
    for (; whole < 2 && (rows - width<T>)*length >= width<T>; rows -= width<T>) {
      hn::StoreU(
          whole == 0 ? combine_neighbours<width<T>>(read_tail) : combine_neighbours<width<T>>(read_row), d,
          to);
      to += width<T>;
      from += width<T> * length;
    }
    HWY_ALIGN T square[width<T> * width<T>];
    for (; rows > 0; rows -= width<T>, to += width<T>) {
      const std::int64_t height = std::min(width<T>, rows);
      for (std::int64_t i = 0; i < height; ++i, from += length) {
        V total = whole > 0 ? combine_vectors(from, whole, width<T>, AllLanes<T>()) : identity();
        if (tail.count > 0) total = combine(total, tail.load_or(identity(), from + tail_start));
        hn::Store(total, d, square + i * width<T>);
      }
      for (std::int64_t i = height; i < width<T>; ++i) hn::Store(identity(), d, square + i * width<T>);
      FirstLanes<T>(height).store(combine_neighbours_at<width<T>>(square), to);
    }
  }

  // The fold when `inner` is 1. Rows of `packed` elements tile the vectors exactly; 0 is for any other
  // length.
  template <int packed>
  static void along_rows(void* out, const void* in, const void* geometry, const void* /*c*/, std::size_t) {
    const Fold fold = *static_cast<const Fold*>(geometry);
    auto* to = static_cast<T*>(out);
    const auto* from = static_cast<const T*>(in);
    std::int64_t row = 0;
    if constexpr (packed > 0) {
      for (; row + width<T> <= fold.outer; row += width<T>) {
        hn::StoreU(combine_neighbours_at<packed>(from + row * packed), d, to + row);
      }
    }
    if (row < fold.outer) reduce_rows(to + row, from + row * fold.length, fold.outer - row, fold.length);
  }

  template <int packed = width<T>>
  static BlockFunction choose(const Fold& fold) {
    if constexpr (packed > 1) {
      return fold.inner == 1 && fold.length == packed ? along_rows<packed> : choose<packed / 2>(fold);
    } else {
      if (fold.inner == 1) return along_rows<0>;
      const int shift = log2_of_group(fold.inner);
      const bool few = fold.inner < 2 * width<T> && shift > 0 && fold.length >= 8 << shift;
      return few ? down_few_columns : down_columns;
    }
  }

  // Terms are combined into `recent`, and sums move from there to `settled` every so often.
  struct Accumulator {
    Accumulator(const void* memory, std::size_t count)
        : additions(static_cast<std::int64_t*>(const_cast<void*>(memory))),
          recent(static_cast<T*>(const_cast<void*>(memory)) + line),
          settled(recent + round_up(count, line)) {}

    static constexpr std::int64_t line = memory_alignment / sizeof(T);
    std::int64_t* additions;
    T *recent, *settled;
  };

  static void clear(void* memory, const void* /*a*/, const void* /*b*/, const void* /*c*/,
                    std::size_t count) {
    const Accumulator accumulator(memory, count);
    *accumulator.additions = 0;
    for (std::size_t i = 0; i < count; i += width<T>) {
      hn::Store(identity(), d, accumulator.recent + i);
      hn::Store(identity(), d, accumulator.settled + i);
    }
  }

  static void add(void* memory, const void* terms, const void* /*b*/, const void* /*c*/, std::size_t count) {
    const Accumulator accumulator(memory, count);
    for_each_vector<T>(count, [&](std::int64_t i, auto lanes) HWY_ATTR {
      const V term = lanes.load(static_cast<const T*>(terms) + i);
      hn::Store(combine(hn::Load(d, accumulator.recent + i), term), d, accumulator.recent + i);
    });
    if constexpr (floating && reduction == Reduction::sum) {
      if (++*accumulator.additions % additions_between_settling == 0) settle(accumulator, count);
    }
  }

  // Kahan's sum: what the addition rounds away stays among the recent terms. An infinite total loses nothing.
  static void settle(Accumulator accumulator, std::size_t count) {
    for (std::size_t i = 0; i < count; i += width<T>) {
      const V before = hn::Load(d, accumulator.settled + i), recent = hn::Load(d, accumulator.recent + i);
      const V after = hn::Add(before, recent);
      const V lost = hn::Sub(recent, hn::Sub(after, before));
      const auto finite = hn::Lt(hn::Abs(lost), hn::Set(d, std::numeric_limits<T>::infinity()));
      hn::Store(after, d, accumulator.settled + i);
      hn::Store(hn::IfThenElseZero(finite, lost), d, accumulator.recent + i);
    }
  }

  static void read(void* out, const void* memory, const void* /*b*/, const void* /*c*/, std::size_t count) {
    const Accumulator accumulator(memory, count);
    for_each_vector<T>(count, [&](std::int64_t i, auto lanes) HWY_ATTR {
      const V total = combine(hn::Load(d, accumulator.settled + i), hn::Load(d, accumulator.recent + i));
      lanes.store(total, static_cast<T*>(out) + i);
    });
  }
};

template <class Visit>
auto visit_folder(Reduction reduction, DType type, Visit visit) {
  const auto for_type = [&]<class T>(T) {
    switch (reduction) {
      case Reduction::sum: return visit(Folder<T, Reduction::sum>());
      case Reduction::prod: return visit(Folder<T, Reduction::prod>());
      case Reduction::max: return visit(Folder<T, Reduction::max>());
      case Reduction::min: break;
    }
    return visit(Folder<T, Reduction::min>());
  };
  return type == f32 ? for_type(float{}) : type == f64 ? for_type(double{}) : for_type(std::int64_t{});
}

}  // namespace

BlockFunction choose_fold(const Fold& fold, Reduction reduction, DType type) {
  return visit_folder(reduction, type, [&](auto folder) { return folder.choose(fold); });
}

Accumulation choose_accumulation(Reduction reduction, DType type) {
  return visit_folder(reduction, type, [](auto folder) {
    return Accumulation{folder.clear, folder.add, folder.read};
  });
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(choose_fold);
HWY_EXPORT(choose_accumulation);

BlockFunction find_fold(const Fold& fold, Reduction reduction, DType type) {
  return HWY_DYNAMIC_DISPATCH(choose_fold)(fold, reduction, type);
}

Accumulation find_accumulation(Reduction reduction, DType type) {
  return HWY_DYNAMIC_DISPATCH(choose_accumulation)(reduction, type);
}

}  // namespace wengert::kernels
#endif
