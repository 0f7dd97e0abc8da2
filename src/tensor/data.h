#pragma once

// What a Tensor points to: elements in memory, or a stand-in that belongs to a transform.

#include <array>
#include <atomic>
#include <memory>

#include "base/memory.h"
#include "wengert/tensor/tensor.h"

namespace wengert {

class Level;
using Tensors = std::vector<Tensor>;

struct detail::TensorData : Recycled {
  TensorData(const Spec& spec, std::shared_ptr<Level> level) : spec(spec), level(std::move(level)) {}
  virtual ~TensorData() = default;

  /// The tensors one level down that a tracer is made of, and that nothing else in its level holds on to.
  virtual std::array<const Tensor*, 2> parts() const { return {}; }

  std::atomic<int> handles = 1;
  bool is_given_up = false;      ///< The Update in progress has the only handle: see tensor/update.cc.
  bool is_being_filled = false;  ///< An Update made it, so another is likely to follow.
  const Spec spec;
  const std::shared_ptr<Level> level;  ///< Null for a Concrete.
};

struct Concrete final : detail::TensorData {
  Concrete(Array array, Device device, std::uint64_t epoch)
      : TensorData({array.layout.shape, array.layout.dtype, device}, nullptr),
        array(std::move(array)),
        epoch(epoch) {}

  const Array array;
  /// The trace of `compile` during which it was made, or 0. Any other such trace must not see it.
  const std::uint64_t epoch;
  static constexpr std::uint64_t every_epoch = ~std::uint64_t{0};
};

struct detail::TensorAccess {
  /// Throws Error if the tensor holds nothing.
  static TensorData& data(const Tensor& tensor) {
    if (tensor.data_ == nullptr) throw_undefined();
    return *tensor.data_;
  }

  template <class Data, class... Args>
  static Tensor make(Args&&... args) {
    Tensor tensor;
    tensor.data_ = new Data(std::forward<Args>(args)...);
    return tensor;
  }

  static Tensor with_weakness(Tensor tensor, bool is_weak) {
    tensor.weak_ = is_weak;
    return tensor;
  }

  /// Like any other result, that of an operation with nothing to do is not frozen.
  static Tensor unfrozen(Tensor tensor) {
    tensor.frozen_ = false;
    return tensor;
  }

  /// Assigns to a leaf of a tree, which stays frozen if it was.
  static void replace(Tensor& leaf, Tensor value) {
    value.frozen_ = leaf.frozen_;
    leaf = std::move(value);
  }

  [[noreturn]] static void throw_undefined();
};

using Access = detail::TensorAccess;

/// `x` as the result of an operation that has nothing to do, and that would not leave a plain number weak.
inline Tensor as_result(const Tensor& x) { return Access::unfrozen(Access::with_weakness(x, false)); }

inline Level* level_of(const Tensor& tensor) { return Access::data(tensor).level.get(); }

/// Null if a transform stands in for the tensor.
inline const Concrete* as_concrete(const Tensor& tensor) {
  const detail::TensorData& data = Access::data(tensor);
  return data.level ? nullptr : static_cast<const Concrete*>(&data);
}

Tensor make_concrete(Array array, Device device = cpu);

}  // namespace wengert
