#pragma once

// Timing sequences, and comparing their results, on random numbers.

#include "base/memory.h"
#include "cuda/launch.h"

namespace wengert::gpu {

/// Fills the dense `view` with multiples of 2^-`places` in [-1, 1), which depend on `seed`.
LoopStep random_fill(const View& view, int places, std::int64_t seed);

/// Whether the two have NaN in the same places, and elsewhere differ by no more than rounding to `precision`
/// explains.
bool agree(std::span<const float> actual, std::span<const float> expected, Precision precision);

/// Memory for sequences to run on, apart from anything real.
class TrialMemory {
 public:
  /// It holds numbers of `dtype`, f32 or f64, which rounding to `precision` does not change.
  TrialMemory(std::span<const Sequence> sequences, DType dtype, Precision precision);

  /// The time that `sequence` takes inside a graph.
  float milliseconds(Sequence sequence) const;
  /// The elements of each of the dense `results` after `sequence`. Each call starts from the same numbers,
  /// but for a NaN at the start of `spoilt`.
  std::vector<std::vector<float>> run(Sequence sequence, std::span<const View> results,
                                      const View* spoilt = nullptr) const;

 private:
  void refill() const;

  std::vector<Buffer> buffers_;
  std::vector<std::byte*> bases_;
  Sequence fill_;
};

}  // namespace wengert::gpu
