#pragma once

#include "transform/control/body.h"

namespace wengert {

/// A scan that has run and kept what its backward pass needs.
///
/// One step is traced together with its pullback, and that graph is cut in two. The forward loop stacks the
/// values that cross the cut, and the backward loop reads them.
class SavedScan {
 public:
  SavedScan(const prim::Control& op, const Tensors& operands, Reach variables, Tensors& results);

  /// A cotangent for each operand, from one for each result.
  Tensors pull_back(std::span<const Tensor> cotangents) const;

 private:
  /// Values of the step, and the tensors outside the loop that they stand for.
  struct Bindings {
    Cut::Ids values;
    Tensors tensors;

    void add(OpGraph::Id value, Tensor tensor) {
      values.push_back(value);
      tensors.push_back(std::move(tensor));
    }
  };

  Cut::Ids choose_residuals(OpGraph::Id first_backward) const;
  Cut::Ids terms_of(const Cut::Ids& sums) const;
  bool is_stackable_product(OpGraph::Id value) const;
  Tensors run(const OpGraph& step, const Bindings& carried, const Bindings& sliced, const Cut::Ids& outputs,
              const Cut::Ids& checks, bool reversed, const Bindings& zeros) const;
  Mask unreached(std::span<const Tensor> cotangents) const;

  prim::Control op_;
  Reach variables_;
  OpGraph step_;
  Mask changes_;         ///< The values of the step that are not the same at every step.
  Cut::Ids cotangents_;  ///< An input of the step for each result that is variable.
  Cut::Ids gradients_;   ///< A value of the step for each operand that is variable.
  Cut::Ids backward_checks_;
  Bindings sliced_, fixed_;
  bool saves_memory_ = false;
};

}  // namespace wengert
