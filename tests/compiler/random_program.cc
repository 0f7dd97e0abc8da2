#include "compiler/random_program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/program_writer.h"
#include "support/tensors.h"

namespace wengert::testing {
namespace {

// A large program has loops that are cut into tiles, and shared by threads.
constexpr std::int64_t most_elements[] = {600, 60'000};

// A sum of `most_elements` products of two such numbers is still exact in f32.
constexpr double largest_exact = 16;
// Beyond this, a few squarings make finite differences useless.
constexpr double largest_smooth = 3;

double largest_in(const Tensor& x) {
  const Tensor sizes = abs(cast(x.to(cpu), c128));
  return x.size() == 0 ? 0 : amax(sizes).item<double>();
}

// The number of elements that the two broadcast to, if they do.
std::optional<std::int64_t> broadcast_count(const Shape& a, const Shape& b) {
  std::int64_t count = 1;
  for (int back = 1; back <= std::max(a.size(), b.size()); ++back) {
    const std::int64_t left = back <= a.size() ? a[a.size() - back] : 1,
                       right = back <= b.size() ? b[b.size() - back] : 1;
    if (left != right && left != 1 && right != 1) return std::nullopt;
    count *= left == 1 ? right : left;
  }
  return count;
}

}  // namespace

ProgramWriter::ProgramWriter(RandomProgram& program, std::uint32_t first_gene)
    : program_(program), generator_(first_gene), is_large_(one_in(16)) {
  usual_type_ = is_exact() && !one_in(4) ? f32 : f64;
  Shape shape;
  for (int rank = is_large_ ? 2 + below(3) : below(5); rank > 0; --rank) {
    const std::int64_t next = length();
    if (element_count(shape) * next <= most_elements[is_large_]) shape.push_back(next);
  }
  argument(shape, usual_type_);
}

std::int64_t ProgramWriter::length() {
  constexpr std::int64_t lengths[2][12] = {{1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 17},
                                           {1, 2, 3, 8, 16, 24, 33, 64, 100, 129, 256, 515}};
  return one_in(50) ? 0 : lengths[is_large_][below(12)];
}

DType ProgramWriter::dtype() {
  if (!one_in(3)) return usual_type_;
  return is_exact() ? static_cast<DType>(below(static_cast<int>(c128) + 1)) : c128;
}

Shape ProgramWriter::shape_of(std::int64_t count, int rank) {
  Shape shape = Shape::filled(count == 1 ? rank : std::max(rank, 1), 1);
  if (count == 0) return shape.with(below(shape.size()), 0);
  for (std::int64_t factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) shape[below(shape.size())] *= factor;
  }
  return shape;
}

int ProgramWriter::argument(const Shape& shape, DType dtype, std::int64_t bound) {
  if (element_count(shape) > most_elements[is_large_]) throw Error(ErrorKind::shape, "too large");
  program_.lines.push_back({.text = "argument", .spec = {shape, dtype, device()}, .bound = bound});
  values_.push_back(program_.draw(program_.lines.back(), generator_));
  is_usable_.push_back(bound == 0);
  return std::ssize(values_) - 1;
}

template <class Fits>
std::optional<int> ProgramWriter::find(Fits fits) {
  std::vector<int> lines;
  for (int line = std::ssize(values_) - 1; line >= 0; --line) {
    if (is_usable_[line] && fits(line)) lines.push_back(line);
  }
  if (lines.empty()) return std::nullopt;
  return lines[below(one_in(2) ? lines.size() : std::min<int>(lines.size(), 2))];
}

int ProgramWriter::any_line() {
  return *find([](int /*line*/) { return true; });
}

int ProgramWriter::any_argument() {
  return *find([&](int line) { return !program_.lines[line].compute; });
}

int ProgramWriter::partner(const Shape& shape) {
  const auto known = find([&](int line) {
    const auto count = broadcast_count(shape, spec(line).shape);
    return count && *count <= most_elements[is_large_];
  });
  if (known && !one_in(3)) return *known;
  Shape smaller = shape.range(one_in(3) ? below(shape.size() + 1) : 0, shape.size());
  for (std::int64_t& each : smaller) each = one_in(4) ? 1 : each;
  return shaped(smaller, dtype());
}

int ProgramWriter::shaped(const Shape& shape, DType dtype) {
  const auto known = find([&](int line) { return values_[line].size() == element_count(shape); });
  if (!known || one_in(4)) return argument(shape, dtype);
  if (spec(*known).shape == shape && spec(*known).dtype == dtype) return *known;
  ProgramWriter& writer = *this;
  const int line = WG_LINE(cast(reshape(a, shape), dtype), *known);
  keep_small(line);
  return std::ssize(values_) - 1;
}

int ProgramWriter::add(const char* text, std::vector<int> operands,
                       std::function<Tensor(const Tensors&)> compute) {
  Tensors given;
  for (const int operand : operands) given.push_back(values_[operand]);
  const Tensor value = compute(given);
  if (value.size() > most_elements[is_large_] || value.rank() > 6) throw Error(ErrorKind::shape, "too large");
  program_.lines.push_back({text, value.spec(), std::move(operands), std::move(compute)});
  values_.push_back(value);
  is_usable_.push_back(true);
  return std::ssize(values_) - 1;
}

// Later lines get a line that has grown too large only through one that brings it down.
void ProgramWriter::keep_small(int line) {
  ProgramWriter& writer = *this;
  const double largest = largest_in(values_[line]);
  const DType dtype = spec(line).dtype;
  if (!std::isfinite(largest) || (!is_exact() && real_type(dtype) != f64))
    throw Error(ErrorKind::type, "not a number that the checks can use");
  if (largest <= (is_exact() ? largest_exact : largest_smooth)) return;
  is_usable_[line] = false;
  if (!is_exact()) {
    WG_LINE(a / largest, line);
  } else if (is_complex(dtype)) {
    WG_LINE(make_complex(real(a) % 5, imag(a) % 3), line);
  } else {
    WG_LINE(a % 7, line);
  }
}

void ProgramWriter::write(std::uint32_t gene) {
  generator_.seed(gene);
  const std::size_t line_count = values_.size(), write_back_count = program_.write_backs.size();
  try {
    write_operation(*this, any_line());
    keep_small(std::ssize(values_) - 1);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::shape && error.kind() != ErrorKind::type) throw;
    program_.lines.resize(line_count);
    program_.write_backs.resize(write_back_count);
    values_.resize(line_count);
    is_usable_.resize(line_count);
  }
}

