#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>

#include "wengert/base/dtype.h"

namespace wengert {

/// The most axes that a tensor can have, those added by `vmap` included.
inline constexpr int max_rank = 12;

/// One number per axis, held without allocating: a shape, strides, or an order of axes.
class Dims {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  /// An integer of any type, so that `{rows.size(), 3}` is no narrowing.
  struct Entry {
    template <std::integral T>
    constexpr Entry(T number) : value(static_cast<std::int64_t>(number)) {}
    std::int64_t value;
  };

  Dims() = default;
  Dims(std::initializer_list<Entry> entries) {
    for (const Entry entry : entries) push_back(entry.value);
  }
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  static Dims filled(int size, std::int64_t value) {
    Dims dims;
    while (dims.size() < size) dims.push_back(value);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t& operator[](int axis) { return values_[axis]; }
  std::int64_t operator[](int axis) const { return values_[axis]; }
  std::int64_t& back() { return values_[size_ - 1]; }
  std::int64_t back() const { return values_[size_ - 1]; }
  std::int64_t* begin() { return values_; }
  std::int64_t* end() { return values_ + size_; }
  const std::int64_t* begin() const { return values_; }
  const std::int64_t* end() const { return values_ + size_; }

  /// Throws Error past `max_rank`.
  void push_back(std::int64_t value) {
    if (size_ == max_rank) throw_too_many_axes();
    values_[size_++] = value;
  }

  /// Copies with one entry changed, added before `axis`, or taken out.
  Dims with(int axis, std::int64_t value) const;
  Dims with_inserted(int axis, std::int64_t value) const;
  Dims without(int axis) const;
  /// The entries from `first` up to, and not including, `last`.
  Dims range(int first, int last) const { return Dims(std::span(values_ + first, values_ + last)); }

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (int axis = 0; axis < a.size_; ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] static void throw_too_many_axes();

  int size_ = 0;
  std::int64_t values_[max_rank] = {};
};

/// The length of each axis. A scalar has none.
using Shape = Dims;

/// The product of the lengths. Every tensor's shape has been checked not to overflow here.
inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t length : shape) count *= length;
  return count;
}

/// Where a tensor lives.
enum class Device : std::uint8_t { cpu, cuda };
inline constexpr Device cpu = Device::cpu, cuda = Device::cuda;

/// All that is known of a tensor without its values.
struct Spec {
  Shape shape;
  DType dtype = f32;
  Device device = cpu;

  bool operator==(const Spec&) const = default;
};

std::string to_string(const Dims& dims);  ///< "[64, 784]"
std::string to_string(const Spec& spec);  ///< "f32[64, 784]", or "f32[64, 784] on cuda"
std::string_view name(Device device);
std::ostream& operator<<(std::ostream& out, const Dims& dims);
std::ostream& operator<<(std::ostream& out, const Spec& spec);
std::ostream& operator<<(std::ostream& out, Device device);

/// A height and a width. One number stands for both.
struct Size2d {
  std::int64_t height, width;

  constexpr Size2d(std::int64_t both = 0) : height(both), width(both) {}
  constexpr Size2d(std::int64_t height, std::int64_t width) : height(height), width(width) {}
  bool operator==(const Size2d&) const = default;
};

}  // namespace wengert
