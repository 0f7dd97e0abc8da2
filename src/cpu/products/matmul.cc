// The matrix product: cuts its operands into blocks that fit the caches, and packs those that gain by it.

#include <utility>

#include "cpu/products/matmul_method.h"
#include "cpu/products/product_kernel.h"

namespace wengert::kernels {
namespace {

struct BatchAxis {
  Index length, a, b, c;
};

struct Batch {
  MatmulShape shape;
  std::vector<BatchAxis> axes;  ///< The innermost first.
  Index count = 1;
};

Strides strides_of(const Layout& layout) {
  const auto stride = [&](int axis) { return layout.shape[axis] == 1 ? 1 : layout.strides[axis]; };
  return {stride(layout.rank() - 2), stride(layout.rank() - 1)};
}

/// Makes `axis` more rows of one product, if B is the same along it and the strides allow.
bool absorb(MatmulShape& shape, const BatchAxis& axis) {
  const auto continues = [&](Strides matrix, Index stride) {
    return shape.m > 1 ? stride == shape.m * matrix.row : stride == 1 || (stride > 0 && matrix.column == 1);
  };
  if (axis.b != 0 || !continues(shape.a, axis.a) || !continues(shape.c, axis.c)) return false;
  if (shape.m == 1) shape.a.row = axis.a, shape.c.row = axis.c;
  shape.m *= axis.length;
  return true;
}

Batch batch_of(const Request& request) {
  const Layout &a = request.inputs[0], &b = request.inputs[1], &c = request.outputs[0];
  const int leading = c.rank() - 2;
  Batch batch = {{c.shape[leading], c.shape.back(), a.shape.back(), strides_of(a), strides_of(b),
                  strides_of(c), request.inputs.size() == 3}};
  for (int axis = leading - 1; axis >= 0; --axis) {
    const BatchAxis next = {c.shape[axis], a.strides[axis], b.strides[axis], c.strides[axis]};
    if (next.length == 1 || absorb(batch.shape, next)) continue;
    if (MatmulShape turned = batch.shape.transposed();
        absorb(turned, {next.length, next.b, next.a, next.c})) {
      batch.shape = turned.transposed();
      continue;
    }
    batch.axes.push_back(next);
    batch.count *= next.length;
  }
  return batch;
}

/// One of `pieces` ranges that cover `length`, starting at multiples of `unit`.
Range cut(Index length, Index unit, Index piece, int pieces) {
  if (pieces == 1) return {0, length};
  const Range units = share(ceil_div(length, unit), static_cast<int>(piece), pieces);
  return {units.begin * unit, std::min(units.end * unit, length)};
}

template <class T>
class MatmulKernel final : public ProductKernel<T> {
  using Base = ProductKernel<T>;
  using Base::l1, Base::l2, Base::line, Base::movers_, Base::multipliers_, Base::reserve;

 public:
  explicit MatmulKernel(const Request& request)
      : batch_(batch_of(request)),
        method_(choose_method(batch_.shape, batch_.count, multipliers_.lanes, request.threads)) {
    if (method_.transposed) {
      batch_.shape = batch_.shape.transposed();
      for (BatchAxis& axis : batch_.axes) std::swap(axis.a, axis.b);
    }
    MatmulShape piece = batch_.shape;
    piece.m = ceil_div(piece.m, method_.row_pieces);
    piece.n = largest_cut(piece.n, method_.column_pieces);
    piece.k = largest_cut(piece.k, method_.depth_pieces);
    method_.routine == Routine::tiles ? plan_tiles(piece) : plan_thin(piece);
    this->parts = {method_.parts};
    if (method_.depth_pieces > 1) this->add_up_afterwards(batch_.shape.m * batch_.shape.n, request.threads);
  }

  void run(const Task& task) const override {
    if (task.phase == 1) return this->add_up(task);
    const MatmulShape& shape = batch_.shape;
    const Piece whole = {shape.m,
                         shape.n,
                         shape.k,
                         {task.operand<const T>(method_.transposed ? 1 : 0), shape.a.row, shape.a.column},
                         {task.operand<const T>(method_.transposed ? 0 : 1), shape.b.row, shape.b.column},
                         {method_.depth_pieces > 1 ? this->partial_result(task) : task.operand<T>(2),
                          shape.c.row, shape.c.column}};
    const Index pieces = batch_.count * method_.row_pieces * method_.column_pieces * method_.depth_pieces;
    if (pieces == 1) return compute(whole, task);
    const Range mine = share(pieces, task.part, method_.parts);
    for (Index index = mine.begin; index < mine.end; ++index) compute(piece_of(whole, index), task);
  }

 private:
  struct Piece {
    Index m, n, k;
    Matrix<const T> a, b;
    Matrix<T> c;
  };

  Index largest_cut(Index length, int pieces) const {
    return std::min(length, ceil_div(ceil_div(length, multipliers_.lanes), pieces) * multipliers_.lanes);
  }

  Piece piece_of(Piece whole, Index index) const {
    const auto next_digit = [&](Index base) {
      return base == 1 ? 0 : std::exchange(index, index / base) % base;
    };
    const Range k = cut(whole.k, multipliers_.lanes, next_digit(method_.depth_pieces), method_.depth_pieces);
    const Range n =
        cut(whole.n, multipliers_.lanes, next_digit(method_.column_pieces), method_.column_pieces);
    const Range m = cut(whole.m, 1, next_digit(method_.row_pieces), method_.row_pieces);
    for (const BatchAxis& axis : batch_.axes) {
      const Index position = next_digit(axis.length);
      whole.a.data += position * axis.a;
      whole.b.data += position * axis.b;
      whole.c.data += position * axis.c;
    }
    return {m.end - m.begin,
            n.end - n.begin,
            k.end - k.begin,
            whole.a.from(m.begin, k.begin),
            whole.b.from(k.begin, n.begin),
            whole.c.from(m.begin, n.begin)};
  }

