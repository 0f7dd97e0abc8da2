#include "cpu/loop/program.h"

#include <optional>

#include "cpu/loop/emitter.h"
#include "cpu/loop/folds.h"

namespace wengert::kernels {
namespace {

using Kind = Instruction::Kind;

// Turns a loop's body into the calls for blocks of one form. Inputs are loaded, widened and spread only when
// they are first needed.
class Translator {
 public:
  Translator(const Loop& loop, const Request& request, const Tiling& tiling, int form, Program& program)
      : loop_(loop),
        request_(request),
        tiling_(tiling),
        program_(program),
        routine_(program.routines[form]),
        emitter_(tiling, form, program),
        slots_(loop.body.size()) {}

  // Returns the size of the registers.
  std::int64_t translate() {
    const std::vector<std::pair<int, int>> schedule = schedule_results();
    auto next = schedule.begin();
    routine_.block.reserve(loop_.body.size());
    for (int index = 0; index < std::ssize(loop_.body); ++index) {
      define(index);
      for (; next != schedule.end() && next->first == index; ++next) finish(next->second);
    }
    return emitter_.finish();
  }

 private:
  struct Slot {
    std::optional<Value> value;   // It may still be of a narrower type than its instruction's.
    std::optional<Value> spread;  // The latest spreading of it.
    bool copy_at_once = false;    // For a load that is stored elsewhere, while its own memory is overwritten.
  };

  int input_pointer(int input) const { return Address::first_operand + input; }
  int output_pointer(int output) const { return input_pointer(std::ssize(request_.inputs) + output); }

  // Pairs of (instruction, result to store after it), in order. An input is overwritten after its last use.
  std::vector<std::pair<int, int>> schedule_results() {
    struct Input {
      int last_use = 0;
      bool overwritten = false;
    };
    std::vector<Input> inputs(request_.inputs.size());
    const auto note_use = [&](int value, int index) {
      if (loop_.body[value].kind == Kind::load) inputs[loop_.body[value].arguments[0]].last_use = index;
    };
    for (int index = 0; index < std::ssize(loop_.body); ++index) {
      note_use(index, index);
      for (int k = 0; k < loop_.body[index].value_count(); ++k)
        note_use(loop_.body[index].arguments[k], index);
    }
    std::vector<std::pair<int, int>> schedule;
    schedule.reserve(loop_.results.size());
    for (const Loop::Result& result : loop_.results) {
      const int last_use = result.overwrites ? inputs[*result.overwrites].last_use : 0;
      schedule.emplace_back(std::max(result.value, last_use), schedule.size());
      if (result.overwrites) inputs[*result.overwrites].overwritten = true;
    }
    for (const Loop::Result& result : loop_.results) {
      const Instruction& source = loop_.body[result.value];
      slots_[result.value].copy_at_once =
          source.kind == Kind::load && inputs[source.arguments[0]].overwritten;
    }
    std::sort(schedule.begin(), schedule.end());
    return schedule;
  }

  // The value, in whatever type it has reached.
  Value& raw(int index) {
    std::optional<Value>& value = slots_[index].value;
    if (!value) {
      const int input = loop_.body[index].arguments[0];
      value = emitter_.load(input_pointer(input), request_.inputs[input]);
    }
    return *value;
  }

  Value& widened(int index) { return raw(index) = emitter_.converted(raw(index), loop_.body[index].type); }

  Value spread(int index, Axes axes) {
    if (widened(index).axes == axes) return raw(index);
    std::optional<Value>& latest = slots_[index].spread;
    if (!latest || latest->axes != axes) latest = emitter_.spread(raw(index), axes);
    return *latest;
  }

  void define(int index) {
    const Instruction& instruction = loop_.body[index];
    std::optional<Value>& value = slots_[index].value;
    const int first = instruction.arguments[0];
    switch (instruction.kind) {
      case Kind::load:
        if (slots_[index].copy_at_once) value = emitter_.copied(raw(index));
        break;
      case Kind::lookup:
        value = emitter_.looked_up(input_pointer(first), request_.inputs[first],
                                   input_pointer(instruction.arguments[1]),
                                   request_.inputs[instruction.arguments[1]], instruction.integer);
        break;
      case Kind::constant: value = emitter_.constant(instruction); break;
      case Kind::index: value = emitter_.positions(); break;
      case Kind::convert:
        // Widening is exact, so it can be skipped. No two values share a place, as each has its own life.
        value = raw(first).type == instruction.type ? emitter_.copied(raw(first))
                                                    : emitter_.converted(raw(first), instruction.type);
        break;
      case Kind::narrow: value = emitter_.converted(widened(first), instruction.storage); break;
      case Kind::compute: value = compute(instruction); break;
    }
  }

