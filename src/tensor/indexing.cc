#include <algorithm>

#include "base/element.h"
#include "graph/graph.h"
#include "tensor/operands.h"
#include "tensor/update.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

using Meaning = prim::CheckIndex::Meaning;

prim::Slice resolve(const Index& index, int axis, std::int64_t length) {
  const Slice& range = index.range;
  if (index.drops_axis) {
    const std::int64_t position = *range.start;
    if (position < -length || position >= length)
      prim::CheckIndex{length, Meaning::position}.reject(position);
    return {axis, position < 0 ? position + length : position, 1, 1};
  }
  if (range.step == 0) fail(ErrorKind::value, "a slice's step cannot be 0.");
  const std::int64_t step = std::clamp(range.step, -length - 1, length + 1);
  const std::int64_t low = step > 0 ? 0 : -1, high = low + length;
  const auto place = [&](std::optional<std::int64_t> end, std::int64_t otherwise) {
    return end ? std::clamp(*end < 0 ? *end + length : *end, low, high) : otherwise;
  };
  const std::int64_t start = place(range.start, step > 0 ? low : high),
                     stop = place(range.stop, step > 0 ? high : low);
  const std::int64_t count =
      ceil_div(std::max<std::int64_t>(step > 0 ? stop - start : start - stop, 0), std::abs(step));
  return {axis, count > 0 ? start : 0, count > 1 ? step : 1, count};
}

/// What a list of indices picks out of a tensor.
struct Selection {
  Selection(const Tensor& x, std::span<const Index> indices) : sliced(x.shape()), dropped(x.shape()) {
    if (std::ssize(indices) > x.rank())
      fail(ErrorKind::shape, "{} indices are too many for {}.", indices.size(), x.spec());
    for (int axis = static_cast<int>(indices.size()) - 1; axis >= 0; --axis) {
      const prim::Slice slice = resolve(indices[axis], axis, x.shape()[axis]);
      if (slice.length != x.shape()[axis] || slice.step != 1) slices.push_back(slice);
      sliced[axis] = slice.length;
      dropped = indices[axis].drops_axis ? dropped.without(axis) : dropped.with(axis, slice.length);
    }
  }

  std::vector<prim::Slice> slices;
  Shape sliced, dropped;
};

/// A slice whose start is held in a tensor.
struct Span {
  Span(const Tensor& x, const Tensor& start, std::int64_t length, int any_axis)
      : axis(checked_axis(any_axis, x)), shape(x.shape().with(axis, length)) {
    if (start.rank() != 0 || !is_integer(start.dtype()))
      fail(ErrorKind::type, "the start must be an integer scalar, not {}.", start.spec());
    if (length < 0 || length > x.size(axis))
      fail(ErrorKind::shape, "axis {} of {} has no slice of length {}.", any_axis, x.spec(), length);
    const prim::CheckIndex check{x.size(axis) - length + 1, Meaning::start};
    if (const std::optional<Number> known = known_number(start)) {
      if (known->integer < 0 || known->integer >= check.length) check.reject(known->integer);
      fixed = prim::Slice{axis, known->integer, 1, length};
    } else {
      const Tensor first = checked_indices(start.to(x.device()), check.length, check.meaning);
      positions = broadcast_to(along_axis(first + arange(length, i64, x.device()), axis, x.rank()), shape);
    }
  }

  int axis;
  Shape shape;
  std::optional<prim::Slice> fixed;  ///< If the start can be read now.
  Tensor positions;                  ///< If not: the indices of a Gather.
};

Tensor patch_for(const Tensor& x, const Tensor& value, const Shape& shape) {
  const Tensor operands[] = {x, value};
  return repeated(value, {shape, x.dtype(), common_device(operands)});
}

Caller caller_of(std::span<const Index> indices) { return indices.empty() ? Caller{} : indices[0].caller; }

void require_same_rank(const Tensor& x, const Tensor& indices) {
  if (indices.rank() != x.rank())
    fail(ErrorKind::shape, "the indices, {}, need as many axes as {}.", indices.spec(), x.spec());
}

Tensor positions_in(const Tensor& x, const Tensor& indices, int axis) {
  const Tensor operands[] = {x, indices};
  const Device device = common_device(operands);
  return checked_indices(indices.to(device), x.shape()[axis], Meaning::position);
}

}  // namespace

