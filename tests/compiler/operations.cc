// The operations that random programs are made of. One that does not take its operands throws, and is
// dropped.

#include <algorithm>

#include "compiler/program_writer.h"
#include "wengert/core.h"

namespace wengert::testing {
namespace {

Tensor sliced(const Tensor& x, int axis, const Index& index) {
  std::vector<Index> indices(axis, slice());
  indices.push_back(index);
  return x.at(indices);
}

Slice any_slice(ProgramWriter& writer, std::int64_t length) {
  constexpr std::int64_t steps[] = {1, 1, 1, -1, -1, 2, -2, 3};
  Slice range{.step = steps[writer.below(8)]};
  if (writer.one_in(2)) (range.step > 0 ? range.start : range.stop) = writer.below(length / 2 + 1);
  if (writer.one_in(2)) (range.step > 0 ? range.stop : range.start) = length - writer.below(length / 2 + 1);
  return range;
}

// Many of these are what the simplifier looks for.
int unary(ProgramWriter& writer, int x) {
  switch (writer.below(writer.is_exact() ? 14 : 9)) {
    case 0: return WG_LINE(-a, x);
    case 1: return WG_LINE(1 * a, x);
    case 2: return WG_LINE(a * 2 + 1, x);
    case 3: return WG_LINE(square(a), x);
    case 4: return WG_LINE(conj(a), x);
    case 5: return WG_LINE(imag(a) + abs2(a), x);
    case 6: return WG_LINE(a * 0, x);
    case 7: return WG_LINE(ones_like(a), x);
    case 8: return writer.one_in(2) ? WG_LINE(pow(real(a), 2), x) : WG_LINE(pow(real(a), 3), x);
    case 9: return WG_LINE(relu(a), x);
    case 10: return WG_LINE(abs(real(a)), x);
    case 11: return WG_LINE(floor(a / 2), x);
    case 12: return WG_LINE(stop_gradient(a), x);
    default: return WG_LINE(!a, x);
  }
}

int curve(ProgramWriter& writer, int x) {
  if (writer.is_exact()) return unary(writer, x);
  switch (writer.below(5)) {
    case 0: return WG_LINE(sin(a), x);
    case 1: return WG_LINE(exp(a / 2), x);
    case 2: return WG_LINE(tanh(real(a)), x);
    case 3: return WG_LINE(gelu(a), x);
    default: return WG_LINE(a * rsqrt(1 + abs2(a)), x);
  }
}

int binary(ProgramWriter& writer, int x) {
  int y = writer.partner(writer.spec(x).shape);
  if (writer.one_in(2)) std::swap(x, y);
  switch (writer.below(writer.is_exact() ? 8 : 4)) {
    case 0: return WG_LINE(a + b, x, y);
    case 1: return WG_LINE(a - b, x, y);
    case 2: return WG_LINE(a * b, x, y);
    case 3: return writer.is_exact() ? WG_LINE(a == b, x, y) : WG_LINE(a / (2 + abs2(b)), x, y);
    case 4: return WG_LINE(maximum(a, b), x, y);
    case 5: return WG_LINE(a < b, x, y);
    case 6: return WG_LINE(a && b, x, y);
    default: return WG_LINE(where(cast(a, bool_), b, c), x, y, writer.partner(writer.spec(y).shape));
  }
}

int conversion(ProgramWriter& writer, int x) {
  const DType dtype = writer.dtype();
  // Beyond 256 and 2048, bf16 and f16 round whole numbers.
  if (writer.is_exact() && writer.one_in(4)) return WG_LINE(cast(cast(cast(a, f32) * 257, dtype), f32), x);
  return WG_LINE(cast(a, dtype), x);
}

int rearrangement(ProgramWriter& writer, int x) {
  const Shape shape = writer.spec(x).shape;
  const int rank = shape.size(), axis = writer.below(rank), other = writer.below(rank);
  const Shape regrouped = writer.shape_of(element_count(shape), writer.below(5));
  const Slice range = any_slice(writer, rank > 0 ? shape[axis] : 0);
  const int inserted = writer.below(rank + 1);
  const Shape wider = shape.with_inserted(inserted, writer.length());
  switch (writer.below(7)) {
    case 0: return WG_LINE(reshape(a, regrouped), x);
    case 1: return WG_LINE(flatten(a, std::min(axis, other), std::max(axis, other)), x);
    case 2: return WG_LINE(transpose(a, axis, other), x);
    case 3: return WG_LINE(transpose(a), x);
    case 4: return WG_LINE(broadcast_to(unsqueeze(a, inserted), wider), x);
    case 5: return WG_LINE(sliced(a, axis, range), x);
    default: return element_count(shape) > 0 ? WG_LINE(sliced(a, axis, -1), x) : x;
  }
}

int assembly(ProgramWriter& writer, int x) {
  const Spec spec = writer.spec(x);
  if (spec.shape.empty()) return WG_LINE(stack({a, b, a}), x, writer.shaped({}, writer.dtype()));
  const int axis = writer.below(spec.shape.size());
  const std::int64_t length = spec.shape[axis], other_length = writer.one_in(2) ? length : writer.length();
  const Shape other = spec.shape.with(axis, other_length);
  const Slice range = any_slice(writer, spec.shape[0]);
  const auto overwritten = [range](Tensor target, const Tensor& value) {
    target.set({range}, value[range]);
    return target;
  };
  switch (writer.below(length == 0 ? 3 : spec.shape[0] == 0 ? 6 : 7)) {
    case 0: return WG_LINE(concat({a, b}, axis), x, writer.shaped(other, writer.dtype()));
    case 1: return WG_LINE(stack({b, a, b}, axis), x, writer.shaped(spec.shape, spec.dtype));
    case 2: return WG_LINE(overwritten(a, b), x, writer.shaped(spec.shape, spec.dtype));
    case 3: return WG_LINE(take(a, b, axis), x, writer.argument({other_length}, i64, length));
    case 4: return WG_LINE(take_along_axis(a, b, axis), x, writer.argument(other, i32, length));
    case 6: return WG_LINE(sum(take(a, b, 0), 1), x, writer.argument({other_length, 3}, i64, spec.shape[0]));
    default: return WG_LINE(a + cast(arange(a.size(-1), i64, a.device()) % 3, a.dtype()), x);
  }
}

// Writes that may happen in place, and so must not be seen through other handles.
int patch(ProgramWriter& writer, int x) {
  const Spec spec = writer.spec(x);
  if (element_count(spec.shape) <= 1) return x;
  const int axis = writer.below(spec.shape.size());
  const std::int64_t length = spec.shape[axis], width = 1 + writer.below(length),
                     row = writer.below(spec.shape[0]);
  const Shape part = spec.shape.with(axis, width);
  const auto with_rows_swapped = [row](Tensor target) {
    const Tensor first = target[0];
    target.set({0}, target[row]);
    target.set({row}, first);
    return target;
  };
  const auto backwards = [](Tensor target, const Tensor& value) {
    target.set({slice({}, {}, -1)}, value);
    return target;
  };
  const auto start = [&] { return writer.argument({}, i64, length - width + 1); };
  switch (writer.below(5)) {
    case 0: return WG_LINE(with_rows_swapped(a), x);
    case 1: return WG_LINE(dynamic_slice(a, b, width, axis), x, start());
    case 2: return WG_LINE(dynamic_update_slice(a, b, c, axis), x, writer.shaped(part, spec.dtype), start());
    case 3: return WG_LINE(backwards(a, b), x, writer.shaped(spec.shape, spec.dtype));
    default:
      return WG_LINE(scatter_add(a, b, c, axis), x, writer.argument(part, i64, length),
                     writer.shaped(part, spec.dtype));
  }
}

int run_along(ProgramWriter& writer, int x) {
  const int axis = writer.below(writer.spec(x).shape.size()), shift = writer.below(5) - 2;
  const auto mode = static_cast<PadMode>(writer.below(3));
  switch (writer.below(writer.is_exact() ? 6 : 5)) {
    case 0: return WG_LINE(cumsum(a, axis), x);
    case 1: return WG_LINE(roll(a, shift, axis), x);
    case 2: return WG_LINE(pad(a, {{1, 2}}, {.mode = mode}), x);
    case 3: return WG_LINE(tril(a, shift), x);
    case 4: return WG_LINE(diagonal(a, shift), x);
    default: return WG_LINE(sort(a, axis), x);
  }
}

int control(ProgramWriter& writer, int x) {
  const Spec spec = writer.spec(x);
  const auto twisted = [](const Tensor& a, const Tensor& b) { return transpose(a * b + a); };
  const auto chosen = [](const Tensor& a, const Tensor& b, const Tensor& flag) {
    return cond(
        flag > 0, [&] { return a * b; }, [&] { return b; });
  };
  const auto scanned = [](const Tensor& entries, const Tensor& first) {
    const auto step = [&](const Tensor& carry, const Tensor& entry) {
      return std::pair{entry - carry, carry * first};
    };
    const auto [last, results] = scan(step, first, entries);
    return last + results;
  };
  switch (writer.below(spec.shape.empty() || spec.shape[0] > 17 ? 2 : 3)) {
    case 0: return WG_LINE(checkpoint(twisted)(a, b), x, writer.shaped(spec.shape, spec.dtype));
    case 1:
      return WG_LINE(chosen(a, b, c), x, writer.shaped(spec.shape, spec.dtype), writer.argument({}, i64, 2));
    default: return WG_LINE(scanned(a, b), x, writer.shaped(spec.shape.without(0), spec.dtype));
  }
}

int reduction(ProgramWriter& writer, int x) {
  const int rank = writer.spec(x).shape.size(), axis = writer.below(rank);
  Dims axes;
  for (int each = 0; each < rank; ++each) {
    if (each == axis || writer.one_in(3)) axes.push_back(each);
  }
  const KeepDims keep = writer.one_in(2) ? keep_dims : KeepDims::no;
  switch (writer.below(3) + (writer.one_in(3) ? 0 : writer.is_exact() ? 3 : 6)) {
    case 0: return WG_LINE(a * sum(a, axes, keep_dims), x);
    case 3: return WG_LINE(amax(a, axes, keep), x);
    case 4: return WG_LINE(argmin(a, axis, keep), x);
    case 5: return WG_LINE(any(a, axes, keep), x);
    case 6: return WG_LINE(var(a, axes, keep), x);
    case 7: return WG_LINE(softmax(a, axis), x);
    case 8: return WG_LINE(logsumexp(a, axes, keep), x);
    default: return WG_LINE(sum(a, axes, keep), x);
  }
}

int product(ProgramWriter& writer, int x) {
  const Spec spec = writer.spec(x);
  const int rank = spec.shape.size();
  if (rank == 0) return x;
  if (rank >= 2 && spec.shape[rank - 2] <= 256 && writer.one_in(4))
    return WG_LINE(matmul(a, transpose(a, -1, -2)), x);
  Shape other = rank > 2 && writer.one_in(2) ? spec.shape.range(0, rank - 2) : Shape{};
  const std::int64_t length = std::min<std::int64_t>(writer.length(), 129);
  if (rank >= 2 && writer.one_in(2)) {
    other.push_back(length);
    other.push_back(spec.shape[rank - 2]);
    return WG_LINE(matmul(b, a), x, writer.shaped(other, spec.dtype));
  }
  other.push_back(spec.shape.back());
  if (!writer.one_in(5)) other.push_back(length);
  return WG_LINE(matmul(a, b), x, writer.shaped(other, spec.dtype));
}

int window(ProgramWriter& writer, int x) {
  const Spec spec = writer.spec(x);
  const Shape shape = spec.shape.size() == 4 ? spec.shape : writer.shape_of(element_count(spec.shape), 4);
  const Size2d size(1 + writer.below(3), 1 + writer.below(3)),
      stride(1 + writer.below(2), 1 + writer.below(2));
  const Size2d padding(writer.below(size.height / 2 + 1), writer.below(size.width / 2 + 1));
  const PoolOptions pool{stride, padding};
  if (writer.is_exact() && writer.one_in(6)) return WG_LINE(max_pool2d(relu(reshape(a, shape)), size), x);
  if (writer.one_in(3)) {
    return writer.is_exact() ? WG_LINE(max_pool2d(reshape(a, shape), size, pool), x)
                             : WG_LINE(avg_pool2d(reshape(a, shape), size, pool), x);
  }
  const std::int64_t groups = shape[1] % 2 == 0 && writer.one_in(3) ? 2 : 1;
  const ConvOptions conv{stride, padding, 1, groups};
  const Shape filters{groups * (1 + writer.below(4)), shape[1] / groups, size.height, size.width};
  return WG_LINE(conv2d(reshape(a, shape), b, conv), x, writer.shaped(filters, spec.dtype));
}

int loss(ProgramWriter& writer, int x) {
  const Shape shape = writer.spec(x).shape;
  if (writer.is_exact() || shape.empty() || shape.back() == 0) return reduction(writer, x);
  return WG_LINE(cross_entropy(a, b), x, writer.argument(shape.without(shape.size() - 1), i64, shape.back()));
}

int update(ProgramWriter& writer, int /*x*/) {
  const int argument = writer.any_argument();
  const Spec spec = writer.spec(argument);
  int line = writer.shaped(spec.shape, spec.dtype);
  if (writer.one_in(2)) line = writer.one_in(2) ? WG_LINE(a + b, argument, line) : patch(writer, argument);
  writer.write_back(argument, line);
  return line;
}

}  // namespace

void write_operation(ProgramWriter& writer, int x) {
  // An entry that is repeated is drawn more often.
  constexpr int (*kinds[])(ProgramWriter&, int) = {
      unary,         curve,         binary,        binary,   binary,    binary,    conversion,
      rearrangement, rearrangement, rearrangement, assembly, reduction, reduction, product,
      window,        loss,          update,        update,   patch,     run_along, control};
  kinds[writer.below(std::size(kinds))](writer, x);
}

}  // namespace wengert::testing
