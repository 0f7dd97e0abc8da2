#include "bridge/probe.h"

#include "base/number.h"
#include "tensor/level.h"
#include "wengert/scalar/table.h"

namespace wengert::bridge {
namespace {

using Complex = std::complex<double>;

/// Expressions has refused the rows that do not take a `T`.
template <class Result, class T>
Result compute_row(Function function, const std::array<T, 3>& operands) {
  return visit_function(function, [&]<class Row, Function id>(PointwiseFunction<Row, id> row) -> Result {
    constexpr bool takes_complex =
        (Row::takes_complex && Row::integers != table::Integers::made_boolean) || id == Function::sign;
    if constexpr (Row::integers == table::Integers::required || Row::yields == table::Yields::complex ||
                  (scalar::Complex<T> && !takes_complex)) {
      return std::numeric_limits<double>::quiet_NaN();
    } else if constexpr (Row::arity == 1) {
      return row(operands[0]);
    } else if constexpr (Row::arity == 2) {
      return row(operands[0], operands[1]);
    } else {
      return row(operands[0], operands[1], operands[2]);
    }
  });
}

// For arithmetic, rounding the result in f64 gives just what f32 would.
double rounded(double x) {
  // Volatile, since GCC 12 drops the rounding of a pair that it vectorises.
  const volatile auto narrow = static_cast<float>(x);
  return narrow;
}

}  // namespace

double compute_real(Function function, const std::array<double, 3>& operands) {
  return compute_row<double>(function, operands);
}

Complex Probe::read(Id input) {
  while (inputs_.size() <= input) {
    Array& array = inputs_.emplace_back(as_concrete(peel(expressions_.inputs()[inputs_.size()]))->array);
    array.layout = broadcast(array.layout, shape_);
  }
  const Layout& layout = inputs_[input].layout;
  std::int64_t offset = 0, rest = element_;
  for (int axis = layout.rank() - 1; axis > 0; rest /= shape_[axis--])
    offset += rest % shape_[axis] * layout.strides[axis];
  if (layout.rank() > 0) offset += rest * layout.strides[0];
  return Number::read(layout.dtype, inputs_[input].data + offset * size_of(layout.dtype)).inexact;
}

Complex Probe::call(const Step& step) const {
  const auto& [a, b, c] = step.operands;
  if (step.function == Function::make_complex) return {values_[a].real(), values_[b].real()};
  for (int k = 0; k < step.arity; ++k) {
    if (expressions_.steps()[step.operands[k]].type == Step::Type::complex)
      return compute_row<Complex>(step.function, std::array{values_[a], values_[b], values_[c]});
  }
  return compute_real(step.function, {values_[a].real(), values_[b].real(), values_[c].real()});
}

void Probe::compute(const Ids& steps) {
  values_.resize(expressions_.steps().size());
  for (const Id id : steps) {
    const Step& step = expressions_.steps()[id];
    const Complex value = step.kind == Step::Kind::call    ? call(step)
                          : step.kind == Step::Kind::input ? read(step.operands[0])
                                                           : expressions_.constants()[step.operands[0]];
    values_[id] =
        expressions_.precision == f32 ? Complex(rounded(value.real()), rounded(value.imag())) : value;
  }
}

}  // namespace wengert::bridge
