#pragma once

// Jacobians and Hessians that are mostly zero.
//
// The tape of one call gives the pattern. Columns that share no row get one colour, and a forward sweep for
// each colour finds all their entries. Rows that would need many colours are coloured and swept in reverse
// instead.

#include "wengert/scalar/derivatives.h"

namespace wengert::scalar {

/// Compressed rows: row i has `values[k]` in column `columns[k]`, for k from `row_starts[i]` up to the next
/// row's start, with columns ascending. `to_eigen` in scalar/eigen.h views it as an Eigen matrix.
template <class T>
struct SparseMatrix {
  std::size_t rows = 0, cols = 0;
  std::vector<int> row_starts, columns;
  std::vector<T> values;

  /// Any element, stored or not.
  T operator()(std::size_t row, std::size_t col) const {
    if (row >= rows || col >= cols)
      detail::fail_with(ErrorKind::index, "SparseMatrix: there is no such element.");
    for (int k = row_starts[row]; k < row_starts[row + 1]; ++k) {
      if (static_cast<std::size_t>(columns[k]) == col) return values[k];
    }
    return T(0);
  }
};

namespace detail {

/// Which nodes a tape's nodes and outputs read. Nodes 1 to `variables` are the variables.
struct TapeShape {
  std::size_t variables = 0;
  std::vector<std::array<std::uint32_t, 2>> operands;
  std::vector<std::uint32_t> outputs;
};

/// Lists of indices, one after the other.
struct Pattern {
  std::vector<int> starts{0}, indices;

  int size() const { return static_cast<int>(starts.size()) - 1; }
  std::span<const int> operator[](int list) const {
    return {indices.data() + starts[list], indices.data() + starts[list + 1]};
  }
};

/// For each output, the variables that it depends on.
Pattern detect_pattern(const TapeShape& shape);

/// -1 stands for no colour. A row that has one is swept in reverse.
struct Colours {
  std::vector<int> of_rows, of_columns;
  int reverse = 0, forward = 0;
};

Colours colour(const Pattern& rows, int cols);

}  // namespace detail

/// Keeps the pattern and the colours from one call for the next. They are found again whenever the function
/// takes another path, so they are never stale. One thread at a time may use it.
class Sparsity {
 public:
  /// How many directions the last call swept, forward and in reverse together.
  int colours() const { return colours_.forward + colours_.reverse; }

  template <class T>
  SparseMatrix<T> jacobian(const Tape<T>& tape, const std::vector<Var<T>>& outputs, std::size_t cols) {
    for (const Var<T>& output : outputs) Tape<T>::check(output.link);
    if (tape.has_outside_operations() || !tape.has_just_variables(cols)) {
      detail::fail_with(
          ErrorKind::trace,
          "a sparse derivative cannot see the pattern of a checkpointed loop or another outside "
          "operation. Use jacobian or hessian.");
    }
    if (!fits(tape.nodes(), outputs, cols)) analyse(tape.nodes(), outputs, cols);
    SparseMatrix<T> result{outputs.size(), cols, pattern_.starts, pattern_.indices,
                           std::vector<T>(pattern_.indices.size())};
    detail::Sweep<T> sweep(tape.nodes(), cells_);
    for (int first = 0; first < colours_.forward; first += sweep.width)
      sweep_forward(sweep, first, outputs, result);
    for (int first = 0; first < colours_.reverse; first += sweep.width)
      sweep_back(sweep, first, outputs, result);
    return result;
  }

 private:
  bool fits(const auto& nodes, const auto& outputs, std::size_t cols) const {
    if (cols != shape_.variables || nodes.size() != shape_.operands.size() ||
        outputs.size() != shape_.outputs.size())
      return false;
    std::uint32_t difference = 0;
    for (std::size_t i = 0; i < nodes.size(); ++i)
      difference |=
          (nodes[i].operands[0] ^ shape_.operands[i][0]) | (nodes[i].operands[1] ^ shape_.operands[i][1]);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      difference |= outputs[i].link.index() ^ shape_.outputs[i];
    return difference == 0;
  }

