#pragma once

#include <optional>

#include "cuda/launch.h"

namespace wengert::gpu {

/// Pointwise work that a product's kernel does on each element as it is finished.
struct Epilogue {
  LoopStep step;  ///< Its row-major positions are those of the product's result in memory.
  int given = 0;  ///< The input that is the product's result.
};

/// A loop in two parts: one inside a product's kernel, and its reductions, which come after.
struct Fusion {
  Epilogue epilogue;
  std::optional<LoopStep> reductions;
};

/// Splits `next`, which runs directly after `product`, if that leaves every value as it was. The product's
/// own result is stored only if `read_later`, or if the reductions need it.
std::optional<Fusion> fuse(const Operands& product, const LoopStep& next, bool read_later);

/// A Matmul and the loop after it, as one call into cuBLASLt.
struct LibraryEpilogue {
  Operands operands;  ///< A third input is a vector to add to each row.
  bool rectifies = false;
};

/// If all that `next` does to a Matmul's result, which nothing else may read, is to add a bias, or to take
/// the ReLU, or both. cuBLASLt's GELU is an approximation, and so is not ours.
std::optional<LibraryEpilogue> library_epilogue(const Operands& matmul, const LoopStep& next);

}  // namespace wengert::gpu
