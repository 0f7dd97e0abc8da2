#include <limits>

#include "cpu/isa.h"
#include "cpu/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/loss/softmax_cross_entropy.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"
#include "cpu/math/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {
namespace {

template <class T>
class SoftmaxCrossEntropy final : public Kernel {
 public:
  explicit SoftmaxCrossEntropy(const Request& request)
      : rows_(request.inputs[0].shape[0]),
        classes_(request.inputs[0].shape[1]),
        pitch_(round_up(classes_, width<T>)),
        group_(std::clamp<std::int64_t>(span / pitch_, 1, largest_group)) {
    const double row_nanoseconds = 4 + 0.05 * static_cast<double>(classes_ * sizeof(T));
    parts = {parts_for(row_nanoseconds * static_cast<double>(rows_), rows_, request.threads)};
  }

  // Each pass goes over a group of rows, so that short rows overlap in the pipeline and share their
  // logarithm.
  void run(const Task& task) const override {
    const Range rows = share(rows_, task.part, parts[0]);
    const std::int64_t classes = classes_;
    for (std::int64_t first = rows.begin; first < rows.end; first += group_) {
      const std::int64_t count = std::min(group_, rows.end - first);
      const T* logits = task.operand<T>(0) + first * classes;
      const std::int64_t* labels = task.operand<std::int64_t>(1) + first;
      T* const softmax = task.operand<T>(3) + first * classes;
      // Short rows wait in whole vectors of their own: a load that overlaps a recent masked store stalls.
      HWY_ALIGN T padded[span];
      T* const powers = pitch_ <= span ? padded : softmax;
      T shifts[largest_group], sums[largest_group], margins[largest_group];
      for (std::int64_t row = 0; row < count; ++row) {
        shifts[row] = shift_of(logits + row * classes, classes);
        margins[row] = shifts[row] - logits[row * classes + labels[row]];
      }
      for (std::int64_t row = 0; row < count; ++row) {
        const T sum = exponentiate(logits + row * classes, shifts[row], powers + row * pitch_, classes);
        sums[row] = sum == 0 ? 1 : sum;  // Leaves zeros and an infinite loss if every logit is -infinity.
      }
      for_each_vector<T>(count, [&](std::int64_t row, auto lanes) HWY_ATTR {
        const Vector<T> log_sums = vector_log(d, lanes.load_or(hn::Set(d, 1), sums + row));
        lanes.store(hn::Add(log_sums, lanes.load(margins + row)), task.operand<T>(2) + first + row);
      });
      for (std::int64_t row = 0; row < count; ++row) {
        scale(powers + row * pitch_, 1 / sums[row], softmax + row * classes, classes);
      }
    }
  }

 private:
  static constexpr Tag<T> d{};
  // This many logits and their softmax stay in L1, and their sum in T loses little.
  static constexpr std::int64_t span = 1024;
  static constexpr std::int64_t largest_group = 64;

  // What keeps the exponentials from overflowing. A NaN may be missed here, since it reaches the sum anyway.
  static HWY_INLINE T shift_of(const T* logits, std::int64_t count) {
    const Vector<T> lowest = hn::Set(d, std::numeric_limits<T>::lowest());
    Vector<T> largest = lowest;
    for_each_vector<T>(count, [&](std::int64_t i, auto lanes) HWY_ATTR {
      largest = hn::Max(largest, lanes.load_or(lowest, logits + i));
    });
    return hn::GetLane(hn::MaxOfLanes(d, largest));
  }

  // Returns the sum of the exponentials.
  static HWY_INLINE T exponentiate(const T* logits, T shift, T* out, std::int64_t count) {
    double total = 0;
    for (std::int64_t start = 0; start < count; start += span) {
      Vector<T> sum = hn::Zero(d);
      for_each_vector<T>(std::min(span, count - start), [&](std::int64_t i, auto lanes) HWY_ATTR {
        // Spare lanes hold the shift, since an exponential that underflows is slow on some processors.
        const Vector<T> shifts = hn::Set(d, shift);
        const Vector<T> powers = vector_exp(d, hn::Sub(lanes.load_or(shifts, logits + start + i), shifts));
        lanes.store(powers, out + start + i);
        sum = hn::Add(sum, lanes.or_zero(powers));
      });
      total += hn::GetLane(hn::SumOfLanes(d, sum));
    }
    return static_cast<T>(total);
  }

  static HWY_INLINE void scale(const T* powers, T factor, T* out, std::int64_t count) {
    for_each_vector<T>(count, [&](std::int64_t i, auto lanes) HWY_ATTR {
      lanes.store(hn::Mul(lanes.load(powers + i), hn::Set(d, factor)), out + i);
    });
  }

  std::int64_t rows_, classes_, pitch_, group_;
};

}  // namespace

std::unique_ptr<Kernel> make_loss(const Request& request) {
  if (request.inputs[0].dtype == f32) return std::make_unique<SoftmaxCrossEntropy<float>>(request);
  return std::make_unique<SoftmaxCrossEntropy<double>>(request);
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(make_loss);

std::unique_ptr<Kernel> make_kernel(const prim::SoftmaxCrossEntropy& /*loss*/, const Request& request) {
  return HWY_DYNAMIC_DISPATCH(make_loss)(request);
}

}  // namespace wengert::kernels
#endif
