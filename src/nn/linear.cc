#include "wengert/nn/linear.h"

#include "base/fail.h"
#include "nn/construction.h"

namespace wengert::nn {

Linear::Linear(std::int64_t in_features, std::int64_t out_features, Rng& rng, const LinearOptions& options,
               Caller caller) {
  CallScope scope("Linear", caller);
  check_at_least("in_features", in_features, 1);
  check_at_least("out_features", out_features, 1);
  weight = initial_parameter({out_features, in_features}, in_features, options.dtype, rng);
  if (options.bias) bias = initial_parameter({out_features}, in_features, options.dtype, rng);
}

Tensor Linear::operator()(const Tensor& x, Caller caller) const {
  CallScope scope("Linear", caller);
  const std::int64_t in_features = weight.size(1);
  if (x.rank() == 0 || x.size(-1) != in_features) {
    const bool fits_flattened = x.rank() > 2 && element_count(x.shape().without(0)) == in_features;
    fail(ErrorKind::shape, "the layer takes {} features in the last axis, but the input is {}.{}",
         in_features, x.spec(), fits_flattened ? "\n  The input fits if flattened: flatten(x, 1)." : "");
  }
  if (x.dtype() != weight.dtype()) {
    fail(ErrorKind::type,
         "the layer is {0}, but the input is {1}.\n  Convert it with cast(x, wg::{0}), or give the layer "
         "another dtype.",
         weight.dtype(), x.spec());
  }
  return linear(x, weight, bias);
}

}  // namespace wengert::nn
