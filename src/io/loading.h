#pragma once

#include "io/tensor_file.h"

namespace wengert::io {

/// The tensors that `walk` reaches, by name.
NamedTensors tensors_of(detail::WalkTensors walk);

/// Replaces the tensors that `walk` reaches by the file's. Each takes the type, device and layout of its
/// namesake in `model`, which is let go of bit by bit, so pass it by moving.
LoadReport load_into(const TensorFile& file, NamedTensors model, detail::WalkTensors walk,
                     const LoadOptions& options);

/// `scalar` as a plain number, if its type has one.
Tensor weakened(const Tensor& scalar);

}  // namespace wengert::io