Tensor Tensor::at(std::span<const Index> indices) const {
  CallScope scope("index", caller_of(indices));
  const Selection selection(*this, indices);
  const Tensor part = sliced(*this, selection.slices);
  // A view that outlived this call would make the next write copy the whole. Beside a large part, that is
  // cheap.
  const bool is_in_the_way = Access::data(*this).is_being_filled && part.size() <= size() / 8;
  return reshape(is_in_the_way ? copied_out(part) : part, selection.dropped);
}

void Tensor::set(std::span<const Index> indices, const Tensor& value) & {
  CallScope scope("set", caller_of(indices));
  Selection selection(*this, indices);
  const Tensor patch = reshape(patch_for(*this, value, selection.dropped), selection.sliced);
  if (patch.device() != device()) Access::replace(*this, to(patch.device()));
  Access::replace(*this, overwrite({std::move(selection.slices)}, *this, patch));
}

Tensor dynamic_slice(const Tensor& x, const Tensor& start, std::int64_t length, int axis, Caller caller) {
  CallScope scope("dynamic_slice", caller);
  const Span span(x, start, length, axis);
  if (span.fixed) return Access::unfrozen(sliced(x, std::span(&*span.fixed, 1)));
  return apply_one(prim::Gather{span.axis}, {x, span.positions});
}

Tensor dynamic_update_slice(Tensor x, const Tensor& values, const Tensor& start, int axis, Caller caller) {
  CallScope scope("dynamic_update_slice", caller);
  if (values.rank() != x.rank())
    fail(ErrorKind::shape, "the values, {}, need as many axes as {}.", values.spec(), x.spec());
  const Span span(x, start, values.size(axis), axis);
  const Tensor patch = patch_for(x, values, span.shape);
  if (span.fixed) return overwrite({{*span.fixed}}, x, patch);
  return patch.size() == 0 ? as_result(x) : apply_one(prim::Scatter{span.axis}, {x, patch, span.positions});
}

Tensor take(const Tensor& x, const Tensor& indices, int axis, Caller caller) {
  CallScope scope("take", caller);
  axis = checked_axis(axis, x);
  const Tensor positions = along_axis(positions_in(x, indices, axis), axis, x.rank());
  const Tensor taken =
      apply_one(prim::Gather{axis}, {x, broadcast_to(positions, x.shape().with(axis, indices.size()))});
  Shape shape = x.shape().without(axis);
  for (int added = 0; added < indices.rank(); ++added)
    shape = shape.with_inserted(axis + added, indices.shape()[added]);
  return reshape(taken, shape);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis, Caller caller) {
  CallScope scope("take_along_axis", caller);
  axis = checked_axis(axis, x);
  require_same_rank(x, indices);
  const Shape shape = broadcast_shapes(x.shape().with(axis, 1), indices.shape());
  return apply_one(prim::Gather{axis}, {broadcast_to(x, shape.with(axis, x.shape()[axis])),
                                        broadcast_to(positions_in(x, indices, axis), shape)});
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, const Tensor& values, int axis, Caller caller) {
  CallScope scope("scatter_add", caller);
  axis = checked_axis(axis, x);
  require_same_rank(x, indices);
  const Tensor operands[] = {x, values};
  const Shape shape = x.shape().with(axis, broadcast_shapes(indices.shape(), values.shape())[axis]);
  const Tensor terms = repeated(values, {shape, common_type(operands), common_device(operands)});
  const Tensor positions = broadcast_to(positions_in(x, indices, axis), shape);
  const DType type = x.dtype();
  const bool fits_in_place = (type == f32 || type == f64 || type == i64) && terms.dtype() == type &&
                             terms.device() == x.device() && terms.size() > 0;
  return fits_in_place ? apply_one(prim::Scatter{axis, true}, {x, terms, positions})
                       : x + scatter_into_zeros(terms, positions, axis, x.shape()[axis]);
}

Tensor scatter_into_zeros(const Tensor& x, const Tensor& indices, int axis, std::int64_t length) {
  if (is_complex(x.dtype())) {
    return make_complex(scatter_into_zeros(real(x), indices, axis, length),
                        scatter_into_zeros(imag(x), indices, axis, length));
  }
  return cast(apply_one(prim::ScatterAdd{axis, length}, {cast(x, compute_type(x.dtype())), indices}),
              x.dtype());
}

}  // namespace wengert
