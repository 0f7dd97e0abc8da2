#include "wengert/io/exchange.h"

#include <dlpack/dlpack.h>

#include <memory>

#include "base/fail.h"
#include "wengert/tensor/memory.h"

namespace wengert {
namespace {

detail::Memory own_memory(const Tensor& x) {
  const std::optional<detail::Memory> memory = detail::memory_of(x);
  if (!memory) {
    fail(ErrorKind::trace,
         "a transform is following this tensor, so it has no memory to share.\n"
         "  Return it from the function first.");
  }
  return *memory;
}

detail::Memory host_memory(const Tensor& x) {
  if (x.device() != cpu)
    fail(ErrorKind::device, "only host memory is shared, and this is {}.\n  Move it with to(cpu).", x.spec());
  return own_memory(x);
}

Tensor row_major_copy(const Tensor& x) {
  return from_bytes(x.shape(), x.dtype(), [&](std::span<std::byte> bytes) { x.copy_to(bytes); })
      .to(x.device());
}

std::uint8_t code_of(DType dtype) {
  constexpr std::uint8_t bool_code = 6;  // kDLBool, which headers before DLPack 0.8 lack.
  if (dtype == bool_) return bool_code;
  if (is_integer(dtype)) return dtype == u8 ? kDLUInt : kDLInt;
  return is_complex(dtype) ? kDLComplex : dtype == bf16 ? kDLBfloat : kDLFloat;
}

DType dtype_for(DLDataType type) {
  for (const DType dtype : all_dtypes) {
    if (type.code == code_of(dtype) && type.bits == 8 * size_of(dtype) && type.lanes == 1) return dtype;
  }
  fail(ErrorKind::type,
       "Wengert has no type with DLPack's code {}, {} bits and {} lanes.\n"
       "  Convert the tensor where it comes from.",
       type.code, type.bits, type.lanes);
}

struct Export {
  Tensor tensor;  // As a second handle, it also keeps the memory from being updated in place.
  Dims shape, strides;
  DLManagedTensor managed;
};

void give_back(void* owner) {
  auto* managed = static_cast<DLManagedTensor*>(owner);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

}  // namespace

bool is_contiguous(const Tensor& x, Caller caller) {
  CallScope scope("is_contiguous", caller);
  const std::optional<detail::Memory> memory = detail::memory_of(x);
  return memory && memory->is_row_major;
}

Tensor contiguous(const Tensor& x, Caller caller) {
  CallScope scope("contiguous", caller);
  return own_memory(x).is_row_major ? cast(x, x.dtype()) : row_major_copy(x);
}

const void* detail::contiguous_data(const Tensor& x, DType dtype) {
  const Memory memory = host_memory(x);
  if (x.dtype() != dtype)
    fail(ErrorKind::type, "{} cannot be seen as {}.\n  Convert it with cast or to_vector.", x.spec(), dtype);
  if (!memory.is_row_major) {
    fail(ErrorKind::value,
         "{} has the strides {}, so its elements are not in order.\n  Call contiguous first.", x.spec(),
         memory.strides);
  }
  return memory.first;
}

DLManagedTensor* to_dlpack(const Tensor& x, Caller caller) {
  CallScope scope("to_dlpack", caller);
  auto lent = std::make_unique<Export>(Export{x, x.shape(), host_memory(x).strides, {}});
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] <= 1) lent->strides[axis] = 1;  // Ours may be anything.
  }
  if (std::ranges::any_of(lent->strides, [](std::int64_t stride) { return stride < 0; })) {
    lent->tensor = row_major_copy(x);
    lent->strides = own_memory(lent->tensor).strides;
  }
  DLTensor& description = lent->managed.dl_tensor;
  description.data = const_cast<std::byte*>(own_memory(lent->tensor).first);
  description.device = {kDLCPU, 0};
  description.ndim = x.rank();
  description.dtype = {code_of(x.dtype()), static_cast<std::uint8_t>(8 * size_of(x.dtype())), 1};
  description.shape = lent->shape.begin();
  description.strides = lent->strides.begin();
  lent->managed.manager_ctx = lent.get();
  lent->managed.deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &lent.release()->managed;
}

Tensor from_dlpack(DLManagedTensor* managed, Caller caller) {
  CallScope scope("from_dlpack", caller);
  if (managed == nullptr) fail(ErrorKind::value, "the pointer is null.");
  std::unique_ptr<void, void (*)(void*)> owner(managed, give_back);
  const DLTensor& description = managed->dl_tensor;
  if (const DLDeviceType place = description.device.device_type; place != kDLCPU && place != kDLCUDAHost) {
    fail(ErrorKind::device, "only host memory is shared, and this has DLPack's device type {}.",
         static_cast<int>(place));
  }
  const DType dtype = dtype_for(description.dtype);
  if (description.ndim < 0 || description.ndim > max_rank)
    fail(ErrorKind::shape, "the tensor has {} axes, and the limit is {}.", description.ndim, max_rank);
  if (description.ndim > 0 && description.shape == nullptr) fail(ErrorKind::value, "the shape is null.");

  const Shape shape(std::span(description.shape, description.ndim));
  std::optional<Dims> strides;
  if (description.strides != nullptr) strides.emplace(std::span(description.strides, description.ndim));
  const auto* data = static_cast<const std::byte*>(description.data);
  if (data != nullptr) data += description.byte_offset;
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(real_type(dtype)) != 0)
    fail(ErrorKind::value, "the memory is not aligned for {}.\n  Copy the tensor where it comes from.",
         dtype);
  return detail::view_owned(data, dtype, shape, strides, owner.release(), give_back);
}

}  // namespace wengert
