#pragma once

// Where `Compiled::into` writes its results.

#include "wengert/transform/callable.h"

namespace wengert {

/// Host memory of the caller's that a result is written to. Strides count elements; without them it is
/// row-major.
///
///     f.into(Destination(column_major, {8, 12}, {1, 8}), x);
class Destination {
 public:
  template <Element T>
  Destination(T* data, const Shape& shape, const std::optional<Dims>& strides = {})
      : data(reinterpret_cast<std::byte*>(data)), dtype(dtype_of<T>), shape(shape), strides(strides) {
    static_assert(!std::is_const_v<T>, "A destination is written to, so it cannot be const.");
  }
  template <Element T>
  Destination(T* data, const Shape& shape, std::initializer_list<std::int64_t> strides)
      : Destination(data, shape, std::optional(Dims(strides))) {}

  std::byte* data;
  DType dtype;
  /// That of the result. One axis without strides also takes any result with as many elements.
  Shape shape;
  std::optional<Dims> strides;
};

namespace detail {

/// Hears of each place in the `out` of `into`, in order.
class Places {
 public:
  virtual void add(const Destination& memory) = 0;
  virtual void add_tensors(TreeRef tree) = 0;

 protected:
  ~Places() = default;
};

template <class T>
concept HoldsElements = requires(T& range) {
  std::span(range);
  requires Element<std::remove_cvref_t<decltype(*std::data(range))>>;
};

/// As Eigen's matrices, maps and blocks are.
template <class T>
concept StridedMatrix = requires(T& matrix) {
  matrix.data();
  matrix.rowStride();
  matrix.colStride();
};

template <class Out>
constexpr void check_outlives_call() {
  static_assert(is_mutable<Out>,
                "into() cannot write to a const object, a temporary or a copy. Pass several destinations as "
                "std::tie(a, b).");
}

template <class Result, class Out>
void list_places(Out&& out, Places& places) {
  using T = std::remove_cvref_t<Out>;
  if constexpr (std::is_same_v<T, Destination>) {
    places.add(out);
  } else if constexpr (Element<T>) {
    check_outlives_call<Out>();
    places.add({&out, {1}});
  } else if constexpr (StridedMatrix<T>) {
    if constexpr (std::is_same_v<T, typename T::PlainObject>) check_outlives_call<Out>();
    if constexpr (T::IsVectorAtCompileTime) {
      places.add({out.data(),
                  {out.size()},
                  out.innerStride() == 1 ? std::optional<Dims>() : Dims{out.innerStride()}});
    } else {
      places.add({out.data(), {out.rows(), out.cols()}, {out.rowStride(), out.colStride()}});
    }
  } else if constexpr (HoldsElements<T>) {
    if constexpr (!std::ranges::enable_borrowed_range<T>) check_outlives_call<Out>();
    places.add({std::data(out), {std::ssize(out)}});
  } else if constexpr (!std::is_same_v<T, Result> && (is_a<T, std::tuple> || is_a<T, std::pair>)) {
    std::apply(
        [&](auto&&... parts) { (list_places<void>(std::forward<decltype(parts)>(parts), places), ...); },
        std::forward<Out>(out));
  } else if constexpr (!std::is_same_v<T, Result> && (is_a<T, std::vector> || is_array<T>)) {
    for (auto& part : out) {
      if constexpr (std::is_lvalue_reference_v<Out>) {
        list_places<void>(part, places);
      } else {
        list_places<void>(std::move(part), places);
      }
    }
  } else {
    static_assert(Tree<T>,
                  "into() writes to a span, vector or array of numbers, a number, an Eigen matrix, a "
                  "wg::Destination, a tree of Tensors, or a tuple of these.");
    check_outlives_call<Out>();
    if constexpr (Tree<T>) places.add_tensors(out);
  }
}

}  // namespace detail
}  // namespace wengert
