#pragma once

#include "wengert/optim/optimizer.h"

namespace wengert::optim {

struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;      ///< After n steps, the learning rate is divided by 1 + n times this.
  double weight_decay = 0;  ///< This times the parameter is added to its gradient.
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  std::vector<Group> groups = {};
  nn::Selection only = "*";  ///< The parameters to update. The rest are left to other optimizers.
};

/// How one parameter descends. For an optimizer of your own, copy this and pass it to Optimizer.
struct AdagradRule {
  using Options = AdagradOptions;
  static constexpr const char* name = "Adagrad";
  static constexpr Decay decay = Decay::coupled;

  /// What is kept for one parameter: tensors of its shape.
  struct History {
    Tensor sum_of_squares;
    WG_FIELDS(sum_of_squares)
  };

  explicit AdagradRule(const Options& options);
  /// `zeros` has the parameter's shape and device, and at least 32 bits, as `gradient` does.
  History start(const Tensor& zeros) const;
  /// Advances `history`, and returns what to subtract from the parameter. `step` counts from 1.
  Tensor descent(History& history, const Tensor& gradient, const Tensor& lr, const Tensor& step) const;

  double lr_decay, initial_sum, eps;
  WG_FIELDS(lr_decay, initial_sum, eps)
};

/// Adagrad, with PyTorch's defaults and trajectory. Complex parameters are treated as by `Adam`.
using Adagrad = Optimizer<AdagradRule>;

}  // namespace wengert::optim
