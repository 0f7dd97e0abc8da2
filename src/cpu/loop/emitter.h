#pragma once

#include <cstring>

#include "cpu/loop/folds.h"
#include "cpu/loop/program.h"
#include "cpu/loop/registers.h"
#include "cpu/loop/sequencer.h"

namespace wengert::kernels {

/// A block of one value: dense over the axes that it varies along, and stored once for all others.
struct Value {
  Address address;
  DType type = f32;
  Axes axes = 0;
  bool fixed = false;  ///< Whether it is the same in every block, and so made once.
};

/// Writes the calls of one Routine, each with a new register for its result.
class Emitter {
 public:
  Emitter(const Tiling& tiling, int form, Program& program);

  /// Where calls go, apart from those that make fixed values.
  void write_to(Calls& calls) { calls_ = &calls; }
  void add_to_block(const Call& call) { sequencer_.add(call); }
  /// Whether generated code can make a value like this.
  bool generates(const Value& like) const;
  /// How many elements a value that varies along `axes` has.
  std::int64_t count(Axes axes) const { return count_along(lengths_, axes); }
  /// The same, in a whole block.
  std::int64_t capacity(Axes axes) const { return count_along(tiling_.block, axes); }

  Value constant(const Instruction& instruction);
  Value positions();
  /// The block of an input: in place if it is dense.
  Value load(int pointer, const Layout& layout);
  /// The block of a lookup in a table whose rows are `pitch` elements apart.
  Value looked_up(int table, const Layout& table_layout, int indices, const Layout& indices_layout,
                  std::int64_t pitch);
  Value copied(const Value& value);
  Value converted(const Value& value, DType type);
  /// `value` repeated until it varies along `axes`.
  Value spread(const Value& value, Axes axes);
  /// Calls `function` on `arguments`, for a result like `like`.
  Value apply(BlockFunction function, const std::array<Address, 3>& arguments, const Value& like);
  /// The same in generated code. Each argument varies along all of the row's axes or none.
  Value generate(Opcode opcode, std::span<const Value> arguments);
  /// Reduces `value` along all but the `kept` axes.
  Value folded(Value value, Reduction reduction, Axes kept);
  /// A register of `bytes` that keeps its contents from block to block.
  Address lasting_register(std::int64_t bytes);

  /// Writes `value` to an output. If the last call made it, that call may write there instead, and `value`
  /// moves with it.
  void store(Value& value, int pointer, const Layout& layout);
  /// Copies an input's block straight to an output of the same type.
  void transfer(int from, const Layout& from_layout, int to, const Layout& to_layout);

  /// Places the registers, generates the code, and returns the size of the registers.
  std::int64_t finish();

 private:
  Dims dense_strides(const Shape& lengths, Axes axes) const;
  bool is_dense_block(const Dims& strides, Axes axes) const;
  Nest empty_nest() const;
  std::optional<Nest::Stream> stream_at(Address address, const Dims& strides, DType type) const;
  Nest::Stream stream_of(const Value& value) const;
  Value summed_in_nest(const Value& value, Axes kept);
  Value fold(const Value& value, const Fold& geometry, Reduction reduction, Axes result_axes);
  Shape lengths_along(Axes axes) const;
  Value new_value(DType type, Axes axes, bool fixed);
  void emit(const Value& result, BlockFunction function, const std::array<Address, 3>& arguments);
  void move(const Value& to, const Dims& to_strides, Address from, const Dims& from_strides);

  template <class T>
  Address intern(const T& object) {
    const std::int64_t offset = round_up(std::ssize(program_.constants), alignof(T));
    program_.constants.resize(offset + sizeof(T));
    std::memcpy(program_.constants.data() + offset, &object, sizeof(T));
    return {Address::constants, offset};
  }

  const Tiling& tiling_;
  Program& program_;
  Program::Routine& routine_;
  Shape lengths_;
  Calls* calls_;
  Sequencer sequencer_;
  std::vector<Register> registers_;  // Until they are placed, an address's offset is an index here.
  std::int64_t fixed_elements_ = 0;
};

}  // namespace wengert::kernels