  // The result varies only along the axes that an argument does: a value per row costs one element per row.
  Value compute(const Instruction& instruction) {
    const int count = instruction.value_count();
    Value like = {.type = instruction.type, .fixed = true};
    unsigned single = 0;
    for (int k = 0; k < count; ++k) {
      const Value& argument = widened(instruction.arguments[k]);
      like.axes |= argument.axes;
      like.fixed &= argument.fixed;
      if (argument.axes == 0) single |= 1U << k;
    }
    if (emitter_.generates(like) && can_generate(instruction.opcode, like.type)) return generate(instruction);
    // As many single arguments as there is a form for are passed as they are.
    unsigned uniform = like.axes == 0 ? 0 : single;
    BlockFunction function = nullptr;
    while ((function = find_block_function(instruction.opcode, instruction.type, uniform)) == nullptr) {
      uniform = (uniform - 1) & single;
    }
    std::array<Address, 3> arguments;
    for (int k = 0; k < count; ++k) {
      const Value argument = spread(instruction.arguments[k], contains(uniform, k) ? 0 : like.axes);
      arguments[k] = argument.address;
      like.fixed &= argument.fixed;
    }
    return emitter_.apply(function, arguments, like);
  }

  Value generate(const Instruction& instruction) {
    std::vector<Value> arguments;
    for (int k = 0; k < instruction.value_count(); ++k) {
      const Axes axes = raw(instruction.arguments[k]).axes;
      arguments.push_back(
          spread(instruction.arguments[k], (axes & tiling_.row_axes) == 0 ? axes : axes | tiling_.row_axes));
    }
    return emitter_.generate(instruction.opcode, arguments);
  }

  void finish(int output) {
    const Loop::Result& result = loop_.results[output];
    if (result.reduction) return reduce(output, *result.reduction);
    const Layout& layout = request_.outputs[output];
    if (!slots_[result.value].value) {
      const int input = loop_.body[result.value].arguments[0];
      if (request_.inputs[input].dtype == layout.dtype) {
        return emitter_.transfer(input_pointer(input), request_.inputs[input], output_pointer(output),
                                 layout);
      }
    }
    Value& value = raw(result.value).type == layout.dtype ? raw(result.value) : widened(result.value);
    emitter_.store(value, output_pointer(output), layout);
  }

  void reduce(int output, Reduction reduction) {
    const Layout& layout = request_.outputs[output];
    const Axes kept = varying_axes(layout), across_blocks = tiling_.grid_axes & ~kept;
    const int index = loop_.results[output].value;
    const Value whole = spread(index, tiling_.block_axes);
    if ((tiling_.block_axes & ~kept) == 0 && across_blocks == 0) {
      return emitter_.store(raw(index), output_pointer(output), layout);
    }
    Value total = emitter_.folded(whole, reduction, kept);
    if (across_blocks == 0) return emitter_.store(total, output_pointer(output), layout);

    const Accumulation accumulation = find_accumulation(reduction, total.type);
    const std::int64_t count = emitter_.count(total.axes);
    const Value like = {.type = total.type, .axes = total.axes};
    Address accumulator;
    if (across_blocks == tiling_.run_axes) {
      accumulator = emitter_.lasting_register(accumulator_bytes(emitter_.capacity(total.axes), total.type));
      routine_.before_run.push_back({accumulation.clear, accumulator, {}, count});
      emitter_.write_to(routine_.after_run);
    } else {
      const auto precedes = [&](const Program::Totals& totals) { return totals.output < output; };
      const int which = std::partition_point(program_.totals.begin(), program_.totals.end(), precedes) -
                        program_.totals.begin();
      accumulator = {output_pointer(std::ssize(request_.outputs) + which)};
      routine_.clear[which].push_back({accumulation.clear, accumulator, {}, count});
      emitter_.write_to(routine_.merge[which]);
      for (int part = 1; part < tiling_.parts; ++part) {
        const Address copy = {accumulator.pointer, part * program_.totals_bytes};
        const Value terms = emitter_.apply(accumulation.read, {copy}, like);
        routine_.merge[which].push_back({accumulation.add, accumulator, {terms.address}, count});
      }
    }
    emitter_.add_to_block({accumulation.add, accumulator, {total.address}, count});
    total = emitter_.apply(accumulation.read, {accumulator}, like);
    emitter_.store(total, output_pointer(output), layout);
    emitter_.write_to(routine_.block);
  }

  const Loop& loop_;
  const Request& request_;
  const Tiling& tiling_;
  Program& program_;
  Program::Routine& routine_;
  Emitter emitter_;
  std::vector<Slot> slots_;
};

}  // namespace

Program::Program(const Loop& loop, const Request& request, const Tiling& tiling) : routines(tiling.forms) {
  for (int output = 0; output < std::ssize(loop.results); ++output) {
    const Axes kept = varying_axes(request.outputs[output]), across_blocks = tiling.grid_axes & ~kept;
    if (across_blocks == 0 || across_blocks == tiling.run_axes) continue;
    const std::int64_t tile_bytes =
        accumulator_bytes(count_along(tiling.block, kept), loop.body[loop.results[output].value].type);
    totals.push_back({output, kept & tiling.grid_axes, totals_bytes, tile_bytes});
    totals_bytes += tile_bytes * tiling.blocks_along(kept);
  }
  moving_count = std::ssize(request.inputs) + std::ssize(request.outputs) + std::ssize(totals);
  for (int form = 0; form < tiling.forms; ++form) {
    routines[form].clear.resize(totals.size());
    routines[form].merge.resize(totals.size());
    // Every form has the lasting registers in the same places, since it makes the same fixed values first.
    const std::int64_t bytes = Translator(loop, request, tiling, form, *this).translate();
    register_bytes = std::max(register_bytes, round_up(bytes, memory_alignment));
  }
}

}  // namespace wengert::kernels
