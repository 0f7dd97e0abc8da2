#pragma once

#include <algorithm>

#include "wengert/base/function_ref.h"
#include "wengert/tensor/tensor.h"

namespace wengert {

/// A tensor on the CPU whose row-major bytes `fill` writes, once. A `bool_` must be 0 or 1.
Tensor from_bytes(const Shape& shape, DType dtype, FunctionRef<void(std::span<std::byte>)> fill,
                  Caller caller = {});

namespace detail {

void check_element_count(std::size_t count, const Shape& shape);
Tensor view(const void* data, DType dtype, const Shape& shape, const std::optional<Dims>& strides);
[[noreturn]] void throw_ragged();

template <class T>
using StoredAs = std::conditional_t<Element<T> && (sizeof(T) == 1 || !std::is_integral_v<T>), T,
                                    std::conditional_t<std::is_integral_v<T>, std::int64_t, double>>;

template <class Range>
concept NumberRange = PlainNumber<typename Range::value_type> &&
    !std::is_same_v<Range, std::complex<typename Range::value_type>>;

}  // namespace detail

/// Copies a vector, array or span of numbers, in row-major order.
///
/// `float` gives f32, `double` f64, `bool` bool_, `std::uint8_t` u8, and other integers i64.
template <detail::NumberRange Range>
Tensor tensor(const Range& values, const Shape& shape, Caller caller = {}) {
  CallScope scope("tensor", caller);
  using Stored = detail::StoredAs<typename Range::value_type>;
  detail::check_element_count(values.size(), shape);
  if constexpr (std::is_unsigned_v<typename Range::value_type> && sizeof(Stored) == 8) {
    for (const std::uint64_t value : values) detail::checked_i64(value);
  }
  return from_bytes(shape, dtype_of<Stored>, [&](std::span<std::byte> bytes) {
    std::copy(values.begin(), values.end(), reinterpret_cast<Stored*>(bytes.data()));
  });
}

/// The same as a vector.
template <detail::NumberRange Range>
Tensor tensor(const Range& values) {
  return tensor(values, {static_cast<std::int64_t>(values.size())});
}

/// `tensor({1.0, 2.0, 3.0, 4.0}, {2, 2})`
template <PlainNumber T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape, Caller caller = {}) {
  return tensor(std::span(values), shape, caller);
}

/// `tensor({1.0, 2.0})`
template <PlainNumber T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(std::span(values));
}

/// `tensor({{1.0, 2.0}, {3.0, 4.0}})`. Throws Error if the rows differ in length.
template <PlainNumber T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows, Caller caller = {}) {
  CallScope scope("tensor", caller);
  std::vector<T> values;
  for (const auto& row : rows) {
    if (row.size() != rows.begin()->size()) detail::throw_ragged();
    for (const T& value : row) values.push_back(value);  // At -O3, GCC 12 warns wrongly of `insert`.
  }
  return tensor(values, {std::ssize(rows), std::ssize(*rows.begin())});
}

/// A scalar that keeps its type, unlike `Tensor(number)`.
template <PlainNumber T>
Tensor tensor(T number) {
  return tensor({number}, Shape{});
}

/// Borrows host memory, which is only read. It must stay alive and unchanged while this tensor, or a reshaped
/// or sliced one, is in use. Strides count elements; without them the memory is row-major.
template <Element T>
Tensor view(const T* data, const Shape& shape, const std::optional<Dims>& strides = {}, Caller caller = {}) {
  CallScope scope("view", caller);
  return detail::view(data, dtype_of<T>, shape, strides);
}
template <Element T>
Tensor view(const T* data, const Shape& shape, std::initializer_list<std::int64_t> strides,
            Caller caller = {}) {
  return view(data, shape, std::optional(Dims(strides)), caller);
}

/// `value` repeated to `shape`. Without a `dtype`, a plain fraction gives f32 and a plain integer i64.
Tensor full(const Shape& shape, const Tensor& value, std::optional<DType> dtype = {}, Device device = cpu,
            Caller caller = {});
Tensor zeros(const Shape& shape, DType dtype = f32, Device device = cpu, Caller caller = {});
Tensor ones(const Shape& shape, DType dtype = f32, Device device = cpu, Caller caller = {});

/// With the shape, type and device of `x`, and its layout in memory.
Tensor full_like(const Tensor& x, const Tensor& value, Caller caller = {});
inline Tensor zeros_like(const Tensor& x, Caller caller = {}) { return full_like(x, 0, caller); }
inline Tensor ones_like(const Tensor& x, Caller caller = {}) { return full_like(x, 1, caller); }

/// 0, 1, ..., count - 1.
Tensor arange(std::int64_t count, DType dtype = i64, Device device = cpu, Caller caller = {});

/// `count` evenly spaced numbers, of which the first is `start` and the last `stop`.
Tensor linspace(double start, double stop, std::int64_t count, DType dtype = f32, Device device = cpu,
                Caller caller = {});

/// The identity matrix, or one of `rows` by `columns` with ones on its diagonal.
Tensor eye(std::int64_t size, DType dtype = f32, Device device = cpu, Caller caller = {});
Tensor eye(std::int64_t rows, std::int64_t columns, DType dtype = f32, Device device = cpu,
           Caller caller = {});

/// Adds a last axis of length `classes`, which is 1 at each label and 0 elsewhere. A label out of range is an
/// Error.
Tensor one_hot(const Tensor& labels, std::int64_t classes, DType dtype = f32, Caller caller = {});

}  // namespace wengert
