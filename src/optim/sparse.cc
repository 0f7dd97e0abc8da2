#include "wengert/optim/sparse.h"

#include "base/fail.h"
#include "wengert/core.h"
#include "wengert/distributed/ranks.h"

namespace wengert::optim::detail {
namespace {

// An optimizer names its history after the parameter: "history.weight.first_moment".
bool has_rows(const std::string& name) { return ("." + name + ".").find(".weight.") != std::string::npos; }

// The places that are left over read row 0, and add nothing to it.
Tensor positions_of(const Tensor& rows) { return maximum(rows, 0); }

}  // namespace

NamedTensors cut_to_rows(NamedTensors optimizer, const nn::SparseLinear& layer, const Tensor& rows) {
  if (distributed::size() > 1) {
    fail(ErrorKind::value,
         "each rank has rows of its own, so their gradients cannot be added up.\n"
         "  Differentiate the whole layer, and give it to the optimizer's update.");
  }
  for (auto& [name, history] : optimizer) {
    if (!has_rows(name)) continue;
    if (history.shape() != layer.weight.shape()) {
      fail(ErrorKind::shape,
           "the layer's weight is {}, but the optimizer's \"{}\" is {}.\n"
           "  Give the sparse layer an optimizer of its own.",
           layer.weight.spec(), name, history.spec());
    }
    history = take(history, positions_of(rows), 0);
  }
  return optimizer;
}

NamedTensors with_changes(NamedTensors whole, const NamedTensors& before, const NamedTensors& after,
                          const Tensor& rows) {
  const Tensor column = unsqueeze(rows, 1);
  for (auto& [name, tensor] : whole) {
    if (has_rows(name)) {
      const Tensor change = where(column == nn::no_feature, 0, after.at(name) - before.at(name));
      tensor = scatter_add(tensor, positions_of(column), change, 0);
    } else {
      tensor = after.at(name);
    }
  }
  return whole;
}

}  // namespace wengert::optim::detail
