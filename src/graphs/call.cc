#include "graphs/call.h"

#include <algorithm>
#include <cmath>

namespace wengert::graphs {

const Tensor& Call::operator[](std::size_t position) {
  if (position >= operands_.size())
    fail(ErrorKind::value, "the operation needs more operands than {}.", operands_.size());
  operands_taken_ = std::max(operands_taken_, position + 1);
  return operands_[position];
}

Tensor Call::optional(std::size_t position) {
  return position < operands_.size() ? (*this)[position] : Tensor();
}

const Tensors& Call::operands() {
  operands_taken_ = operands_.size();
  return operands_;
}

const Tensor& Call::state(std::size_t position) {
  states.push_back(position);
  return (*this)[position];
}

void Call::assign(std::size_t position, Tensor value) {
  if (value.spec() != state(position).spec())
    fail(ErrorKind::shape, "state of {} cannot become {}.", operands_[position].spec(), value.spec());
  assignments.emplace_back(position, std::move(value));
}

const Body& Call::body(std::size_t position) {
  if (position >= node.bodies.size())
    fail(ErrorKind::value, "the operation needs more bodies than {}, which only tracing gives it.",
         node.bodies.size());
  bodies_taken_ = std::max(bodies_taken_, position + 1);
  return *node.bodies[position];
}

void Call::reject(std::string_view key, std::string_view wanted) {
  fail(ErrorKind::value, "the attribute \"{}\" must be {}.", key, wanted);
}

const Attribute& Call::take(std::string_view key) {
  const auto found = node.attributes.find(key);
  if (found == node.attributes.end()) reject(key, "given");
  attributes_taken_.push_back(&found->second);
  return found->second;
}

const Attributes& Call::attributes() {
  takes_any_attribute_ = true;
  return node.attributes;
}

Quantity Call::number_in(const Attribute& attribute, std::string_view key) const {
  if (const auto* integer = std::get_if<std::int64_t>(&attribute.value)) return *integer;
  if (const auto* real = std::get_if<double>(&attribute.value)) return *real;
  if (const auto* formula = std::get_if<std::string>(&attribute.value))
    return evaluate_formula(*formula, setting.lengths);
  reject(key, "a number");
}

// Many readers of configuration files give every number as a double.
std::int64_t Call::integer_in(const Attribute& attribute, std::string_view key) const {
  const Quantity quantity = number_in(attribute, key);
  if (const auto* integer = std::get_if<std::int64_t>(&quantity)) return *integer;
  const double real = as_real(quantity);
  if (!(std::abs(real) < 0x1p53) || real != std::trunc(real)) reject(key, "whole");
  return static_cast<std::int64_t>(real);
}

Quantity Call::number(std::string_view key) { return number_in(take(key), key); }

std::int64_t Call::integer(std::string_view key, std::optional<std::int64_t> otherwise) {
  return otherwise && !has(key) ? *otherwise : integer_in(take(key), key);
}

int Call::small(std::string_view key, std::optional<int> otherwise) {
  const std::int64_t value = integer(key, otherwise);
  if (!std::in_range<int>(value)) reject(key, "below 2^31 in size");
  return static_cast<int>(value);
}

double Call::real(std::string_view key, std::optional<double> otherwise) {
  return otherwise && !has(key) ? *otherwise : as_real(number(key));
}

bool Call::flag(std::string_view key, std::optional<bool> otherwise) {
  if (otherwise && !has(key)) return *otherwise;
  const auto* value = std::get_if<bool>(&take(key).value);
  if (value == nullptr) reject(key, "true or false");
  return *value;
}

const std::string& Call::text(std::string_view key) {
  const auto* value = std::get_if<std::string>(&take(key).value);
  if (value == nullptr) reject(key, "a text");
  return *value;
}

std::vector<std::int64_t> Call::integers(std::string_view key) {
  const Attribute& attribute = take(key);
  const auto* list = std::get_if<Attribute::List>(&attribute.value);
  std::vector<std::int64_t> values;
  for (const Attribute& each : list != nullptr ? std::span(*list) : std::span(&attribute, 1))
    values.push_back(integer_in(each, key));
  return values;
}

Size2d Call::size(std::string_view key, std::optional<Size2d> otherwise) {
  if (otherwise && !has(key)) return *otherwise;
  const std::vector<std::int64_t> values = integers(key);
  if (values.empty() || values.size() > 2) reject(key, "a height and a width, or one number for both");
  return {values.front(), values.back()};
}

DType Call::dtype(std::string_view key, std::optional<DType> otherwise) {
  if (otherwise && !has(key)) return *otherwise;
  for (const DType dtype : all_dtypes) {
    if (name(dtype) == text(key)) return dtype;
  }
  reject(key, "a type, such as f32");
}

void Call::finish() const {
  if (operands_taken_ < operands_.size())
    fail(ErrorKind::value, "the operation takes {} operands, not {}.", operands_taken_, operands_.size());
  if (bodies_taken_ < node.bodies.size())
    fail(ErrorKind::value, "the operation takes {} bodies, not {}.", bodies_taken_, node.bodies.size());
  for (const auto& [key, attribute] : node.attributes) {
    if (!takes_any_attribute_ && std::ranges::count(attributes_taken_, &attribute) == 0)
      fail(ErrorKind::value, "the operation has no attribute \"{}\".", key);
  }
}

std::string Call::description() const {
  constexpr std::size_t most_shown = 6;
  std::string text = fmt::format("the node \"{}\"", node.name);
  for (std::size_t index = 0; index < std::min(operands_.size(), most_shown); ++index)
    text += (index == 0 ? " on " : ", ") + to_string(operands_[index].spec());
  return setting.lengths.empty() ? text : text + ", where " + describe(setting.lengths);
}

}  // namespace wengert::graphs
