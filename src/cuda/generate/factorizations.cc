// A factorization copies its operands to scratch, in double precision and by columns, has cuSOLVER work
// there, checks the outcome on the device, and copies the results back.

#include "cuda/generate/kernels.h"
#include "cuda/generate/writer.h"
#include "cuda/vendor/cusolver.h"

namespace wengert::gpu {
namespace {

/// Row-major matrices as [count, rows, columns].
View batch_of(View view) {
  const Shape shape = view.layout.shape;
  const std::int64_t rows = shape[shape.size() - 2], columns = shape.back();
  view.layout = row_major_layout(view.layout.dtype, {view.layout.count() / (rows * columns), rows, columns});
  return view;
}

View transposed(View view) {
  view.layout = wengert::transposed(view.layout, {0, 2, 1});
  return view;
}

/// The launches of one step. In its kernels, `at0` is the matrix, `at1` the row and `at2` the column.
class Factorization {
 public:
  Factorization(const Operands& operands, const Target& target, Sequence& sequence)
      : operands_(operands), target_(target), sequence_(sequence) {}

  View input(int index) const { return batch_of(operands_.inputs[index]); }
  View output(int index) const { return batch_of(operands_.outputs[index]); }
  std::int64_t size() const { return input(0).layout.shape[1]; }
  DType wide_type() const { return promote(input(0).layout.dtype, f64); }
  void add(Launch launch) { sequence_.launches.push_back(std::move(launch)); }

  View scratch(DType dtype, std::int64_t rows = 1, std::int64_t columns = 1) {
    return sequence_.add_scratch(dense_layout(dtype, {input(0).layout.shape[0], rows, columns}, {0, 2, 1}));
  }

  /// A kernel with a thread for each element of `shape`.
  KernelWriter kernel(std::string_view name, const Shape& shape) const {
    KernelWriter writer(target_, name, header);
    writer.one_thread_per(element_count(shape));
    writer.coordinates("element", shape, {0, 1, 2});
    return writer;
  }

  /// From here on, a matrix with an element that passes `test` is replaced by the identity, and all its
  /// results by NaN. An iteration need not end on such a matrix.
  void set_aside(std::string_view test) {
    const View marks = scratch(i64), a = input(0);
    generate_zeros(marks, target_, sequence_);
    KernelWriter writer = kernel("set_aside", a.layout.shape);
    writer.line("const auto x = with_precision<{}>({}[element]);", wide_type(), writer.input(a));
    writer.line("if ({}(x)) {}[at0] = 1;", test, writer.output(marks));
    add(writer.finish());
    marks_ = marks;
  }

  /// `value` is an expression in the element `x`, here and below.
  View load(const View& source, std::string_view value = "x") {
    const View wide = scratch(wide_type(), source.layout.shape[1], source.layout.shape[2]);
    copy(source, wide, value, "Wide{f64(at1 == at2)}");
    return wide;
  }

  void store(const View& source, const View& target, std::string_view value = "x") {
    copy(source, target, value, "not_a_number<Wide>()");
  }

  struct Lu {
    View factors, exchanges;
  };

  Lu lu() {
    Lu lu{load(input(0)), scratch(i64, size())};
    add(cusolver::lu(lu.factors, lu.exchanges, scratch(i32)));
    return lu;
  }

  /// Defines `size`, and `a` as the thread's matrix of `matrices`.
  void write_square(KernelWriter& writer, const View& matrices) const {
    writer.line("const Index size = {};", writer.size(size()));
    writer.line("const auto a = square_at({}, at0, size);", writer.input(matrices));
  }

  /// A kernel that also has its matrix's factors as `a`, and its `exchanges`.
  KernelWriter kernel(std::string_view name, const Shape& shape, const Lu& lu) const {
    KernelWriter writer = kernel(name, shape);
    write_square(writer, lu.factors);
    writer.line("const i64* exchanges = {} + at0 * size;", writer.input(lu.exchanges));
    return writer;
  }

  /// Solves for each column of `x`, in place. `triangle` is an expression in the matrix `a`.
  void substitute(const View& matrices, std::string_view triangle, bool is_lower, bool unit_diagonal,
                  const View& x) {
    KernelWriter writer(target_, "substitute", header);
    writer.set_grid(x.layout.count() / size(), size() <= warp_threads ? warp_threads : block_threads);
    writer.line("const Index column = blockIdx.x, at0 = column / {};", writer.size(x.layout.shape[2]));
    write_square(writer, matrices);
    writer.line("substitute({}, {}, {}, {} + column * size);", triangle, is_lower, unit_diagonal,
                writer.output(x));
    add(writer.finish());
  }

  /// Fails a matrix `a` if `is_bad` holds at any place `at1` of its diagonal.
  void check_diagonal(const View& matrices, std::string_view is_bad, const CheckReport& report) {
    KernelWriter writer = kernel("check_diagonal", matrices.layout.shape.with(2, 1));
    write_square(writer, matrices);
    writer.line("if ({}) {}.raise(at0);", is_bad, write_fault(writer, report));
    add(writer.finish());
  }

  void check_status(const View& status, const CheckReport& report) {
    KernelWriter writer = kernel("check_status", status.layout.shape);
    writer.line("const i32 status = {}[at0];", writer.input(status));
    writer.line("if (status != 0) {}.raise(at0);", write_fault(writer, report));
    add(writer.finish());
  }