  void compute(const Piece& piece, const Task& task) const {
    method_.routine == Routine::tiles ? compute_tiles(piece, task) : compute_thin(piece, task);
  }

  void plan_thin(const MatmulShape& piece) {
    if (method_.routine == Routine::row) {
      // Long rows are read a few at a time, as streams that the hardware prefetches.
      const bool fits_in_registers = piece.n <= 4 * multipliers_.panel;
      depth_block_ = fits_in_registers ? 256 : std::max<Index>(l1 / 2 / piece.n / 4 * 4, 4);
      return;
    }
    // B is read again for every few rows, so it stays in L1. Each lane sums at most 256 terms in a row.
    depth_block_ = even_block(piece.k, std::min(l1 / piece.n, 256 * multipliers_.lanes), line);
    pack_b_ = piece.b.row != 1;
    if (pack_b_) b_ = reserve(piece.n * depth_block_, method_.parts);
  }

  void compute_thin(const Piece& piece, const Task& task) const {
    const auto multiply = method_.routine == Routine::row ? thin_.row : thin_.dots;
    for (Index k = 0; k < piece.k; k += depth_block_) {
      const Index depth = std::min(depth_block_, piece.k - k);
      Matrix<const T> b = piece.b.from(k, 0);
      if (pack_b_) {
        const Matrix<T> columns = {b_.in(task, task.part), depth};
        movers_.copy(b.transposed(), columns, piece.n, depth);
        b = columns.transposed();
      }
      multiply({piece.m, piece.n, depth, piece.a.from(0, k), b, piece.c, k > 0 || batch_.shape.adds_to_c});
    }
  }

  void plan_tiles(const MatmulShape& piece) {
    const Index panel = multipliers_.panel;
    // A deep block spreads the cost of updating C. It also bounds the terms summed in a row, and so the
    // rounding error.
    depth_block_ = even_block(piece.k, piece.m * piece.n <= l1 ? 256 : 512, line);
    // A block of B takes half of L2, and leaves the rest to A and C passing through.
    column_block_ = even_block(piece.n, l2 / 2 / depth_block_, panel);
    // Both are multiples of the tile's height. A shallow product is bound by writing C, which goes best along
    // a few rows at a time.
    const bool shallow = piece.k <= 32 && piece.m * piece.n > l2 / 2;
    row_block_ = piece.c.column != 1 ? 96 : piece.n <= panel ? piece.m : shallow ? 6 : 96;

    // Rows far apart share a few cache sets, which matters once a block of them spreads over more than L2. A
    // copy cures that, and pays when more than a block of rows reads B, or more than eight panels read A.
    const auto scattered = [&](Index stride) { return std::min<Index>(piece.k, 512) * stride >= l2; };
    pack_a_ = scattered(piece.a.column) && column_block_ > 8 * panel;
    pack_b_ = piece.b.column != 1 || (scattered(piece.b.row) && piece.m > 96);
    if (pack_a_) a_ = reserve(depth_block_ * round_up(row_block_, line), method_.parts);
    if (pack_b_) b_ = reserve(this->packed_size(depth_block_, column_block_), method_.parts);
    if (piece.c.column != 1) c_ = reserve(piece.m * round_up(column_block_, line), method_.parts);
  }

  void compute_tiles(const Piece& piece, const Task& task) const {
    const bool transpose_c = piece.c.column_stride != 1;
    for (Index n = 0; n < piece.n; n += column_block_) {
      const Index columns = std::min(column_block_, piece.n - n);
      const Matrix<T> c =
          transpose_c ? Matrix<T>{c_.in(task, task.part), round_up(columns, line)} : piece.c.from(0, n);
      for (Index k = 0; k < piece.k; k += depth_block_) {
        const Index depth = std::min(depth_block_, piece.k - k);
        Matrix<const T> b = piece.b.from(k, n);
        if (pack_b_) {
          const Matrix<T> packed = {b_.in(task, task.part), this->packed_stride(columns)};
          this->pack(b, packed.data, depth, columns, packed.row_stride);
          b = packed;
        }
        for (Index m = 0; m < piece.m; m += row_block_) {
          const Index rows = std::min(row_block_, piece.m - m);
          Matrix<const T> a = piece.a.from(m, k);
          if (pack_a_) {
            const Matrix<T> packed = {a_.in(task, task.part), round_up(rows, line)};
            movers_.copy(a.transposed(), packed, depth, rows);
            a = packed.transposed();
          }
          const Index panel = pack_b_ ? depth * b.row_stride : multipliers_.panel;
          multipliers_.multiply(matrix_product(a, b, c.from(m, 0), rows, depth, columns, panel,
                                               k > 0 || batch_.shape.adds_to_c));
          if (transpose_c && k + depth == piece.k) {
            movers_.copy(c.from(m, 0).transposed(), piece.c.from(m, n).transposed(), columns, rows);
          }
        }
      }
    }
  }

  const ThinMultipliers<T> thin_ = thin_multipliers<T>();
  Batch batch_;
  const MatmulMethod method_;
  Index row_block_ = 0, column_block_ = 0, depth_block_ = 0;

  bool pack_a_ = false, pack_b_ = false;
  typename Base::Region a_, b_, c_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const prim::Matmul& /*matmul*/, const Request& request) {
  if (request.outputs[0].dtype == f32) return std::make_unique<MatmulKernel<float>>(request);
  return std::make_unique<MatmulKernel<double>>(request);
}

}  // namespace wengert::kernels
