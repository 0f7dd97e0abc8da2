#pragma once

#include <variant>

#include "cuda/generate/product.h"

namespace wengert::gpu {

struct ProductStep {
  std::variant<prim::Matmul, prim::Conv> op;
  Operands operands;
  std::optional<Follower> follower;
};

/// The library's own choice for `step`, or a plain kernel if it has none.
Sequence untuned(const ProductStep& step, const Target& target);

/// For each of `steps`, the fastest of the generated kernels and of those of the library's algorithms that
/// agree with a plain kernel. Choices are kept on disk, so a later process neither times anything nor rounds
/// differently.
std::vector<Sequence> tuned(std::span<const ProductStep> steps, const Target& target);

}  // namespace wengert::gpu
