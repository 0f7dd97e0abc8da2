#pragma once

// Whole matrices of derivatives. Each is taken in the function's first argument, and passes all arguments as
// const.

#include "wengert/tensor/tree_math.h"
#include "wengert/transform/grad.h"

namespace wengert {

/// `by_shape` is forward if the result has more elements than the argument, and reverse otherwise.
enum class Mode { by_shape, forward, reverse };

namespace detail {

using VectorFunction = FunctionRef<Tensor(const Tensor&)>;

Tensor jacobian_matrix(VectorFunction function, const Tensor& x, Mode mode, Caller caller);
Tensor hessian_matrix(VectorFunction function, const Tensor& x, Caller caller);
Tensor hessian_diagonal_vector(VectorFunction function, const Tensor& x, Caller caller);

/// Deals out the entries along `axis` of `matrix` to the trained tensors of `tree`, and zeros to the others.
/// Each keeps its own shape in that axis's place, and has `other` in place of the other axis.
void deal_out(TreeRef tree, const Tensor& matrix, int axis, const Shape& other);

enum class Matrix { jacobian, hessian, hessian_diagonal };

}  // namespace detail

/// The function that `jacobian`, `hessian` or `hessian_diagonal` returns.
template <class F, detail::Matrix matrix>
class Derivatives : public detail::Transformed<F> {
 public:
  Derivatives(F function, Mode mode, Caller caller)
      : detail::Transformed<F>(std::move(function)), mode_(mode), caller_(caller) {}

  void wg_walk(detail::Walker& walker) {
    walker.walk(this->function_);
    walker.walk(mode_);
  }

  template <class X, class... Others>
  auto operator()(const X& x, const Others&... others) const {
    detail::check_differentiable<X>();
    const auto at = [&](const Tensor& vector) {
      const X point = tree::unflatten(x, vector);
      return detail::call_for_tree(this->function_, point, others...);
    };
    if constexpr (matrix == detail::Matrix::jacobian) {
      return jacobian(at, x);
    } else if constexpr (matrix == detail::Matrix::hessian_diagonal) {
      return dealt_out(x, detail::hessian_diagonal_vector(at, tree::flatten(x), caller_), 0, {});
    } else if constexpr (std::is_same_v<X, Tensor>) {
      return dealt_out(x, detail::hessian_matrix(at, tree::flatten(x), caller_), 0, x.shape());
    } else {
      return detail::hessian_matrix(at, tree::flatten(x), caller_);
    }
  }

 private:
  template <class T>
  static T dealt_out(T tree, const Tensor& values, int axis, const Shape& other) {
    detail::deal_out(tree, values, axis, other);
    return tree;
  }

  template <class At, class X>
  auto jacobian(const At& at, const X& x) const {
    using Y = std::invoke_result_t<At, Tensor>;
    std::optional<Y> y;  // Kept for its structure and shapes alone.
    const auto flat = [&](const Tensor& vector) {
      detail::unfreeze(y.emplace(at(vector)));  // A copy of a frozen tensor may have come to depend on `x`.
      return tree::flatten(*y);
    };
    const Tensor values = detail::jacobian_matrix(flat, tree::flatten(x), mode_, caller_);
    if constexpr (std::is_same_v<Y, Tensor>) {
      return dealt_out(x, values, 1, y->shape());
    } else if constexpr (std::is_same_v<X, Tensor>) {
      return dealt_out(*y, values, 0, x.shape());
    } else {
      return values;
    }
  }

  Mode mode_;
  Caller caller_;
};

/// The derivative of each element of the result in each element of the argument: its shape is the result's
/// followed by the argument's. If one of the two is a tree, so is the Jacobian; if both are, it is one matrix
/// over their `tree::flatten`.
///
/// A complex argument gives rows as `grad` does if the result is real. If that is complex too, pass
/// `Mode::forward` to get the derivative along the real axis, which is the complex one where the function is
/// holomorphic.
template <class F>
auto jacobian(F function, Mode mode = Mode::by_shape, Caller caller = {}) {
  return Derivatives<F, detail::Matrix::jacobian>(std::move(function), mode, caller);
}

/// The second derivatives of a scalar function of real numbers: the argument's shape twice, or for a tree,
/// one matrix over its `tree::flatten`.
template <class F>
auto hessian(F function, Caller caller = {}) {
  return Derivatives<F, detail::Matrix::hessian>(std::move(function), Mode::forward, caller);
}

/// The Hessian's diagonal, shaped like the argument. It takes the Hessian's time, but only memory for a few
/// rows.
template <class F>
auto hessian_diagonal(F function, Caller caller = {}) {
  return Derivatives<F, detail::Matrix::hessian_diagonal>(std::move(function), Mode::forward, caller);
}

}  // namespace wengert
