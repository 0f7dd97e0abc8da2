#pragma once

#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "wengert/base/caller.h"
#include "wengert/base/error.h"
#include "wengert/base/shape.h"

namespace wengert {

/// Every `step`th position from `start` up to, and not including, `stop`, with Python's rules for the ends.
struct Slice {
  std::optional<std::int64_t> start, stop;
  std::int64_t step = 1;
};

/// `slice()` is a whole axis, `slice(2)` is from 2 on, and `slice({}, {}, -1)` is an axis reversed.
inline Slice slice(std::optional<std::int64_t> start = {}, std::optional<std::int64_t> stop = {},
                   std::int64_t step = 1) {
  return {start, stop, step};
}

/// What to take along one axis: a slice, or one position, which drops the axis and may count from the end.
struct Index {
  template <std::integral T>
  Index(T position, Caller caller = {}) : range{position}, drops_axis(true), caller(caller) {}
  Index(const Slice& range, Caller caller = {}) : range(range), caller(caller) {}

  Slice range;
  bool drops_axis = false;
  Caller caller;
};

namespace detail {
struct TensorData;
struct TensorAccess;
class Walker;

namespace unqualified {
/// Brings the functions of <cmath> into the argument-dependent search.
struct TensorBase {};
}  // namespace unqualified

template <std::integral T>
std::int64_t checked_i64(T number) {
  const auto wide = static_cast<std::int64_t>(number);
  if (std::is_unsigned_v<T> && wide < 0) throw Error(ErrorKind::value, "the number is too large for i64.");
  return wide;
}
}  // namespace detail

/// An array of numbers with a shape, a type and a device.
///
/// A Tensor is a value: copying one is cheap, and nothing done through one copy is ever seen through another.
class Tensor : detail::unqualified::TensorBase {
 public:
  /// Holds nothing. Any use but assignment and `defined` throws.
  Tensor() = default;

  /// A weakly typed scalar: next to another tensor it takes that one's type and device, as a plain number
  /// does.
  template <PlainNumber T>
  Tensor(T number) {
    if constexpr ((Element<T> && !std::is_integral_v<T>) || std::is_same_v<T, bool>) {
      *this = from_number(&number, dtype_of<T>);
    } else if constexpr (std::is_integral_v<T>) {
      const std::int64_t wide = detail::checked_i64(number);
      *this = from_number(&wide, i64);
    } else {
      *this = Tensor(static_cast<double>(number));
    }
  }

  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), weak_(other.weak_), frozen_(other.frozen_) {}
  void operator=(Tensor) && = delete;  // t[i] is a copy: write t.set({i}, value).
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(data_, other.data_);
    weak_ = other.weak_;
    frozen_ = other.frozen_;
    return *this;
  }
  ~Tensor() {
    if (data_ != nullptr) release();
  }

  /// Whether it holds anything.
  bool defined() const { return data_ != nullptr; }
  /// The shape, type and device. `Graph::trace` notes who reads a length, since that of an axis may vary.
  const Spec& spec(Caller caller = {}) const;
  const Shape& shape(Caller caller = {}) const { return spec(caller).shape; }
  DType dtype() const { return unwatched_spec().dtype; }
  Device device() const { return unwatched_spec().device; }
  int rank() const { return unwatched_spec().shape.size(); }
  /// The number of elements.
  std::int64_t size(Caller caller = {}) const { return element_count(shape(caller)); }
  /// The length of `axis`, which may count from the end.
  std::int64_t size(int axis, Caller caller = {}) const;
  /// Whether this came from plain numbers alone.
  bool is_weak() const { return weak_; }
  /// Whether `nn::freeze` has marked this handle, or the one it was copied from, as not to be trained.
  bool is_frozen() const { return frozen_; }

  /// The only element, converted to `T`. Throws Error if there are more, or inside `compile`.
  template <Element T = double>
  T item(Caller caller = {}) const {
    CallScope scope("item", caller);
    T value{};
    read_item(dtype_of<T>, &value);
    return value;
  }

  /// The elements in row-major order, converted to `T`.
  template <Element T>
  std::vector<T> to_vector(Caller caller = {}) const {
    CallScope scope("to_vector", caller);
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(size());
    read(dtype_of<T>, values.data());
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// Copies the elements as they are stored, in row-major order. `bytes` must be exactly their size.
  void copy_to(std::span<std::byte> bytes, Caller caller = {}) const;

  /// Whether the only element is not zero, so that `if (x > 0)` works outside `compile`.
  explicit operator bool() const {
    CallScope scope("a tensor as a condition", Caller({}, "", 0));  // A conversion cannot learn its line.
    return item<bool>();
  }

  /// The same values on `device`.
  Tensor to(Device device, Caller caller = {}) const;

  /// `t[0]`, `t[{slice(), slice(0, 2)}]`. Axes that are not mentioned stay whole.
  Tensor operator[](const Index& index) const { return at(std::span(&index, 1)); }
  Tensor operator[](std::initializer_list<Index> indices) const { return at(indices); }
  template <std::same_as<Tensor> T>
  void operator[](const T&) const = delete;  // For positions in a tensor, write take(t, positions, 0).
  Tensor at(std::span<const Index> indices) const;

  /// Replaces what `t[indices]` would give by `value`, broadcast to fit. Copies of this tensor are unchanged.
  void set(std::initializer_list<Index> indices, const Tensor& value) & { set(std::span(indices), value); }
  void set(std::span<const Index> indices, const Tensor& value) &;

 private:
  friend struct detail::TensorAccess;
  friend class detail::Walker;

  static Tensor from_number(const void* number, DType dtype);
  const Spec& unwatched_spec() const;
  void release() noexcept;
  void read(DType dtype, void* elements) const;
  void read_item(DType dtype, void* element) const;

  detail::TensorData* data_ = nullptr;
  bool weak_ = false, frozen_ = false;
};

/// Prints as NumPy does.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

/// The elements converted to `dtype`. Floats become integers by truncation, and complex numbers real by
/// dropping their imaginary part.
Tensor cast(const Tensor& x, DType dtype, Caller caller = {});

/// `x`, with no derivative.
Tensor stop_gradient(const Tensor& x, Caller caller = {});

}  // namespace wengert
