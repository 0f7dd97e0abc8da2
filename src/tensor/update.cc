#include "tensor/update.h"

namespace wengert {
namespace {

// On its way down through the transforms an operand gains handles, so whether it is shared is settled here,
// and noted on the concrete tensors beneath it for the length of one operation.
class Surrender {
 public:
  explicit Surrender(const Tensor& x) {
    if (tracing.level == nullptr) give_up(x);
  }
  ~Surrender() {
    for (bool* mark : marks_) *mark = false;
  }
  Surrender(const Surrender&) = delete;
  Surrender& operator=(const Surrender&) = delete;

 private:
  void give_up(const Tensor& x) {
    detail::TensorData& data = Access::data(x);
    if (data.handles.load(std::memory_order_acquire) != 1) return;
    data.is_given_up = true;
    marks_.push_back(&data.is_given_up);
    for (const Tensor* part : data.parts()) {
      if (part != nullptr) give_up(*part);
    }
  }

  RecycledVector<bool*> marks_;
};

}  // namespace

Tensor sliced(Tensor x, std::span<const prim::Slice> slices) {
  for (const prim::Slice& slice : slices) x = apply_one(slice, std::span(&x, 1));
  return x;
}

Tensor copied_out(const Tensor& x) { return apply_one(prim::Cast{x.dtype()}, std::span(&x, 1)); }

Tensor overwrite(const prim::Update& update, const Tensor& x, const Tensor& patch) {
  if (patch.size() == 0) return as_result(x);
  const Surrender surrender(x);
  Tensor result = apply_one(update, {x, patch});
  Access::data(result).is_being_filled = true;
  return result;
}

}  // namespace wengert
