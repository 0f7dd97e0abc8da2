#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/memory.h"
#include "compiler/loop.h"
#include "wengert/base/caller.h"

namespace wengert {

/// Where a step finds or leaves a tensor.
struct Operand {
  enum class Place : std::uint8_t { input, output, constant, arena };

  Place place = Place::arena;
  int index = 0;            ///< Which input, output or constant. In the arena, which intermediate.
  std::int64_t offset = 0;  ///< Bytes from the start of that, or of the arena, to the element at index zero.
  Layout layout;

  /// A number that identifies the input, output, constant or intermediate.
  std::int64_t buffer() const { return std::int64_t{index} << 8 | static_cast<int>(place); }
  bool same_buffer(const Operand& other) const { return buffer() == other.buffer(); }
  /// Whether the two name the same elements, position by position.
  bool same_elements(const Operand& other) const {
    return same_buffer(other) && offset == other.offset && layout.dtype == other.layout.dtype &&
           layout.shape == other.layout.shape && same_addresses(layout, other.layout);
  }
};

/// The size of the distinct elements that `operand` names.
inline std::int64_t distinct_bytes(const Operand& operand) {
  return distinct_count(operand.layout) * size_of(operand.layout.dtype);
}

struct Plan;

/// A plan that runs on one tile of rows after another, in any order and on any thread. The step's operands
/// are its inputs and outputs, and an output is seen as a flat array.
struct Tiled {
  std::int64_t rows = 0, tile_rows = 0;
  /// For each input and then each output, the bytes from one row to the next. An output with 0 is the sum
  /// over tiles, which the body adds to.
  std::vector<std::int64_t> advances;
  std::shared_ptr<const Plan> body;
  std::shared_ptr<const Plan> last_body;  ///< For the rows left over, if there are any.
};

/// One kernel call. No operand is empty, and an output overlaps no input unless a Loop, or this list, says
/// so. A primitive that stays a step of its own gets its operands as follows.
///
/// - Matmul (f32, f64): one of the last two axes has stride 1 or length 1, and the other a stride of at least
///   that one's length. An input's leading axes have any strides; the output is dense.
///   In a tile, there may be a third input. That is the output itself, to which the product is then
///   added.
/// - Conv and pooling (f32, f64): dense and channels-last, weights too.
/// - SoftmaxCrossEntropy (f32, f64) and CheckIndex (i64): row-major.
/// - Gather (any type) and ScatterAdd (f32, f64, i64): inputs of any strides, and a row-major output.
/// - Scatter (any type): x row-major, the others of any strides; the output is row-major, and may be x.
/// - Those of graph/special.h: row-major.
struct Step {
  std::variant<Loop, Op, Tiled> work;
  std::vector<Operand> inputs, outputs;
  Site site;  ///< The user's call that this came from, for errors.

  /// Whether the work is one of these primitives.
  template <class... Primitives>
  bool is() const {
    const Op* op = std::get_if<Op>(&work);
    return op != nullptr && is_one_of<Primitives...>(*op);
  }

  template <class Visit>
  void for_each_operand(Visit visit) {
    for (Operand& input : inputs) visit(input);
    for (Operand& output : outputs) visit(output);
  }
};

/// A graph made ready for one device: kernel calls in order, with a place for every tensor.
struct Plan {
  /// A tensor that the caller passes in or gets back. In a GPU's plan, some may be on the host.
  struct Port {
    Layout layout;
    Device device = cpu;
    /// For an output, the input whose memory it may be.
    std::optional<int> replaces;
  };

  Device device = cpu;
  std::vector<Port> inputs;
  /// Dense, unless the Signature gives a view. Those that the Signature lets overwrite an input are written
  /// only after the last step that can fail.
  std::vector<Port> outputs;
  std::vector<Array> constants;  ///< Dense, on the host.
  std::int64_t arena_bytes = 0;
  std::vector<Step> steps;
  /// The steps from here on may write to memory that was an input. None of them can fail.
  int first_commit = 0;
};

/// "loop", "matmul"
std::string kernel_name(const Step& step);
std::string to_string(const Step& step);
/// The steps, one to a line.
std::string to_string(const Plan& plan);

}  // namespace wengert
