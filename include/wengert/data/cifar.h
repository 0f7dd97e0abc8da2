#pragma once

#include <string>

#include "wengert/tensor/tree.h"

namespace wengert::data {

/// One part of a data set.
struct LabeledImages {
  Tensor images;  ///< u8[count, 3, 32, 32]: red, green and blue.
  Tensor labels;  ///< i64[count], from 0 to 9.
  WG_FIELDS(images, labels)
};

/// 50,000 images for training, and 10,000 for testing.
struct Cifar10 {
  LabeledImages train, test;
  WG_FIELDS(train, test)
};

/// Reads the binary version of CIFAR-10 to the CPU, from the folder that holds data_batch_1.bin to
/// data_batch_5.bin and test_batch.bin.
///
/// Throws an Error that names the file and the cause if one is missing, truncated or of another kind.
Cifar10 read_cifar10(const std::string& folder, Caller caller = {});

/// One of those files.
LabeledImages read_cifar10_batch(const std::string& path, Caller caller = {});

}  // namespace wengert::data
