#include "cpu/loop/emitter.h"

#include <bit>

#include "cpu/loop/conversions.h"
#include "cpu/loop/lookup.h"
#include "cpu/loop/moves.h"

namespace wengert::kernels {
namespace {

// Fixed values occupy L1 throughout, so after this many blocks' worth, the rest are made again in each block.
constexpr int most_fixed_blocks = 8;

// It is placed first, if the loop reads it.
constexpr Address position_register = {Address::registers, 0};

}  // namespace

Emitter::Emitter(const Tiling& tiling, int form, Program& program)
    : tiling_(tiling),
      program_(program),
      routine_(program.routines[form]),
      lengths_(tiling.block_of_form(form)),
      calls_(&routine_.block),
      sequencer_(routine_.block, empty_nest()),
      registers_{{.bytes = sizeof(std::int64_t), .lasting = true, .offset = 0}} {}

Dims Emitter::dense_strides(const Shape& lengths, Axes axes) const {
  Dims strides = lengths;
  std::int64_t stride = 1;
  for (int axis = tiling_.shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = contains(axes, axis) ? stride : 0;
    if (contains(axes, axis)) stride *= lengths[axis];
  }
  return strides;
}

// Whether blocks of every form lie at `strides` as they would in a register.
bool Emitter::is_dense_block(const Dims& strides, Axes axes) const {
  std::int64_t stride = 1;
  bool inside_is_whole = true;
  for (int axis = strides.size() - 1; axis >= 0; --axis) {
    if (!contains(axes, axis)) continue;
    if (!inside_is_whole || strides[axis] != stride) return false;
    stride *= tiling_.block[axis];
    inside_is_whole = !contains(tiling_.grid_axes, axis);
  }
  return true;
}

Nest Emitter::empty_nest() const {
  Nest nest{.row = count(tiling_.row_axes), .can_run_twice = !tiling_.works_in_place};
  for (int axis = 0; axis < lengths_.size(); ++axis) {
    if (contains(tiling_.block_axes & ~tiling_.row_axes, axis)) nest.outer.push_back(lengths_[axis]);
  }
  return nest;
}

bool Emitter::generates(const Value& like) const {
  return tiling_.row_axes != 0 && calls_ == &routine_.block && like.axes == tiling_.block_axes &&
         !like.fixed && (like.type == f32 || like.type == f64);
}

// Nothing if the row is neither dense nor one element repeated.
std::optional<Nest::Stream> Emitter::stream_at(Address address, const Dims& strides, DType type) const {
  Nest::Stream stream{address, Nest::Stream::Form::single};
  for (int axis = 0; axis < strides.size(); ++axis) {
    if (contains(tiling_.row_axes, axis)) {
      if (strides[axis] != 0) stream.form = Nest::Stream::Form::row;
    } else if (contains(tiling_.block_axes, axis)) {
      stream.strides.push_back(strides[axis] * size_of(type));
    }
  }
  if (stream.form == Nest::Stream::Form::row && !is_dense_block(strides, tiling_.row_axes))
    return std::nullopt;
  return stream;
}

Nest::Stream Emitter::stream_of(const Value& value) const {
  return stream_at(value.address, dense_strides(lengths_, value.axes), value.type).value();
}

Shape Emitter::lengths_along(Axes axes) const {
  Shape lengths = lengths_;
  for (int axis = 0; axis < lengths.size(); ++axis) {
    if (!contains(axes, axis)) lengths[axis] = 1;
  }
  return lengths;
}

Value Emitter::new_value(DType type, Axes axes, bool fixed) {
  if (fixed && axes != 0) {
    fixed = fixed_elements_ < most_fixed_blocks * capacity(tiling_.block_axes);
    fixed_elements_ += capacity(axes);
  }
  registers_.push_back({.bytes = capacity(axes) * size_of(type), .lasting = fixed});
  return {{Address::registers, std::ssize(registers_) - 1}, type, axes, fixed};
}

Address Emitter::lasting_register(std::int64_t bytes) {
  registers_.push_back({.bytes = bytes, .lasting = true});
  return {Address::registers, std::ssize(registers_) - 1};
}

void Emitter::emit(const Value& result, BlockFunction function, const std::array<Address, 3>& arguments) {
  const Call call = {function, result.address, arguments, count(result.axes)};
  Calls& section = result.fixed ? routine_.before_part : *calls_;
  &section == &routine_.block ? sequencer_.add(call) : section.push_back(call);
}

void Emitter::move(const Value& to, const Dims& to_strides, Address from, const Dims& from_strides) {
  if (generates(to)) {
    const auto target = stream_at(to.address, to_strides, to.type),
               source = stream_at(from, from_strides, to.type);
    if (target && source) return sequencer_.add(to.type, {}, {&*source, 1}, Sequencer::Kind::store, *target);
  }
  const Move move(lengths_along(to.axes), to_strides, from_strides);
  emit(to, find_move(move, size_of(to.type)), {from, intern(move)});
}

Value Emitter::constant(const Instruction& instruction) {
  const Address address = instruction.type == f32   ? intern(static_cast<float>(instruction.real))
                          : instruction.type == f64 ? intern(instruction.real)
                                                    : intern(instruction.integer);
  return {address, instruction.type, 0, !tiling_.grid.empty()};
}

Value Emitter::positions() {
  program_.reads_position = true;
  const Value result = new_value(i64, tiling_.block_axes, false);
  const Move move(lengths_, dense_strides(lengths_, result.axes), dense_strides(tiling_.shape, ~Axes{0}));
  emit(result, find_positions(), {position_register, intern(move)});
  return result;
}

Value Emitter::load(int pointer, const Layout& layout) {
  const Axes varying = varying_axes(layout), axes = varying & tiling_.block_axes;
  const bool fixed = !tiling_.grid.empty() && (varying & tiling_.grid_axes) == 0;
  if (is_dense_block(layout.strides, axes)) return {{pointer}, layout.dtype, axes, fixed};
  const Value result = new_value(layout.dtype, axes, fixed);
  move(result, dense_strides(lengths_, axes), {pointer}, layout.strides);
  return result;
}

Value Emitter::looked_up(int table, const Layout& table_layout, int indices, const Layout& indices_layout,
                         std::int64_t pitch) {
  const int bytes = size_of(table_layout.dtype);
  Lookup lookup{.piece_bytes = lengths_.back() * bytes,
                .row_pitch = pitch * bytes,
                .indices_pointer = indices,
                .origin_pointer = indices + program_.moving_count};
  for (int axis = 0; axis < lengths_.size(); ++axis)
    lookup.reach += (indices_layout.shape[axis] - 1) * std::abs(indices_layout.strides[axis]);
  for (int axis = lengths_.size() - 2; axis >= 0; --axis) {
    if (lengths_[axis] > 1)
      lookup.axes[lookup.rank++] = {lengths_[axis], table_layout.strides[axis] * bytes,
                                    indices_layout.strides[axis]};
  }
  const Value result = new_value(table_layout.dtype, tiling_.block_axes, false);
  emit(result, find_lookup(bytes), {Address{table}, Address{Address::pointers}, intern(lookup)});
  return result;
}

Value Emitter::copied(const Value& value) {
  const Value result = new_value(value.type, value.axes, value.fixed);
  const Dims strides = dense_strides(lengths_, value.axes);
  move(result, strides, value.address, strides);
  return result;
}

Value Emitter::converted(const Value& value, DType type) {
  if (value.type == type) return value;
  const Value result = new_value(type, value.axes, value.fixed);
  emit(result, find_conversion(value.type, type), {value.address});
  return result;
}

Value Emitter::spread(const Value& value, Axes axes) {
  if (value.axes == axes) return value;
  // A shorter block can use the start of a whole one only if it is shorter along the outermost axis alone.
  const Axes inner_axes = axes & (axes - 1);
  const bool suits_all_forms = value.axes == 0 || (inner_axes & tiling_.grid_axes) == 0;
  const Value result = new_value(value.type, axes, value.fixed && suits_all_forms);
  move(result, dense_strides(lengths_, axes), value.address, dense_strides(lengths_, value.axes));
  return result;
}

Value Emitter::apply(BlockFunction function, const std::array<Address, 3>& arguments, const Value& like) {
  const Value result = new_value(like.type, like.axes, like.fixed);
  registers_.back().may_replace_argument = true;
  emit(result, function, arguments);
  return result;
}

Value Emitter::generate(Opcode opcode, std::span<const Value> arguments) {
  std::vector<Nest::Stream> streams;
  for (const Value& argument : arguments) streams.push_back(stream_of(argument));
  const Value result = new_value(arguments[0].type, tiling_.block_axes, false);
  sequencer_.add(result.type, opcode, streams, Sequencer::Kind::store, stream_of(result));
  return result;
}

// Does as much of a sum as takes no shuffles: that along the outer axes, and that of a row's vectors.
Value Emitter::summed_in_nest(const Value& value, Axes kept) {
  const Axes row = tiling_.row_axes, outer_kept = value.axes & kept & ~row;
  const std::int64_t lanes = tiling_.vector_bytes / size_of(value.type);
  const bool to_lanes = (row & kept) == 0 && capacity(row) > lanes;
  if (!to_lanes && (outer_kept | row) == value.axes) return value;

  const auto bytes_for = [&](const Shape& lengths) {
    const std::int64_t row_length = to_lanes ? lanes : count_along(lengths, row);
    return round_up(count_along(lengths, outer_kept) * row_length * size_of(value.type), memory_alignment);
  };
  registers_.push_back({.bytes = bytes_for(tiling_.block)});
  const Value sums = {
      {Address::registers, std::ssize(registers_) - 1}, value.type, outer_kept | (to_lanes ? 0 : row)};
  Nest::Stream target = stream_of(sums);
  target.bytes_to_clear = bytes_for(lengths_);
  if (to_lanes) {
    target.form = Nest::Stream::Form::lanes;
    for (std::int64_t& stride : target.strides) stride *= lanes;
  }
  const Nest::Stream terms = stream_of(value);
  sequencer_.add(value.type, {}, {&terms, 1}, Sequencer::Kind::add_to, target);
  return to_lanes ? fold(sums, {count(outer_kept), lanes, 1}, Reduction::sum, outer_kept) : sums;
}

Value Emitter::fold(const Value& value, const Fold& geometry, Reduction reduction, Axes result_axes) {
  const Value result = new_value(value.type, result_axes, false);
  emit(result, find_fold(geometry, reduction, value.type), {value.address, intern(geometry)});
  return result;
}

Value Emitter::folded(Value value, Reduction reduction, Axes kept) {
  if (reduction == Reduction::sum && generates(value)) value = summed_in_nest(value, kept);
  // Outer axes go first, since combining whole rows takes no shuffles.
  while ((value.axes & ~kept) != 0) {
    const int first = std::countr_zero(value.axes & ~kept);
    const Axes outer = value.axes & ((1U << first) - 1);
    Axes neighbours = 0;
    for (int axis = first; axis < lengths_.size() && !contains(value.axes & kept, axis); ++axis) {
      neighbours |= value.axes & (1U << axis);
    }
    value = fold(value, {count(outer), count(neighbours), count(value.axes & ~outer & ~neighbours)},
                 reduction, value.axes & ~neighbours);
  }
  return value;
}

void Emitter::store(Value& value, int pointer, const Layout& layout) {
  const Axes axes = varying_axes(layout) & tiling_.block_axes;
  Value stored = converted(value, layout.dtype);
  Call* const last = calls_ == &routine_.block ? sequencer_.last_call()
                     : calls_->empty()         ? nullptr
                                               : &calls_->back();
  const bool is_temporary =
      stored.address.pointer == Address::registers && !registers_[stored.address.offset].lasting;
  const bool can_move_there = is_temporary && stored.axes == axes && is_dense_block(layout.strides, axes);
  if (can_move_there && last != nullptr && last->out == stored.address) {
    last->out = {pointer};
  } else {
    move({{pointer}, layout.dtype, axes}, layout.strides, stored.address,
         dense_strides(lengths_, stored.axes));
  }
  if (can_move_there && value.type == layout.dtype) value.address = {pointer};
}

void Emitter::transfer(int from, const Layout& from_layout, int to, const Layout& to_layout) {
  move({{to}, to_layout.dtype, tiling_.block_axes}, to_layout.strides, {from}, from_layout.strides);
}

std::int64_t Emitter::finish() {
  sequencer_.close();
  const std::int64_t bytes = place_registers(registers_, program_.reads_position ? registers_[0].bytes : 0,
                                             routine_, sequencer_.nests);
  for (Call& call : routine_.block) {
    if (call.nest >= 0)
      call.function = program_.code.emplace_back(kernels::generate(sequencer_.nests[call.nest]))->function();
  }
  return bytes;
}

}  // namespace wengert::kernels
