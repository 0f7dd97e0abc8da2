#pragma once

#include <string>

#include "wengert/tensor/tensor.h"

namespace wengert::data {

/// Reads a file in MNIST's IDX format, gzipped or not, to the CPU.
///
///     data::read_idx("train-images-idx3-ubyte.gz");  // u8[60000, 28, 28]
///
/// Elements keep their type, except that signed bytes and 16-bit integers become i32. Throws an Error that
/// names the file and the cause if it is missing, foreign, corrupt, or shorter or longer than its header
/// says.
Tensor read_idx(const std::string& path, Caller caller = {});

}  // namespace wengert::data