void ProgramWriter::finish() {
  std::vector<bool> is_used(values_.size());
  for (const RandomProgram::Line& line : program_.lines) {
    for (const int operand : line.operands) is_used[operand] = true;
  }
  for (const auto& [argument, line] : program_.write_backs) is_used[line] = true;
  for (int line = 0; line < std::ssize(values_); ++line) {
    if (!is_used[line] || one_in(12)) program_.results.push_back(line);
  }
}

RandomProgram::RandomProgram(Flavour flavour, std::uint32_t first_gene,
                             const std::vector<std::uint32_t>& genes)
    : flavour(flavour) {
  ProgramWriter writer(*this, first_gene);
  for (const std::uint32_t gene : genes) writer.write(gene);
  writer.finish();
}

Tensor RandomProgram::draw(const Line& argument, Generator& generator) const {
  const int lowest = argument.spec.dtype <= u8 ? 0 : -3;
  return generate(argument.spec, [&]() -> double {
    if (argument.bound > 0) return generator() % argument.bound;
    if (flavour == Flavour::smooth) return (generator() >> 11) * 0x1p-52 - 1;
    return lowest + static_cast<int>(generator() % (4 - lowest));
  });
}

Tensors RandomProgram::run(Tensors& arguments) const {
  Tensors values;
  std::vector<Tensor*> homes;
  auto next = arguments.begin();
  for (const Line& line : lines) {
    Tensors operands;
    for (const int operand : line.operands) operands.push_back(values[operand]);
    homes.push_back(line.compute ? nullptr : &*next++);
    values.push_back(line.compute ? line.compute(operands) : *homes.back());
  }
  for (const auto& [argument, line] : write_backs) *homes[argument] = values[line];
  Tensors returned;
  for (const int line : results) returned.push_back(values[line]);
  return returned;
}

Subject RandomProgram::subject() const {
  const auto compute = [this](Tensors arguments) {
    Tensors all = run(arguments);
    all.insert(all.end(), arguments.begin(), arguments.end());
    return all;
  };
  const auto draw_all = [this](Generator& generator) {
    Tensors arguments;
    for (const Line& line : lines) {
      if (!line.compute) arguments.push_back(draw(line, generator));
    }
    return arguments;
  };
  return {compute, draw_all, flavour == Flavour::exact ? 0 : rounding()};
}

double RandomProgram::rounding() const {
  double tolerance = 0;
  for (const Line& line : lines) tolerance = std::max(tolerance, tolerance_for(line.spec.dtype));
  // Rounding grows from line to line, which the whole numbers of an exact program mostly escape.
  return flavour == Flavour::exact ? tolerance : 100 * tolerance;
}

std::string RandomProgram::listing() const {
  std::string text;
  for (int index = 0; index < std::ssize(lines); ++index) {
    const Line& line = lines[index];
    text += fmt::format("{}: {} = {}", index, to_string(line.spec), line.text);
    text += line.compute ? fmt::format(" of {}\n", fmt::join(line.operands, ", ")) : "\n";
  }
  for (const auto& [argument, line] : write_backs) text += fmt::format("{} replaces {}\n", line, argument);
  return text + fmt::format("return {}\n", fmt::join(results, ", "));
}

}  // namespace wengert::testing