 private:
  static constexpr std::string_view header = "factorizations.cuh";

  void copy(const View& source, const View& target, std::string_view value, std::string_view if_set_aside) {
    KernelWriter writer = kernel("copy_matrices", source.layout.shape);
    writer.line("using Wide = {};", promote(source.layout.dtype, f64));
    writer.line("const Wide x = with_precision<Wide>({}[0]);", writer.load(source, 1));
    writer.line("Wide y = {};", value);
    if (marks_) writer.line("if ({}[at0] != 0) y = {};", writer.input(*marks_), if_set_aside);
    writer.store(target, fmt::format("repeat<1>(with_precision<{}>(y))", target.layout.dtype), 1);
    add(writer.finish());
  }

  const Operands& operands_;
  const Target& target_;
  Sequence& sequence_;
  std::optional<View> marks_;
};

}  // namespace

void generate(const prim::Solve& solve, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence) {
  Factorization work(operands, target, sequence);
  const bool is_whole = solve.part == prim::Solve::Part::whole;
  // A search for a pivot may pass over a NaN, and find the matrix singular.
  if (is_whole) work.set_aside("is_nan");
  const View x = work.load(work.input(1));
  if (is_whole) {
    const Factorization::Lu lu = work.lu();
    work.add(cusolver::solve(lu.factors, lu.exchanges, x, work.scratch(i32)));
    work.check_diagonal(lu.factors, "is_lost_in_rounding(a, at1)", report);
  } else {
    const View triangle = work.load(work.input(0));
    if (!solve.unit_diagonal) work.check_diagonal(triangle, "rough_size(a(at1, at1)) == 0", report);
    work.substitute(triangle, "a", solve.part == prim::Solve::Part::lower, solve.unit_diagonal, x);
  }
  work.store(x, work.output(0));
}

void generate(const prim::Cholesky& /*cholesky*/, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence) {
  Factorization work(operands, target, sequence);
  work.set_aside("is_nan");
  const View a = work.load(work.input(0)), status = work.scratch(i32);
  work.add(cusolver::cholesky(a, status));
  work.check_status(status, report);
  work.store(a, work.output(0), "at1 < at2 ? Wide{} : x");
}

void generate(const prim::Determinant& determinant, const Operands& operands, const Target& target,
              Sequence& sequence) {
  Factorization work(operands, target, sequence);
  work.set_aside("is_nan");
  const View values = work.scratch(work.wide_type());
  KernelWriter writer = work.kernel("determinant", values.layout.shape, work.lu());
  writer.line("{}[at0] = {}(a, exchanges);", writer.output(values),
              determinant.logarithm ? "log_determinant" : "determinant");
  work.add(writer.finish());
  work.store(values, work.output(0));
}

// With P a = L U, they are P^T inverse(L^T) cofactors(U) det(P).
void generate(const prim::Cofactors& /*cofactors*/, const Operands& operands, const Target& target,
              Sequence& sequence) {
  Factorization work(operands, target, sequence);
  const Factorization::Lu lu = work.lu();
  const View x = work.scratch(work.wide_type(), work.size(), work.size()), result = work.output(0);

  KernelWriter upper = work.kernel("cofactors", x.layout.shape.with(2, 1), lu);
  upper.line("cofactors_of_upper(a, exchanges, at1, {} + at0 * size * size);", upper.output(x));
  work.add(upper.finish());
  work.substitute(lu.factors, "a.transposed()", /*is_lower=*/false, /*unit_diagonal=*/true, x);

  KernelWriter rows = work.kernel("restore_rows", x.layout.shape, lu);
  rows.line("const auto x = square_at({}, at0, size);", rows.input(x));
  rows.line("{}[element] = with_precision<{}>(x(destination(exchanges, size, at1), at2));",
            rows.output(result), result.layout.dtype);
  work.add(rows.finish());
}

void generate(const prim::Eigh& /*eigh*/, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence) {
  Factorization work(operands, target, sequence);
  work.set_aside("is_not_finite");
  const View a = work.load(work.input(0)), values = work.scratch(f64, 1, work.size()),
             status = work.scratch(i32);
  work.add(cusolver::eigh(a, values, status));
  work.check_status(status, report);
  work.store(values, work.output(0));
  work.store(a, work.output(1));
}

// A wide matrix is factorized as its adjoint, for which u and v change places.
void generate(const prim::Svd& /*svd*/, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence) {
  Factorization work(operands, target, sequence);
  work.set_aside("is_not_finite");
  const bool is_wide = work.size() < work.input(0).layout.shape[2];
  const View a = is_wide ? work.load(transposed(work.input(0)), "conjugate(x)") : work.load(work.input(0));
  const std::int64_t rows = a.layout.shape[1], columns = a.layout.shape[2];
  const View values = work.scratch(f64, 1, columns), status = work.scratch(i32);
  const View u = work.scratch(work.wide_type(), rows, columns),
             v_adjoint = work.scratch(work.wide_type(), columns, columns);
  work.add(cusolver::svd(a, values, u, v_adjoint, status));
  work.check_status(status, report);
  work.store(u, work.output(is_wide ? 2 : 0));
  work.store(values, work.output(1));
  work.store(transposed(v_adjoint), work.output(is_wide ? 0 : 2), "conjugate(x)");
}

}  // namespace wengert::gpu
