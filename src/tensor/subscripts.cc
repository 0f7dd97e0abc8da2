#include "tensor/subscripts.h"

#include <algorithm>
#include <array>

#include "base/fail.h"

namespace wengert {
namespace {

constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view ellipsis = "...", arrow = "->";

/// The text for one tensor.
struct AxisNames {
  explicit AxisNames(std::string_view text) {
    while (!text.empty()) {
      if (!gap && text.starts_with(ellipsis)) {
        gap = named.size();
        text.remove_prefix(ellipsis.size());
        continue;
      }
      const std::size_t label = letters.find(text[0]);
      if (label == std::string_view::npos) {
        fail(ErrorKind::value,
             "unexpected '{}' in the subscripts.\n  Each tensor takes letters, and at most one \"...\".",
             text[0]);
      }
      named.push_back(static_cast<std::int64_t>(label));
      text.remove_prefix(1);
    }
  }

  Dims labels(int unnamed) const {
    Dims all = named;
    for (int index = 0; index < unnamed; ++index)
      all = all.with_inserted(*gap, Equation::letter_count + index);
    return all;
  }

  Dims named;
  std::optional<int> gap;  ///< Where "..." stands among them.
};

using Counts = std::array<int, Equation::label_count>;

AxisNames implicit_output(const Counts& uses) {
  AxisNames pattern(ellipsis);
  for (int label = 0; label < Equation::letter_count; ++label) {
    if (uses[label] == 1) pattern.named.push_back(label);
  }
  return pattern;
}

void check_output(const AxisNames& pattern, const Counts& uses, int unnamed) {
  for (const std::int64_t label : pattern.named) {
    if (uses[label] == 0)
      fail(ErrorKind::value, "the result has {}, which no operand has.", Equation::describe(label));
    if (std::ranges::count(pattern.named, label) > 1)
      fail(ErrorKind::value, "the result has {} twice.", Equation::describe(label));
  }
  if (unnamed > 0 && !pattern.gap)
    fail(ErrorKind::value, "the result needs a \"...\", since an operand has axes there.");
}

}  // namespace

Equation::Equation(std::string_view text, std::span<const Tensor> operands) {
  std::string compact(text);
  std::erase(compact, ' ');
  const std::size_t arrow_at = compact.find(arrow);
  std::string_view rest = std::string_view(compact).substr(0, arrow_at);
  if (const auto count = std::ranges::count(rest, ',') + 1; count != std::ssize(operands))
    fail(ErrorKind::value, "\"{}\" names {} operands, not {}.", text, count, operands.size());

  Counts uses{};
  int most_unnamed = 0;
  for (const Tensor& operand : operands) {
    const std::string_view part = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    const AxisNames pattern(part);
    const int unnamed = operand.rank() - pattern.named.size();
    if (unnamed < 0 || (unnamed > 0 && !pattern.gap))
      fail(ErrorKind::shape, "\"{}\" does not name the {} axes of {}.", part, operand.rank(), operand.spec());
    most_unnamed = std::max(most_unnamed, unnamed);
    for (const std::int64_t label : inputs.emplace_back(pattern.labels(unnamed))) ++uses[label];
  }

  const AxisNames result = arrow_at == std::string::npos ? implicit_output(uses)
                                                         : AxisNames(compact.substr(arrow_at + arrow.size()));
  check_output(result, uses, most_unnamed);
  output = result.labels(most_unnamed);
}

std::string Equation::describe(std::int64_t label) {
  return fmt::format("'{}'", label < letter_count ? letters.substr(label, 1) : ellipsis);
}

}  // namespace wengert
