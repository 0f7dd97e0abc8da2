#pragma once

#include <complex>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace wengert {

/// The type of a tensor's elements.
enum class DType : std::uint8_t { bool_, u8, i32, i64, f16, bf16, f32, f64, c64, c128 };

inline constexpr DType bool_ = DType::bool_, u8 = DType::u8, i32 = DType::i32, i64 = DType::i64;
inline constexpr DType f16 = DType::f16, bf16 = DType::bf16, f32 = DType::f32, f64 = DType::f64;
inline constexpr DType c64 = DType::c64, c128 = DType::c128;
inline constexpr DType all_dtypes[] = {bool_, u8, i32, i64, f16, bf16, f32, f64, c64, c128};

constexpr bool is_integer(DType dtype) { return dtype >= u8 && dtype <= i64; }
constexpr bool is_floating(DType dtype) { return dtype >= f16 && dtype <= f64; }
constexpr bool is_complex(DType dtype) { return dtype >= c64; }
/// Floating-point or complex: the types that carry gradients.
constexpr bool is_inexact(DType dtype) { return dtype >= f16; }

/// Bytes per element.
constexpr int size_of(DType dtype) {
  constexpr int sizes[] = {1, 1, 4, 8, 2, 2, 4, 8, 8, 16};
  return sizes[static_cast<int>(dtype)];
}

/// The type of each part of a complex type; any other type itself.
constexpr DType real_type(DType dtype) { return dtype == c64 ? f32 : dtype == c128 ? f64 : dtype; }
/// The smallest complex type that holds `dtype`.
constexpr DType complex_type(DType dtype) { return real_type(dtype) == f64 ? c128 : c64; }

/// The type of `a + b` for two tensors of these types, by PyTorch's rules.
DType promote(DType a, DType b);

/// "f32", "bool" and so on.
std::string_view name(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// A C++ number that a tensor can be made from or read as.
template <class T>
concept PlainNumber = std::is_arithmetic_v<T> || std::is_same_v<T, std::complex<float>> ||
    std::is_same_v<T, std::complex<double>>;

/// A C++ type with the very representation of an element type.
template <class T>
concept Element = (PlainNumber<T> && !std::is_same_v<T, long double>)&&(
    !std::is_integral_v<T> || (std::is_signed_v<T> ? sizeof(T) >= 4 : sizeof(T) == 1));

/// The element type that `T` represents: `dtype_of<float>` is f32.
template <Element T>
inline constexpr DType dtype_of = std::is_same_v<T, bool>       ? bool_
                                  : std::is_integral_v<T>       ? (sizeof(T) == 1   ? u8
                                                                   : sizeof(T) == 4 ? i32
                                                                                    : i64)
                                  : std::is_floating_point_v<T> ? (sizeof(T) == 4 ? f32 : f64)
                                                                : (sizeof(T) == 8 ? c64 : c128);

}  // namespace wengert
