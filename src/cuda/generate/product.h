#pragma once

#include <optional>
#include <string>

#include "cuda/launch.h"

namespace wengert::gpu {

/// A Matmul or a face of a Conv, as a batch of matrix products whose operands are expressions.
struct Product {
  /// The left operand's lines are the result's rows, and the right one's are its columns.
  struct Factor {
    View view;
    std::int64_t lines = 0;
    Dims batch_strides;
    /// A `Source`, of device/factors.cuh, from the pointer `start`, a `line` and a step of depth `k`.
    std::string element;
    bool dense_in_depth = true;
    /// Whether runs of four along the dense direction are aligned packs.
    bool packed = false;
  };

  Factor left, right;
  std::int64_t depth = 0;
  Shape batch;
  /// What the elements call `window`.
  std::optional<Window> window;

  View result;  ///< Dense. Neighbouring columns are neighbours in memory.
  Dims result_batch_strides;
  std::int64_t result_row_stride = 0;
};

Product as_product(const prim::Matmul& matmul, const Operands& operands);
Product as_product(const prim::Conv& conv, const Operands& operands);

/// A kernel of any type that shares no work between elements. It is slow, and simple enough to be trusted.
Launch plain_product(const Product& product, const Target& target);

/// A loop that runs directly after a product and reads its result.
struct Follower {
  LoopStep step;
  bool result_read_later = true;
};

/// Several ways to run `product` and then `follower`, of which timing should pick one. There are none unless
/// the type is f32 and the GPU has asynchronous copies.
std::vector<Sequence> generate_candidates(const Product& product, const std::optional<Follower>& follower,
                                          const Target& target);

}  // namespace wengert::gpu
