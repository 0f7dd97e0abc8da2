// What each primitive requires of its operands and attributes, as graph/primitives.h describes them.

#include "graphs/definitions.h"
#include "transform/kinds.h"

namespace wengert::graphs {
namespace {

using Operands = std::span<const Spec>;

void require(bool holds, const char* requirement) {
  if (!holds) fail(ErrorKind::shape, "the operation needs {}.", requirement);
}

void require_count(Operands in, std::size_t count) {
  require(in.size() == count, "another number of operands");
}

void require_type(const Spec& spec, std::initializer_list<DType> types) {
  require(std::ranges::count(types, spec.dtype) > 0, "an operand of another type");
}

void require_axis(const Spec& spec, int axis) {
  require(axis >= 0 && axis < spec.shape.size(), "an axis that it has");
}

void require_shape(const Spec& spec, const Shape& shape, DType dtype) {
  require(spec.shape == shape && spec.dtype == dtype, "operands whose shapes and types agree");
}

// Whether `count` positions from `start` in steps of `step` lie within `length`.
void require_within(std::int64_t start, std::int64_t step, std::int64_t count, std::int64_t length) {
  require(count >= 0 && length >= 0, "lengths that are not negative");
  if (count == 0) return;
  std::int64_t last = 0;
  const bool overflows =
      __builtin_mul_overflow(step, count - 1, &last) || __builtin_add_overflow(start, last, &last);
  require(!overflows && step != 0 && std::min(start, last) >= 0 && std::max(start, last) < length,
          "positions within its axis");
}

// `indices` pick from `x` along `axis`.
void require_indices(const Spec& x, const Spec& indices, int axis) {
  require_axis(x, axis);
  require_axis(indices, axis);
  require_shape(indices, x.shape.with(axis, indices.shape[axis]), i64);
}

void require_window(const Window& window, Operands in) {
  const auto is_from = [](Size2d setting, std::int64_t least) {  // No product of two overflows.
    return std::min(setting.height, setting.width) >= least &&
           std::max(setting.height, setting.width) <= 1 << 30;
  };
  require(is_from(window.size, 1) && is_from(window.stride, 1) && is_from(window.padding, 0) &&
              is_from(window.dilation, 1) && is_from(window.image, 1),
          "a window with settings up to 2^30");
  for (const auto side : {&Size2d::height, &Size2d::width}) {
    require(window.dilation.*side * (window.size.*side - 1) < window.image.*side + 2 * window.padding.*side,
            "a window that fits the images");
  }
  require(!in.empty() && std::ranges::all_of(in, [](const Spec& spec) { return spec.shape.size() == 4; }),
          "operands of four axes");
  require_type(in[0], {f32, f64});
}

Shape with_sides(const Spec& spec, Size2d sides) {
  return {spec.shape[0], spec.shape[1], sides.height, sides.width};
}

// The first operand is the images unless it `is_pooled`, and any second is taps.
void require_pooling(const Window& window, Operands in, bool is_pooled, std::size_t most_operands) {
  require_window(window, in);
  require(in.size() <= most_operands, "fewer operands");
  require(window.dilation == 1 && 2 * window.padding.height <= window.size.height &&
              2 * window.padding.width <= window.size.width &&
              std::in_range<int>(window.size.height * window.size.width),
          "a window that covers a pixel wherever it is");
  require_shape(in[0], with_sides(in[0], is_pooled ? window.positions() : window.image), in[0].dtype);
  if (in.size() == 2) require_shape(in[1], with_sides(in[0], window.positions()), i32);
}

void require_matrices(const Spec& a, bool is_square) {
  require_type(a, {f32, f64, c64, c128});
  require(a.shape.size() >= 2, "matrices");
  require(!is_square || a.shape.back() == a.shape[a.shape.size() - 2], "square matrices");
}

// These are reached only through public functions, or are made only from a user's code.
void check(
    const OneOf<prim::Pointwise, prim::Cast, prim::StopGradient, prim::Reshape, prim::Transpose,
                prim::Broadcast, prim::Concat, prim::Matmul, prim::Callback, prim::Collective> auto& /*op*/,
    Operands /*in*/) {}

void check(const prim::Iota& /*op*/, Operands in) { require_count(in, 0); }
void check(const OneOf<prim::Transfer, prim::Barrier> auto& /*op*/, Operands in) { require_count(in, 1); }

void check(const prim::Reduce& op, Operands in) {
  require_count(in, 1);
  require(op.axes >> in[0].shape.size() == 0, "axes that it has");
  if (!is_complex(in[0].dtype) || op.reduction == Reduction::sum) return;
  require(op.reduction == Reduction::prod, "real numbers");
  for (int axis = 0; axis < in[0].shape.size() && element_count(in[0].shape) > 0; ++axis)
    require(!op.reduces(axis) || in[0].shape[axis] == 1, "real numbers");
}

void check(const prim::Slice& op, Operands in) {
  require_count(in, 1);
  require_axis(in[0], op.axis);
  require_within(op.start, op.step, op.length, in[0].shape[op.axis]);
}

void check(const prim::Unslice& op, Operands in) {
  require_count(in, 1);
  require_axis(in[0], op.axis);
  require_within(op.start, op.step, in[0].shape[op.axis], op.length);
}

void check(const prim::Update& op, Operands in) {
  require_count(in, 2);
  Shape patch = in[0].shape;
  for (const prim::Slice& slice : op.slices) {
    check(slice, in.first(1));
    require(std::ranges::count(op.slices, slice.axis, &prim::Slice::axis) == 1, "one slice for an axis");
    patch[slice.axis] = slice.length;
  }
  require_shape(in[1], patch, in[0].dtype);
}

void check(const prim::CheckIndex& op, Operands in) {
  require_count(in, 1);
  require_type(in[0], {i64});
  require(op.length >= 0, "a length that is not negative");
}

void check(const prim::Gather& op, Operands in) {
  require_count(in, 2);
  require_indices(in[0], in[1], op.axis);
}

void check(const prim::ScatterAdd& op, Operands in) {
  require_count(in, 2);
  require_axis(in[0], op.axis);
  require_type(in[0], {f32, f64, i64});
  require_shape(in[1], in[0].shape, i64);
}

void check(const prim::Scatter& op, Operands in) {
  require_count(in, 3);
  require_indices(in[0], in[2], op.axis);
  require_shape(in[1], in[2].shape, in[0].dtype);
  if (op.adds) require_type(in[0], {f32, f64, i64});
}

void check(const prim::Conv& op, Operands in) {
  using Role = prim::Conv::Role;
  require_count(in, 2);
  require_window(op.window, in);
  require(op.groups >= 1 && op.groups <= 1 << 30, "from 1 to 2^30 groups");
  if (op.result == Role::input) check_size({in[0].shape[1], op.groups});
  const Spec missing = infer(op, in)[0];
  const Spec &input = op.result == Role::input ? missing : in[0],
             &output = op.result == Role::output ? missing : in[1];
  const Spec& weight = op.result == Role::weight ? missing : in[op.result == Role::input ? 0 : 1];
  require(input.shape[1] % op.groups == 0 && output.shape[1] % op.groups == 0,
          "groups that divide the channels");
  const Size2d size = op.window.size;
  require_shape(input, with_sides(input, op.window.image), in[0].dtype);
  require_shape(weight, {output.shape[1], input.shape[1] / op.groups, size.height, size.width}, in[0].dtype);
  require_shape(output, with_sides(output, op.window.positions()).with(0, input.shape[0]), in[0].dtype);
}

void check(const prim::MaxPool& op, Operands in) { require_pooling(op.window, in, false, 1); }
void check(const prim::WindowGather& op, Operands in) { require_pooling(op.window, in, false, 2); }
void check(const prim::WindowScatter& op, Operands in) { require_pooling(op.window, in, true, 2); }

void check(const prim::SoftmaxCrossEntropy& /*op*/, Operands in) {
  require_count(in, 2);
  require_type(in[0], {f32, f64});
  require(in[0].shape.size() == 2, "a matrix of logits");
  require_shape(in[1], {in[0].shape[0]}, i64);
}

void check(const prim::Cumulative& op, Operands in) {
  require_count(in, 1);
  require_axis(in[0], op.axis);
  require_type(in[0], {f32, f64, c64, c128, i64});
  require(op.reduction == Reduction::sum || op.reduction == Reduction::prod, "a sum or a product");
}

void check(const prim::Recurrence& op, Operands in) {
  require_count(in, 2);
  require_axis(in[0], op.axis);
  require_type(in[0], {f32, f64, c64, c128});
  require_shape(in[1], in[0].shape, in[0].dtype);
}

void check(const prim::Argsort& op, Operands in) {
  require_count(in, 1);
  require_axis(in[0], 0);
  require_type(in[0], {f32, f64, i64});
  require(op.count >= 0 && op.count <= in[0].shape.back(), "a count within its axis");
}

void check(const prim::Solve& /*op*/, Operands in) {
  require_count(in, 2);
  require_matrices(in[0], true);
  require_matrices(in[1], false);
  require_shape(in[1], in[0].shape.with(in[0].shape.size() - 1, in[1].shape.back()), in[0].dtype);
}

template <OneOf<prim::Cholesky, prim::Determinant, prim::Cofactors, prim::Eigh, prim::Svd> Primitive>
void check(const Primitive& /*op*/, Operands in) {
  require_count(in, 1);
  require_matrices(in[0], !std::is_same_v<Primitive, prim::Svd>);
  if (std::is_same_v<Primitive, prim::Determinant>)
    require(in[0].shape.back() > 0, "matrices that are not empty");
}

// Before it has its bodies. structural.cc checks what they return.
void check(const prim::Control& op, Operands in) {
  require(op.carried >= 0 && op.sliced >= 0 && std::int64_t{op.carried} + op.sliced <= std::ssize(in),
          "more operands");
  require(op.form == Form::scan ? op.length >= 1 : op.sliced == 0 && op.length == 0 && !op.reversed,
          "at least one step if it is a scan, and else no entries");
  require(op.form == Form::scan || (op.carried > 0) == (op.form == Form::while_loop),
          "a carry only if it is a loop");
  if (op.form == Form::cond || op.form == Form::while_loop)
    require(!in.empty() && in[0].shape.empty() && in[0].dtype == bool_, "a boolean scalar first");
  for (const Spec& entries : in.subspan(op.carried, op.sliced))
    require(!entries.shape.empty() && entries.shape[0] == op.length, "an entry for each step");
}

void check(const prim::Attach& op, Operands in) {
  require(op.count >= 1 && op.count <= std::ssize(in), "more operands");
}

void tidy(std::int64_t& start, std::int64_t& step, std::int64_t count) {
  if (count <= 1) step = 1;
  if (count == 0) start = 0;
}

}  // namespace

void check_operands(const Op& op, std::span<const Spec> operands) {
  std::visit([&](const auto& primitive) { check(primitive, operands); }, op);
}

Op canonical(Op op, std::span<const Spec> operands) {
  if (auto* slice = std::get_if<prim::Slice>(&op)) {
    tidy(slice->start, slice->step, slice->length);
  } else if (auto* unslice = std::get_if<prim::Unslice>(&op)) {
    tidy(unslice->start, unslice->step, operands[0].shape[unslice->axis]);
  } else if (auto* update = std::get_if<prim::Update>(&op)) {
    for (prim::Slice& each : update->slices) tidy(each.start, each.step, each.length);
    std::erase_if(update->slices, [&](const prim::Slice& each) {
      return each.step == 1 && each.length == operands[0].shape[each.axis];
    });
  } else if (auto* reduce = std::get_if<prim::Reduce>(&op)) {
    for (int axis = 0; axis < operands[0].shape.size(); ++axis) {
      if (operands[0].shape[axis] == 1) reduce->axes &= ~(1U << axis);
    }
  }
  return op;
}

}  // namespace wengert::graphs
