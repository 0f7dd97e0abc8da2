#include <bit>
#include <utility>

#include "cuda/generate/kernels.h"
#include "cuda/generate/loop_body.h"

namespace wengert::gpu {
namespace {

/// Gives each thread one of the `indices`, and returns the offset of the element of `table` that it picks.
std::string write_lookup(KernelWriter& writer, const View& indices, Layout table, int axis) {
  const Shape& shape = indices.layout.shape;
  writer.one_thread_per(element_count(shape));
  writer.coordinates("element", shape, row_major_order(shape.size()));
  writer.line("const Index picked = {}[0];", writer.load(indices, 1));
  const std::string stride = writer.size(std::exchange(table.strides[axis], 0));
  return fmt::format("{} + picked * {}", writer.offset(table), stride);
}

/// Adds up `terms` by their `indices`, into a sum for each element of a row-major `table`.
struct Summation {
  View terms, indices;
  Layout table;
  int axis;

  View add_sums(Sequence& sequence) const {
    return sequence.add_scratch(row_major_layout(i64, {table.count(), 1 + size_of(table.dtype) / 4}));
  }
  std::string sum_type() const {
    return table.dtype == i64 ? "u64" : fmt::format("OrderlessSum<{}>", table.dtype);
  }
  int bits() const { return 62 - std::bit_width<std::uint64_t>(terms.layout.shape[axis] - 1); }

  /// A kernel in which each thread has a `term`, and the `sum` at the `place` that it goes to.
  KernelWriter kernel(const View& sums, const Target& target) const {
    KernelWriter writer(target, "scatter_add", "indexing.cuh");
    const std::string offset = write_lookup(writer, indices, table, axis);
    writer.line("const Index place = {};", offset);
    writer.line("auto& sum = reinterpret_cast<{}*>({})[place];", sum_type(), writer.output(sums));
    writer.line("const {} term = {}[0];", table.dtype, writer.load(terms, 1));
    writer.line("const int bits = {};", writer.size(bits()));
    return writer;
  }

  void for_each_term(std::string_view statement, const View& sums, const Target& target,
                     Sequence& sequence) const {
    KernelWriter writer = kernel(sums, target);
    writer.line("{}{};", writer.guard(sums), statement);
    sequence.launches.push_back(writer.finish());
  }

  void add_terms(const View& sums, const Target& target, Sequence& sequence) const {
    if (table.dtype == i64) return for_each_term("atomicAdd(&sum, u64(term))", sums, target, sequence);
    for_each_term("sum.measure(term)", sums, target, sequence);
    for_each_term("sum.add(term, bits)", sums, target, sequence);
  }
};

}  // namespace

void generate_zeros(View view, const Target& target, Sequence& sequence) {
  view.layout = row_major_layout(i64, {view.layout.count()});
  const Instruction zero{.kind = Instruction::Kind::constant, .type = i64};
  generate(LoopStep{{{}, {view}}, {{zero}, {{}}}}, target, sequence);
}

std::string write_fault(KernelWriter& writer, const CheckReport& report) {
  const std::string address = writer.parameter(std::bit_cast<std::int64_t>(report.address));
  return fmt::format("Fault{{{}, reinterpret_cast<i64*>({}), {}}}", writer.output(fault_flag()), address,
                     writer.parameter(report.check));
}

void generate(const prim::CheckIndex& check, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence) {
  KernelWriter writer(target, "check_index", "indexing.cuh");
  writer.one_thread_per(operands.inputs[0].layout.count());
  writer.line("const i64 index = {}[element];", writer.input(operands.inputs[0]));
  writer.line("const i64 length = {};", writer.constant(check.length));
  writer.line("const Fault fault = {};", write_fault(writer, report));
  writer.line("{}[element] = check_index(index, length, {}, fault);", writer.output(operands.outputs[0]),
              check.meaning == prim::CheckIndex::Meaning::position);
  sequence.launches.push_back(writer.finish());
}

void generate(const prim::Callback& /*guard*/, const CheckReport& report, const Operands& operands,
              const Target& target, Sequence& sequence) {
  KernelWriter writer(target, "guard", "indexing.cuh");
  writer.set_grid(1, 1);
  writer.line("const i64 code = *{};", writer.input(operands.inputs[0]));
  writer.line("if (code != 0) {}.raise(code);", write_fault(writer, report));
  writer.line("*{} = false;", writer.output(operands.outputs[0]));
  sequence.launches.push_back(writer.finish());
}

void generate(const prim::Gather& gather, const Operands& operands, const Target& target,
              Sequence& sequence) {
  KernelWriter writer(target, "gather");
  const std::string offset = write_lookup(writer, operands.inputs[1], operands.inputs[0].layout, gather.axis);
  writer.line("{}[element] = {}[{}];", writer.output(operands.outputs[0]), writer.input(operands.inputs[0]),
              offset);
  sequence.launches.push_back(writer.finish());
}

void generate(const prim::ScatterAdd& scatter, const Operands& operands, const Target& target,
              Sequence& sequence) {
  const View& result = operands.outputs[0];
  const Summation summation{operands.inputs[0], operands.inputs[1], result.layout, scatter.axis};
  const bool is_exact = result.layout.dtype == i64;
  const View sums = is_exact ? result : summation.add_sums(sequence);
  generate_zeros(sums, target, sequence);
  summation.add_terms(sums, target, sequence);
  if (is_exact) return;

  KernelWriter writer(target, "scatter_total", "indexing.cuh");
  writer.one_thread_per(result.layout.count());
  writer.line("{}[element] = reinterpret_cast<const {}*>({})[element].total({});", writer.output(result),
              summation.sum_type(), writer.input(sums), writer.size(summation.bits()));
  sequence.launches.push_back(writer.finish());
}

// In place, it takes time only for the patch: of the sums, just those that get a term are ever touched.
void generate(const prim::Scatter& scatter, const Operands& operands, const Target& target,
              Sequence& sequence) {
  const View &x = operands.inputs[0], &patch = operands.inputs[1], &indices = operands.inputs[2],
             &result = operands.outputs[0];
  // An output that replaces an input starts out equal to it.
  if (x.memory() != result.memory() || x.offset != result.offset)
    generate(flat_copy(x, result), target, sequence);

  if (!scatter.adds) {
    KernelWriter writer(target, "scatter");
    const std::string offset = write_lookup(writer, indices, result.layout, scatter.axis);
    writer.line("{}{}[{}] = {}[0];", writer.guard(result), writer.output(result), offset,
                writer.load(patch, 1));
    return sequence.launches.push_back(writer.finish());
  }
  const Summation summation{patch, indices, result.layout, scatter.axis};
  if (result.layout.dtype == i64) return summation.add_terms(result, target, sequence);
  const View sums = summation.add_sums(sequence);
  summation.for_each_term("sum = {}", sums, target, sequence);
  summation.add_terms(sums, target, sequence);
  KernelWriter writer = summation.kernel(sums, target);
  writer.line("{}sum.add_once_to({}[place], bits);", writer.guard(result), writer.output(result));
  sequence.launches.push_back(writer.finish());
}

}  // namespace wengert::gpu
