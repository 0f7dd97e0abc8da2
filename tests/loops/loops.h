#pragma once

// Builds loops, and checks their kernels against an evaluation of one element at a time.

#include <optional>
#include <random>
#include <vector>

#include "support/kernels.h"

namespace wengert::testing {

inline constexpr int thread_counts[] = {1, 2, 3, 8};

/// The element `offset` elements from the array's origin. Every value in these tests fits a double.
double read(const Array& array, std::int64_t offset);
void write(const Array& array, std::int64_t offset, double value);

/// An array of any strides, in memory that is poisoned and spans exactly its elements.
Array strided_array(const Layout& layout);

/// A loop with its operands.
struct LoopCase {
  explicit LoopCase(const Shape& shape) : shape(shape) {}

  /// Adds an input of small whole numbers, whose sums are exact in any order, and returns its value.
  int load(DType dtype, const Dims& strides, std::optional<DType> as = {});
  int load(DType dtype) { return load(dtype, row_major_layout(dtype, shape).strides); }
  /// Adds a table of `rows` whose other strides are `strides`, and indices into it.
  int lookup(DType dtype, std::int64_t rows, const Dims& strides, const Dims& index_strides);
  int constant(DType type, int value);
  int index();
  int convert(int value, DType type);
  int narrow(int value, DType storage);
  int compute(Opcode opcode, int a, int b = 0, int c = 0);

  void store(int value, DType dtype, const Dims& strides);
  void store(int value, DType dtype) { store(value, dtype, row_major_layout(dtype, shape).strides); }
  /// Stores `value` in the memory of `input`.
  void overwrite(int value, int input);
  /// Reduces along the axes whose bits are set.
  void reduce(int value, Reduction reduction, std::uint32_t axes, DType dtype);

  /// Runs the kernel, and expects every byte of the outputs' memory to be as the plain evaluation leaves it,
  /// apart from the signs of zeros and the bits of NaNs.
  void check(int threads) const;
  void check() const {
    for (const int threads : thread_counts) check(threads);
  }

  Shape shape;
  Loop loop;
  std::vector<Array> inputs, outputs;
  std::mt19937 generator{1};

 private:
  int append(const Instruction& instruction);
  std::vector<Array> evaluate() const;

  mutable std::vector<Array> expected_;
};

}  // namespace wengert::testing
