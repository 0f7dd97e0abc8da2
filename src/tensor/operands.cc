#include "tensor/operands.h"

#include "tensor/watcher.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

int kind_of(DType dtype) { return dtype == bool_ ? 0 : is_integer(dtype) ? 1 : is_floating(dtype) ? 2 : 3; }

void check_fits(const Number& number, DType dtype) {
  std::int64_t element = 0;
  number.write(dtype, &element);
  const Number stored = Number::read(dtype, &element);
  if (number.is_exact ? stored.integer == number.integer
                      : stored.inexact == number.inexact && number.inexact.real() < 0x1p63)
    return;
  fail(ErrorKind::value, "{} cannot hold the number {}.\n  Cast the tensor to a type that can.", dtype,
       number.is_exact ? fmt::format("{}", number.integer) : fmt::format("{}", number.inexact.real()));
}

// For a number that a transform hides, such as an argument of a compiled function.
void check_fits_when_run(const Tensor& number, const Tensor& stored) {
  const Tensor is_lost = cast(stored, number.dtype()) != number;
  apply_one(prim::CheckIndex{1, prim::CheckIndex::Meaning::misfit}, {cast(is_lost, i64)});
}

}  // namespace

int checked_axis(std::int64_t axis, int rank, const Tensor& x) {
  if (axis < -rank || axis >= rank) fail(ErrorKind::shape, "there is no axis {} for {}.", axis, x.spec());
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

DType default_type(const Tensor& x) {
  const DType dtype = x.dtype();
  return !x.is_weak() || !is_inexact(dtype) ? dtype : is_complex(dtype) ? c64 : f32;
}

DType common_type(std::span<const Tensor> operands) {
  std::optional<DType> by_priority[3];
  for (const Tensor& operand : operands) {
    std::optional<DType>& type = by_priority[operand.is_weak() ? 2 : operand.rank() == 0 ? 1 : 0];
    type = promote(type.value_or(bool_), default_type(operand));
  }
  std::optional<DType> result;
  for (const std::optional<DType>& type : by_priority) {
    if (!type || (result && kind_of(*type) <= kind_of(*result))) continue;
    result = result && is_floating(*result) ? complex_type(*result) : *type;
  }
  return *result;
}

Device common_device(std::span<const Tensor> operands) {
  Device device = cpu;
  for (const Tensor& operand : operands) device = std::max(device, operand.device());
  for (const Tensor& operand : operands) {
    if (operand.device() != device && operand.rank() > 0) {
      fail(ErrorKind::device,
           "the operands are on different devices: {} is not on {}.\n  Move it with to(wg::{}).",
           operand.spec(), device, device);
    }
  }
  return device;
}

std::optional<Number> known_number(const Tensor& x) {
  const Concrete* concrete = as_concrete(x);
  if (concrete == nullptr || !concrete->spec.shape.empty() || concrete->spec.device != cpu)
    return std::nullopt;
  check_visible(*concrete);
  return Number::read(concrete->spec.dtype, concrete->array.data);
}

Tensor convert(const Tensor& x, DType dtype, Device device) {
  Tensor result = as_result(x);
  if (x.dtype() != dtype) {
    const std::optional<Number> number = known_number(x);
    if (number && x.is_weak() && is_integer(dtype)) check_fits(*number, dtype);
    result = number ? make_concrete(number->to_array(dtype)) : apply_one(prim::Cast{dtype}, {result});
    if (number && watcher != nullptr) watcher->on_rounding(*number, as_concrete(result)->array);
    if (!number && x.is_weak() && is_integer(dtype)) check_fits_when_run(x, result);
  }
  if (x.device() != device) return apply_one(prim::Transfer{device}, {result});
  return result;
}

Tensors promoted(std::span<const Tensor> operands) {
  const DType dtype = common_type(operands);
  const Device device = common_device(operands);
  Tensors converted;
  converted.reserve(operands.size());
  for (const Tensor& operand : operands) converted.push_back(convert(operand, dtype, device));
  return converted;
}

void require_same_type(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype()) return;
  fail(ErrorKind::type, "the types differ: {} and {}.\n  Convert one with cast(x, wg::{}).", a.spec(),
       b.spec(), promote(a.dtype(), b.dtype()));
}

void require_floating(const Tensor& x, const char* role) {
  if (is_floating(x.dtype())) return;
  fail(ErrorKind::type, "{} must be floating-point, not {}.\n  Convert with cast(x, wg::f32).", role,
       x.spec());
}

void require_matrices(const Tensor& x) {
  if (x.rank() < 2) fail(ErrorKind::shape, "expected a matrix, or a batch of them, not {}.", x.spec());
}

const Tensor& ordered(const Tensor& x) {
  if (is_complex(x.dtype()))
    fail(ErrorKind::type, "complex numbers have no order ({}).\n  Take abs or real first.", x.spec());
  return x;
}

Tensor checked_indices(const Tensor& x, std::int64_t length, prim::CheckIndex::Meaning meaning) {
  if (!is_integer(x.dtype())) {
    fail(ErrorKind::type, "{} must be integers, not {}.",
         meaning == prim::CheckIndex::Meaning::label ? "labels" : "indices", x.spec());
  }
  return apply_one(prim::CheckIndex{length, meaning}, {cast(x, i64)});
}

Tensor repeated(const Tensor& value, const Spec& spec) {
  return broadcast_to(convert(value, spec.dtype, spec.device), spec.shape);
}

Tensor along_axis(const Tensor& x, int axis, int rank) {
  return reshape(x, Shape::filled(rank, 1).with(axis, x.size()));
}

}  // namespace wengert
