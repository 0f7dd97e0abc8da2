#include "wengert/tensor/pointwise.h"

#include <algorithm>
#include <array>

#include "graph/function_traits.h"
#include "tensor/operands.h"
#include "wengert/tensor/formula.h"

namespace wengert {
namespace {

using table::Integers;

DType working_type(const FunctionTraits& traits, std::span<const Tensor> values, bool all_weak) {
  if (traits.integers == Integers::made_boolean) return bool_;
  DType dtype = common_type(values);
  const bool compares_integers =
      traits.yields == table::Yields::boolean && std::ranges::none_of(values, [](const Tensor& value) {
        return !value.is_weak() && is_inexact(value.dtype());
      });
  // Plain numbers keep all of their digits among themselves, and when compared with integers.
  if (all_weak || compares_integers) {
    for (const Tensor& value : values) dtype = promote(dtype, value.dtype());
  }
  if (is_complex(dtype) && !traits.takes_complex)
    fail(ErrorKind::type, "it is not defined for complex numbers ({}).", dtype);
  if (traits.integers == Integers::required && is_inexact(dtype))
    fail(ErrorKind::type, "it takes integers, not {}.", dtype);
  if (traits.integers == Integers::made_floating && !is_inexact(dtype)) return all_weak ? f64 : f32;
  if (traits.yields == table::Yields::complex) return promote(dtype, f32);
  return traits.integers == Integers::required ? i64 : dtype;
}

// The results of these are not truth values.
bool takes_booleans(Function function) {
  return function != Function::subtract && function != Function::negative &&
         function != Function::floor_divide && function != Function::remainder;
}

// The cases that need no primitive, or that are not one.
std::optional<Tensor> shortcut(Function function, const Tensor& x) {
  if (function == Function::conj || function == Function::real) {
    if (!is_complex(x.dtype())) return Access::unfrozen(x);
  } else if (function == Function::sign && is_complex(x.dtype())) {
    const Tensor is_zero = x == 0;
    return where(is_zero, 0, x / where(is_zero, 1, abs(x)));
  }
  return std::nullopt;
}

bool is_two_or_three(const Tensor& x) {
  const std::optional<Number> number = x.is_weak() && !is_complex(x.dtype()) ? known_number(x) : std::nullopt;
  return number && (number->inexact == 2.0 || number->inexact == 3.0);
}

Tensor apply_function(Function function, std::span<const Tensor> operands) {
  if (auto result = shortcut(function, operands[0])) return std::move(*result);

  const bool has_condition = function == Function::where;
  if (has_condition && operands[0].dtype() != bool_) {
    fail(ErrorKind::type, "the condition must be boolean, not {}.\n  Compare it, as in x != 0.",
         operands[0].spec());
  }
  const bool all_weak = std::ranges::all_of(operands, &Tensor::is_weak);
  const DType dtype = working_type(traits_of(function), operands.subspan(has_condition ? 1 : 0), all_weak);
  if (dtype == bool_ && !takes_booleans(function))
    fail(ErrorKind::type,
         "it is not defined for booleans.\n  Use the logical functions, or cast them to numbers.");
  const Device device = common_device(operands);
  const prim::Pointwise primitive{function};
  if (std::ranges::all_of(operands, [&](const Tensor& x) {
        return !x.is_weak() && x.dtype() == dtype && x.device() == device;
      })) {
    return apply_one(primitive, operands);
  }
  // Sixteen bits would turn a factor of 65536 into infinity, and one of 0.999 into 1.
  const bool scales = function == Function::multiply || function == Function::divide;
  if (scales && (dtype == f16 || dtype == bf16) && std::ranges::any_of(operands, &Tensor::is_weak)) {
    return cast(apply_one(primitive, {convert(operands[0], f32, device), convert(operands[1], f32, device)}),
                dtype);
  }
  std::array<Tensor, 3> converted;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    converted[index] = convert(operands[index], has_condition && index == 0 ? bool_ : dtype, device);
  }
  return Access::with_weakness(apply_one(primitive, std::span(converted).first(operands.size())), all_weak);
}

}  // namespace

Tensor apply_pointwise(Function function, std::span<const Tensor> operands, Caller caller) {
  CallScope scope(name(function), caller);
  // Inside a formula the exponent is a constant, so the compiler makes these powers products.
  const Tensor &base = operands.front(), &exponent = operands.back();
  if (function == Function::pow && is_floating(base.dtype()) && is_two_or_three(exponent)) {
    const auto formula = [&](const Tensor& x) { return apply_function(function, std::array{x, exponent}); };
    return detail::fused({exponent.item<double>()}, formula, base);
  }
  return apply_function(function, operands);
}

Tensor detail::pointwise(Function function, std::initializer_list<Tensor> operands, Caller caller) {
  return apply_pointwise(function, operands, caller);
}

Tensor& detail::update(Tensor& target, Function function, const Located& operand) {
  CallScope scope(name(function), operand.caller);
  Tensor result = pointwise(function, {target, operand.tensor}, operand.caller);
  // A plain number, such as the 0 that a sum starts from, has no shape or type to keep.
  if (target.is_weak()) {
    Access::replace(target, std::move(result));
    return target;
  }
  if (result.shape() != target.shape()) {
    fail(ErrorKind::shape, "the result, {}, does not fit in {}.\n  Write x = x + y to get a new shape.",
         result.spec(), target.spec());
  }
  const std::array both{target, Tensor(Access::with_weakness(result, true))};
  if (common_type(both) != target.dtype()) {
    fail(ErrorKind::type, "the result, {}, does not fit in {}.\n  Write x = x + y to get a new type.",
         result.spec(), target.spec());
  }
  Access::replace(target, cast(result, target.dtype()));
  return target;
}

Tensor detail::rectify(LeakyRelu /*formula*/, const Tensor& x, double slope) {
  return fused(
      {slope}, [slope](const Tensor& input) { return LeakyRelu::value(input, slope); }, x);
}

Tensor detail::rectify(Elu /*formula*/, const Tensor& x, double alpha) {
  return fused(
      {alpha}, [alpha](const Tensor& input) { return Elu::value(input, alpha); }, x);
}

}  // namespace wengert
