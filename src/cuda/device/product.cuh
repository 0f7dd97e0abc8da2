// A block's tile of an f32 matrix product whose operands are functions, so that a convolution is one too.

#include "factors.cuh"

/// How one operand's part of a tile, `extent` lines of `depth` elements, goes through shared memory.
///
/// It keeps the direction that is dense in global memory, along the depth or across it, and so is copied
/// `width` elements at a time without passing through registers. A thread multiplies `share` of the lines.
template <int extent_, int share_, int depth, bool dense_in_depth, int width>
struct Side {
  static constexpr int extent = extent_, share = share_, threads = extent / share;
  // The padding puts eight neighbouring lines in different banks.
  static constexpr int pitch = dense_in_depth ? depth + 4 : extent;
  static constexpr int size = (dense_in_depth ? extent : depth) * pitch;

  /// Neighbouring threads take neighbouring lines, or runs of four where those lie together.
  static WG_DEVICE int line(int thread, int index) {
    return dense_in_depth ? index * threads + thread : (index / 4 * threads + thread) * 4 + index % 4;
  }

  /// Starts copying the part that begins at (`first_line`, `first_k`).
  template <int block_threads, class Operand>
  static WG_DEVICE void fetch(const Operand& operand, Index first_line, Index first_k, f32* part) {
    constexpr unsigned run = (dense_in_depth ? depth : extent) / width, copies = extent * depth / width;
    WG_EACH(round, int(copies + block_threads - 1) / block_threads) {
      const unsigned copy = round * block_threads + threadIdx.x % block_threads;
      if (copy >= copies) break;
      const int outer = copy / run, inner = copy % run * width;
      const Source<f32> source = dense_in_depth ? operand(first_line + outer, first_k + inner)
                                                : operand(first_line + inner, first_k + outer);
      asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(
                       unsigned(__cvta_generic_to_shared(part + outer * pitch + inner))),
                   "l"(source.address), "n"(4 * width), "r"(source.present ? 4 * width : 0)
                   : "memory");
    }
  }

  /// Reads four steps of depth, from `k`, for each of the thread's lines.
  static WG_DEVICE void read(const f32* part, int thread, int k, f32 (&values)[share][4]) {
    WG_EACH(index, share) {
      const int run = index / 4 * 4, step = index % 4;
      const auto four = load<4>(dense_in_depth ? part + line(thread, index) * pitch + k
                                               : part + (k + step) * pitch + line(thread, run));
      WG_EACH(lane, 4)(dense_in_depth ? values[index][lane] : values[run + lane][step]) = four[lane];
    }
  }
};

/// Multiplies the tile at (`first_row`, `first_column`) over `rounds` times `depth` steps from `first_k`, and
/// calls `emit(row, column, Pack<f32, width>)` with all of it, within the product's bounds or not.
///
/// The threads form `slices` groups that each take a part of every round's depth, which lets a small tile
/// keep a whole block busy. Copies run `stages - 1` rounds ahead.
template <class Rows, class Columns, int depth, int slices, int stages, int width, class A, class B,
          class Emit>
WG_DEVICE void multiply_tile(A a, B b, Index first_row, Index first_column, Index first_k, int rounds,
                             Emit emit) {
  constexpr int threads = Rows::threads * Columns::threads * slices;
  constexpr int stage_size = Rows::size + Columns::size;
  constexpr int pitch = Columns::extent + 4, tiles_size = slices * Rows::extent * pitch;
  __shared__ alignas(16) f32 memory[stages * stage_size > tiles_size ? stages * stage_size : tiles_size];

  const auto fetch = [&](int round) {
    if (round < rounds) {
      f32* stage = memory + round % unsigned(stages) * stage_size;
      Rows::template fetch<threads>(a, first_row, first_k + Index(round) * depth, stage);
      Columns::template fetch<threads>(b, first_column, first_k + Index(round) * depth, stage + Rows::size);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };

  Index slice = threadIdx.x;
  const int column_thread = split(slice, Columns::threads), row_thread = split(slice, Rows::threads);
  f32 sums[Rows::share][Columns::share] = {};

#pragma unroll 1
  for (int round = 1 - stages; round < rounds; ++round) {
    // Past the barrier this round's copies are all in, and the last round's stage is free for the next fetch.
    asm volatile("cp.async.wait_group %0;" ::"n"(stages - 2) : "memory");
    __syncthreads();
    fetch(round + stages - 1);
    if (round < 0) continue;

    const f32* stage = memory + round % unsigned(stages) * stage_size;
    WG_EACH(quad, depth / slices / 4) {
      f32 left[Rows::share][4], right[Columns::share][4];
      Rows::read(stage, row_thread, (quad * slices + slice) * 4, left);
      Columns::read(stage + Rows::size, column_thread, (quad * slices + slice) * 4, right);
      WG_EACH(step, 4) WG_EACH(row, Rows::share) WG_EACH(column, Columns::share) {
        sums[row][column] = fmaf(left[row][step], right[column][step], sums[row][column]);
      }
    }
  }

  // Going through shared memory adds up the slices, and lets neighbouring threads write neighbouring
  // elements.
  __syncthreads();
  WG_EACH(row, Rows::share) WG_EACH(column, Columns::share) {
    const int line = slice * Rows::extent + Rows::line(row_thread, row);
    memory[line * pitch + Columns::line(column_thread, column)] = sums[row][column];
  }
  __syncthreads();
#pragma unroll 1
  for (Index element = threadIdx.x * width; element < Rows::extent * Columns::extent;
       element += threads * width) {
    Index row = element;
    const Index column = split(row, Columns::extent);
    auto totals = load<width>(memory + row * pitch + column);
    WG_EACH(other, slices - 1) {
      accumulate<Sum>(totals, load<width>(memory + ((other + 1) * Rows::extent + row) * pitch + column));
    }
    emit(first_row + row, first_column + column, totals);
  }
}
