#include "wengert/report/mean.h"

#include <cmath>

#include "base/fail.h"
#include "wengert/tensor/pointwise.h"

namespace wengert::report {

void RunningMean::add(const Tensor& value, std::int64_t weight, Caller caller) {
  CallScope scope("add", caller);
  if (value.rank() != 0) fail(ErrorKind::shape, "the value must be a scalar, not {}.", value.spec());
  if (is_complex(value.dtype())) fail(ErrorKind::type, "the value must be real, not {}.", value.dtype());
  if (weight < 0) fail(ErrorKind::value, "the count is {}, but cannot be negative.", weight);
  if (weight == 0) return;  // The mean of an empty batch is NaN.
  *total = *total + cast(value, f64) * weight;
  *total_weight = this->weight() + weight;
}

double RunningMean::take(Caller caller) {
  const RunningMean taken = std::exchange(*this, {});
  return taken.weight() == 0 ? NAN : taken.total->item<double>(caller) / taken.weight();
}

}  // namespace wengert::report
