#pragma once

#include "wengert/tensor/tensor.h"

namespace wengert {

/// One axis, several, or by default all. Negative axes count from the end.
struct Axes {
  Axes() = default;
  Axes(int axis) : list(Dims{axis}) {}
  Axes(std::initializer_list<std::int64_t> axes) : list(Dims(axes)) {}
  Axes(const Dims& axes) : list(axes) {}

  std::optional<Dims> list;
};

/// Pass `keep_dims` to leave the reduced axes in place, with length 1.
enum class KeepDims : bool { no, yes };
inline constexpr KeepDims keep_dims = KeepDims::yes;

/// The sum over `axes`. Integers and booleans sum as i64. An empty sum is 0.
Tensor sum(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, Caller caller = {});
/// The product. Integers and booleans multiply as i64. An empty one is 1. Derivatives are right at zeros.
Tensor prod(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, Caller caller = {});
/// The mean over `axes`. Integers and booleans give f32.
Tensor mean(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, Caller caller = {});

/// The largest or least element, or NaN if any is. Ties share the gradient. Throws Error for an empty axis.
Tensor amax(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, Caller caller = {});
Tensor amin(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, Caller caller = {});

/// The i64 position of the first extreme, or first NaN, along `axis`; without one, in the flattened tensor.
Tensor argmax(const Tensor& x, std::optional<int> axis = {}, KeepDims keep = {}, Caller caller = {});
Tensor argmin(const Tensor& x, std::optional<int> axis = {}, KeepDims keep = {}, Caller caller = {});

/// Whether any element is not zero, or all are, as `bool_`.
Tensor any(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, Caller caller = {});
Tensor all(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, Caller caller = {});

/// The mean squared distance from the mean, as in NumPy: the divisor is the count less `correction`.
Tensor var(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, int correction = 0,
           Caller caller = {});
/// The square root of `var`. Equal values have gradient 0.
Tensor stddev(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, int correction = 0,
              Caller caller = {});

/// sum(|x|^p)^(1/p), for a positive `p` or infinity: by default Euclid's norm, or for a matrix Frobenius's.
///
/// It overflows or underflows only if the result does. Its gradient at 0 is 0.
Tensor norm(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, double p = 2, Caller caller = {});

/// log(sum(exp(x))), without overflow. All -infinity, or nothing, gives -infinity, with gradient 0.
Tensor logsumexp(const Tensor& x, const Axes& axes = {}, KeepDims keep = {}, Caller caller = {});
/// exp(x) / sum(exp(x)) along `axis`, or its logarithm. A row of -infinity has softmax 0, with gradient 0.
Tensor softmax(const Tensor& x, int axis = -1, Caller caller = {});
Tensor log_softmax(const Tensor& x, int axis = -1, Caller caller = {});

/// Undoes broadcasting: sums `x` down to `shape`.
Tensor sum_to(const Tensor& x, const Shape& shape, Caller caller = {});

}  // namespace wengert
