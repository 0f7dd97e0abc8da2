#include "loops/loops.h"

#include <cmath>
#include <numeric>

namespace wengert::testing {
namespace {

using Kind = Instruction::Kind;

// The offsets of the lowest element and of the one after the highest.
kernels::Range span_of(const Layout& layout) {
  kernels::Range span = {0, 1};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t reach = (layout.shape[axis] - 1) * layout.strides[axis];
    (reach < 0 ? span.begin : span.end) += reach;
  }
  return span;
}

Array copy_of(const Array& array) {
  Array copy = strided_array(array.layout);
  const kernels::Range span = span_of(array.layout);
  std::memcpy(copy.buffer.data(), array.buffer.data(), (span.end - span.begin) * size_of(array.layout.dtype));
  return copy;
}

std::int64_t offset_of(const Layout& layout, const Dims& index) {
  return std::inner_product(index.begin(), index.end(), layout.strides.begin(), std::int64_t{0});
}

double rounded(double value, DType dtype) {
  switch (dtype) {
    case bool_: return value != 0 ? 1 : 0;
    case u8: return static_cast<std::uint8_t>(static_cast<std::int64_t>(value));
    case i32: return static_cast<std::int32_t>(static_cast<std::int64_t>(value));
    case i64: return std::isnan(value) ? 0 : std::trunc(value);
    case f16: return static_cast<float>(Float16(static_cast<float>(value)));
    case bf16: return static_cast<float>(BFloat16(static_cast<float>(value)));
    case f32: return static_cast<float>(value);
    default: return value;
  }
}

double computed(Opcode opcode, double a, double b, double c) {
  switch (opcode) {
    case Opcode::add: return a + b;
    case Opcode::subtract: return a - b;
    case Opcode::multiply: return a * b;
    case Opcode::negative: return -a;
    case Opcode::minimum: return a < b || std::isnan(a) ? a : b;
    case Opcode::maximum: return a > b || std::isnan(a) ? a : b;
    case Opcode::less: return a < b ? 1 : 0;
    case Opcode::where: return a != 0 ? b : c;
    default: ADD_FAILURE() << "no reference for " << name(opcode); return 0;
  }
}

Opcode opcode_of(Reduction reduction) {
  constexpr Opcode opcodes[] = {Opcode::add, Opcode::multiply, Opcode::maximum, Opcode::minimum};
  return opcodes[static_cast<int>(reduction)];
}

}  // namespace

double read(const Array& array, std::int64_t offset) {
  const std::byte* element = array.data + offset * size_of(array.layout.dtype);
  switch (array.layout.dtype) {
    case bool_:
    case u8: return *reinterpret_cast<const std::uint8_t*>(element);
    case i32: return *reinterpret_cast<const std::int32_t*>(element);
    case i64: return static_cast<double>(*reinterpret_cast<const std::int64_t*>(element));
    case f16: return static_cast<float>(*reinterpret_cast<const Float16*>(element));
    case bf16: return static_cast<float>(*reinterpret_cast<const BFloat16*>(element));
    case f32: return *reinterpret_cast<const float*>(element);
    default: return *reinterpret_cast<const double*>(element);
  }
}

void write(const Array& array, std::int64_t offset, double value) {
  visit_element_type(array.layout.dtype, [&]<class T>(T) {
    using Via = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    reinterpret_cast<T*>(array.data)[offset] = T(static_cast<Via>(rounded(value, array.layout.dtype)));
  });
}

Array strided_array(const Layout& layout) {
  const kernels::Range span = span_of(layout);
  const std::size_t bytes = (span.end - span.begin) * size_of(layout.dtype);
  // Plain `new`, so that AddressSanitizer knows where the elements end.
  const Buffer buffer(new std::byte[bytes], bytes,
                      [](std::byte* data, std::size_t) noexcept { delete[] data; });
  std::memset(buffer.data(), 0xFF, bytes);
  return {buffer, buffer.data() - span.begin * size_of(layout.dtype), layout};
}

int LoopCase::append(const Instruction& instruction) {
  loop.body.push_back(instruction);
  return std::ssize(loop.body) - 1;
}

int LoopCase::load(DType dtype, const Dims& strides, std::optional<DType> as) {
  const Array& input = inputs.emplace_back(strided_array({dtype, shape, strides}));
  const kernels::Range span = span_of(input.layout);
  for (std::int64_t offset = span.begin; offset < span.end; ++offset) {
    const int drawn = static_cast<int>(generator() % 7);
    write(input, offset, dtype == bool_ ? drawn % 2 : dtype == u8 ? drawn : drawn - 3);
  }
  const int number = std::ssize(inputs) - 1;
  return append({.kind = Kind::load, .type = as.value_or(compute_type(dtype)), .arguments = {number}});
}

