#include "cpu/linalg/matrix_kernel.h"

#include <limits>

#include "base/fail.h"
#include "cpu/loop/conversions.h"
#include "graph/matrix_errors.h"

namespace wengert::kernels {
namespace {

std::int64_t rows_of(const Layout& layout) { return layout.shape[layout.rank() - 2]; }
std::int64_t columns_of(const Layout& layout) { return layout.shape.back(); }

// How many real numbers a row of an operand has.
std::int64_t parts_in_a_row(const Layout& layout) {
  return columns_of(layout) * (is_complex(layout.dtype) ? 2 : 1);
}

// Calls `visit` with the real numbers of matrix `position` of an operand.
void visit_stored(std::byte* data, const Layout& layout, std::int64_t position, const auto& visit) {
  const Index stride = parts_in_a_row(layout), first = position * rows_of(layout) * stride;
  if (real_type(layout.dtype) == f32)
    return visit(Matrix<float>{reinterpret_cast<float*>(data) + first, stride});
  visit(Matrix<double>{reinterpret_cast<double*>(data) + first, stride});
}

template <class From, class To>
void convert(Matrix<From> from, Matrix<To> to, const Layout& layout) {
  const Index rows = rows_of(layout), columns = parts_in_a_row(layout);
  if (rows * columns <= most_tiny_entries) {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) to.from(i, 0).data[j] = static_cast<To>(from.from(i, 0).data[j]);
    }
    return;
  }
  const BlockFunction convert_row = find_conversion(dtype_of<std::remove_const_t<From>>, dtype_of<To>);
  for (Index i = 0; i < rows; ++i)
    convert_row(to.from(i, 0).data, from.from(i, 0).data, nullptr, nullptr, columns);
}

class BatchKernel final : public Kernel {
 public:
  BatchKernel(const Request& request, MatrixWork work) : request_(request), work_(std::move(work)) {
    const Layout& first = request.inputs[0];
    count_ = first.count() / (rows_of(first) * columns_of(first));
    // Setting one up takes about as long as a 4 x 4 factorization.
    const double each =
        50 + static_cast<double>(rows_of(first) * columns_of(first)) * static_cast<double>(rows_of(first));
    parts = {parts_for(each * static_cast<double>(count_), count_, request.threads)};
  }

  void run(const Task& task) const override {
    const Range items = share(count_, task.part, parts[0]);
    try {
      for (std::int64_t position = items.begin; position < items.end; ++position)
        work_({request_, task, position});
    } catch (const std::bad_alloc&) {
      fail(ErrorKind::memory, "there is not enough memory to factorize {}.", request_.inputs[0].shape);
    }
  }

 private:
  Request request_;
  MatrixWork work_;
  std::int64_t count_;
};

}  // namespace

template <class Scalar>
Dense<Scalar> BatchItem::read(int input) const {
  const Layout& layout = request_.inputs[input];
  Dense<Scalar> matrix(rows_of(layout), columns_of(layout));
  visit_stored(task_.operands[input], layout, position_,
               [&](auto stored) { convert(stored, parts_of(matrix.view()), layout); });
  return matrix;
}

template <class Scalar>
void BatchItem::write(int output, const Dense<Scalar>& matrix) const {
  const Layout& layout = request_.outputs[output];
  visit_stored(task_.operands[request_.inputs.size() + output], layout, position_,
               [&](auto stored) { convert(parts_of(matrix.view()), stored, layout); });
}

template Dense<double> BatchItem::read(int) const;
template Dense<Complex> BatchItem::read(int) const;
template void BatchItem::write(int, const Dense<double>&) const;
template void BatchItem::write(int, const Dense<Complex>&) const;

void BatchItem::write_nans() const {
  for (int output = 0; output < std::ssize(request_.outputs); ++output) {
    const Layout& layout = request_.outputs[output];
    Dense<double> parts(rows_of(layout), parts_in_a_row(layout));
    std::fill_n(parts[0], parts.rows * parts.stride, std::numeric_limits<double>::quiet_NaN());
    write(output, parts);
  }
}

void BatchItem::reject(std::string_view reason) const {
  reject_matrix(request_.inputs[0].shape, position_, reason);
}

std::unique_ptr<Kernel> make_batch_kernel(const Request& request, MatrixWork work) {
  return std::make_unique<BatchKernel>(request, std::move(work));
}

}  // namespace wengert::kernels