  void analyse(const auto& nodes, const auto& outputs, std::size_t cols) {
    detail::TapeShape shape{cols, {}, detail::each(outputs, [](const auto& y) { return y.link.index(); })};
    shape.operands.reserve(nodes.size());
    for (const auto& node : nodes) shape.operands.push_back({node.operands[0], node.operands[1]});
    detail::Pattern pattern = detail::detect_pattern(shape);
    detail::Cells cells(nodes, cols, outputs);
    colours_ = detail::colour(pattern, static_cast<int>(cols));
    cells_ = std::move(cells);
    pattern_ = std::move(pattern);
    shape_ = std::move(shape);
  }

  /// The lane of a colour in the sweep that starts at `first`, or -1.
  template <class T>
  static int lane_of(int colour, int first) {
    return colour >= first && colour < first + detail::Sweep<T>::width ? colour - first : -1;
  }

  template <class T>
  void sweep_forward(detail::Sweep<T>& sweep, int first, const std::vector<Var<T>>& outputs,
                     SparseMatrix<T>& result) const {
    sweep.begin_forward();
    for (std::size_t col = 0; col < result.cols; ++col) {
      if (const int lane = lane_of<T>(colours_.of_columns[col], first); lane >= 0)
        sweep.variable(col)[lane] = T(1);
    }
    sweep.forward();
    for (std::size_t row = 0; row < result.rows; ++row) {
      if (colours_.of_rows[row] >= 0) continue;
      for (int k = result.row_starts[row]; k < result.row_starts[row + 1]; ++k) {
        const int lane = lane_of<T>(colours_.of_columns[result.columns[k]], first);
        if (lane >= 0) result.values[k] = sweep.tangent(outputs[row], lane);
      }
    }
  }

  template <class T>
  void sweep_back(detail::Sweep<T>& sweep, int first, const std::vector<Var<T>>& outputs,
                  SparseMatrix<T>& result) const {
    sweep.begin_reverse();
    for (std::size_t row = 0; row < result.rows; ++row) {
      if (const int lane = lane_of<T>(colours_.of_rows[row], first); lane >= 0)
        sweep.seed(outputs[row], lane);
    }
    sweep.reverse();
    for (std::size_t row = 0; row < result.rows; ++row) {
      const int lane = lane_of<T>(colours_.of_rows[row], first);
      for (int k = result.row_starts[row]; lane >= 0 && k < result.row_starts[row + 1]; ++k)
        result.values[k] = sweep.variable(result.columns[k])[lane];
    }
  }

  detail::TapeShape shape_;
  detail::Pattern pattern_;
  detail::Colours colours_;
  detail::Cells cells_;
};

/// `f(x)` and its Jacobian, for real numbers. An entry is stored wherever an output depends on an input, even
/// if its value at `x` is zero.
template <class F, Vector X>
auto value_and_sparse_jacobian(F&& f, const X& x, Sparsity& sparsity) {
  using T = detail::ElementOf<X>;
  static_assert(!Complex<T>, "A sparse derivative takes real numbers: pass the parts of complex ones");
  Tape<T> tape;
  const std::vector<Var<T>> outputs = [&] {
    auto inputs = detail::variables_of(tape, x);  // Freed before the result is allocated.
    return detail::elements_of(f(inputs));
  }();
  return std::pair{
      detail::Family<X>::any_length(detail::each(outputs, [](const Var<T>& y) { return y.primal; })),
      sparsity.jacobian(tape, outputs, std::size(x))};
}

/// The Jacobian alone.
template <class F, Vector X>
auto sparse_jacobian(F&& f, const X& x, Sparsity& sparsity) {
  return value_and_sparse_jacobian(f, x, sparsity).second;
}

/// The sparse Jacobian of the gradient. Both triangles are stored.
template <class F, Vector X>
auto sparse_hessian(F&& f, const X& x, Sparsity& sparsity) {
  return sparse_jacobian([&](const auto& inputs) { return gradient(f, inputs); }, x, sparsity);
}

#define WG_WITHOUT_SPARSITY(name) \
  template <class F, Vector X>    \
  auto name(F&& f, const X& x) {  \
    Sparsity sparsity;            \
    return name(f, x, sparsity);  \
  }
WG_WITHOUT_SPARSITY(value_and_sparse_jacobian)
WG_WITHOUT_SPARSITY(sparse_jacobian)
WG_WITHOUT_SPARSITY(sparse_hessian)
#undef WG_WITHOUT_SPARSITY

}  // namespace wengert::scalar
