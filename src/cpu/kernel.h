#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "base/layout.h"
#include "base/team.h"
#include "compiler/plan.h"

namespace wengert::kernels {

// Blocks are sized for the smallest caches of current server and desktop cores with 512-bit vectors.
inline constexpr std::int64_t l1_bytes = 32 << 10, l2_bytes = 1 << 20;

/// What a kernel is made for. compiler/plan.h says which layouts each one gets.
struct Request {
  std::vector<Layout> inputs, outputs;
  int threads = 1;
};

/// One part of one phase of a kernel's run.
struct Task {
  std::byte* const* operands;  ///< The inputs, then the outputs, aligned only to their element type.
  std::byte* scratch;  ///< Aligned to 64 bytes, uninitialised, shared by all parts and phases of the run.
  int phase;
  int part;
  Team* team = nullptr;  ///< For a kernel of one part, which may run plans of its own on it.

  template <class T>
  T* operand(int index) const {
    return reinterpret_cast<T*>(operands[index]);
  }
};

/// A step's work, with every choice that depends on shapes or the instruction set already made.
///
/// It runs as phases, one after another. The parts of a phase run in any order on any threads, so they must
/// not wait for each other, and the result must depend on the division alone. Running allocates nothing, and
/// touches no byte outside the operands and the scratch.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const Task& task) const = 0;

  std::vector<int> parts;  ///< For each phase; at most `Request::threads`.
  std::int64_t scratch_bytes = 0;
  int team_size = 1;  ///< What the plans inside it need.
};

/// Into how many parts to divide work that takes one thread about `nanoseconds` and comes in `pieces`.
inline int parts_for(double nanoseconds, std::int64_t pieces, int threads) {
  // A hand-over costs about 0.3 us, and moving the operands between caches several times that.
  constexpr double shortest_part = 3000;
  return static_cast<int>(
      std::clamp<double>(nanoseconds / shortest_part, 1, std::min<double>(pieces, threads)));
}

struct Range {
  std::int64_t begin, end;
};

/// The share of `count` pieces that falls to `part` of `parts`.
inline Range share(std::int64_t count, int part, int parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

std::unique_ptr<Kernel> make_kernel(const Loop& loop, const Request& request);
std::unique_ptr<Kernel> make_kernel(const Tiled& tiled, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Matmul& matmul, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Conv& conv, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::MaxPool& pool, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::WindowGather& gather, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::WindowScatter& scatter, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::CheckIndex& check, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Gather& gather, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::ScatterAdd& scatter, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::SoftmaxCrossEntropy& loss, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Scatter& scatter, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Cumulative& cumulative, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Recurrence& recurrence, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Argsort& sort, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Solve& op, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Cholesky& op, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Determinant& op, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Cofactors& op, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Eigh& op, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Svd& op, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Control& control, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Callback& callback, const Request& request);
std::unique_ptr<Kernel> make_kernel(const prim::Collective& collective, const Request& request);

}  // namespace wengert::kernels