int LoopCase::lookup(DType dtype, std::int64_t rows, const Dims& strides, const Dims& index_strides) {
  const std::int64_t pitch = span_of({dtype, shape, strides}).end;
  Array& table = inputs.emplace_back(strided_array(row_major_layout(dtype, {rows * pitch})));
  for (std::int64_t offset = 0; offset < rows * pitch; ++offset) write(table, offset, generator() % 7);
  table.layout = {dtype, shape, strides};
  const Array& indices = inputs.emplace_back(strided_array({i64, shape, index_strides}));
  for (std::int64_t offset = 0; offset < span_of(indices.layout).end; ++offset)
    write(indices, offset, generator() % rows);
  const int last = std::ssize(inputs) - 1;
  return append(
      {.kind = Kind::lookup, .type = compute_type(dtype), .arguments = {last - 1, last}, .integer = pitch});
}

int LoopCase::constant(DType type, int value) {
  return append({.kind = Kind::constant, .type = type, .real = static_cast<double>(value), .integer = value});
}

int LoopCase::index() { return append({.kind = Kind::index, .type = i64}); }

int LoopCase::convert(int value, DType type) {
  return append({.kind = Kind::convert, .type = type, .arguments = {value}});
}

int LoopCase::narrow(int value, DType storage) {
  return append(
      {.kind = Kind::narrow, .type = loop.body[value].type, .storage = storage, .arguments = {value}});
}

int LoopCase::compute(Opcode opcode, int a, int b, int c) {
  return append({.kind = Kind::compute, .type = loop.body[a].type, .opcode = opcode, .arguments = {a, b, c}});
}

void LoopCase::store(int value, DType dtype, const Dims& strides) {
  loop.results.push_back({.value = value});
  outputs.push_back(strided_array({dtype, shape, strides}));
}

void LoopCase::overwrite(int value, int input) {
  loop.results.push_back({.value = value, .overwrites = input});
  outputs.push_back(inputs[input]);
}

void LoopCase::reduce(int value, Reduction reduction, std::uint32_t axes, DType dtype) {
  Shape kept = shape;
  for (int axis = 0; axis < shape.size(); ++axis) kept[axis] = ((axes >> axis) & 1) != 0 ? 1 : shape[axis];
  store(value, dtype, broadcast(row_major_layout(dtype, kept), shape).strides);
  loop.results.back().reduction = reduction;
}

std::vector<Array> LoopCase::evaluate() const {
  std::vector<std::vector<std::optional<double>>> results;
  for (const Array& output : outputs)
    results.emplace_back(span_of(output.layout).end - span_of(output.layout).begin);
  std::vector<std::int64_t> lowest;
  for (const Array& output : outputs) lowest.push_back(span_of(output.layout).begin);
  std::vector<double> values(loop.body.size());
  double position = 0;
  for_each_index(shape, [&](const Dims& index) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Instruction& line = loop.body[i];
      const int* from = line.arguments.data();
      switch (line.kind) {
        case Kind::load: values[i] = read(inputs[*from], offset_of(inputs[*from].layout, index)); break;
        case Kind::lookup: {
          const Array &table = inputs[from[0]], &rows = inputs[from[1]];
          const auto row = static_cast<std::int64_t>(read(rows, offset_of(rows.layout, index)));
          values[i] = read(table, offset_of(table.layout, index) + row * line.integer);
          break;
        }
        case Kind::constant: values[i] = line.real; break;
        case Kind::index: values[i] = position; break;
        case Kind::convert: values[i] = values[*from]; break;
        case Kind::narrow: values[i] = rounded(values[*from], line.storage); break;
        case Kind::compute:
          values[i] = computed(line.opcode, values[*from], values[from[1]], values[from[2]]);
      }
      values[i] = rounded(values[i], line.type);
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const Loop::Result& result = loop.results[k];
      std::optional<double>& slot = results[k][offset_of(outputs[k].layout, index) - lowest[k]];
      slot = slot ? computed(opcode_of(*result.reduction), *slot, values[result.value], 0)
                  : values[result.value];
    }
    ++position;
  });
  std::vector<Array> expected;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    expected.push_back(copy_of(outputs[k]));
    for (std::int64_t i = 0; i < std::ssize(results[k]); ++i) {
      if (results[k][i]) write(expected[k], lowest[k] + i, *results[k][i]);
    }
  }
  return expected;
}

void LoopCase::check(int threads) const {
  if (expected_.empty()) expected_ = evaluate();
  std::vector<Array> read_from = inputs, written;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    written.push_back(copy_of(outputs[k]));
    if (loop.results[k].overwrites) read_from[*loop.results[k].overwrites] = written[k];
  }
  run_kernel(loop, read_from, written, threads);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const Layout& layout = outputs[k].layout;
    const kernels::Range span = span_of(layout);
    const std::size_t bytes = (span.end - span.begin) * size_of(layout.dtype);
    if (std::memcmp(written[k].buffer.data(), expected_[k].buffer.data(), bytes) == 0) continue;
    for (std::int64_t offset = span.begin; offset < span.end; ++offset) {
      const double actual = read(written[k], offset), expected = read(expected_[k], offset);
      if (actual == expected || (std::isnan(actual) && std::isnan(expected))) continue;
      FAIL() << "output " << k << " of shape " << shape << " and strides " << layout.strides << " has "
             << actual << " at offset " << offset << ", not " << expected << ", on " << threads << " threads";
    }
  }
}

}  // namespace wengert::testing
