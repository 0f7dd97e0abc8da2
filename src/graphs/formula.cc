#include "graphs/formula.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/fail.h"

namespace wengert::graphs {
namespace {

// The reader recurses, and a formula may come from a file.
constexpr int deepest_formula = 32;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

class FormulaReader {
 public:
  FormulaReader(std::string_view formula, const Lengths& lengths)
      : formula_(formula), rest_(formula), lengths_(lengths) {}

  Quantity whole() {
    const Quantity value = sum(0);
    if (!take("") || !rest_.empty()) reject("is malformed");
    return value;
  }

 private:
  [[noreturn]] void reject(std::string_view cause) const {
    fail(ErrorKind::value, "the formula \"{}\" {}.", formula_.substr(0, 100), cause);
  }

  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Quantity sum(int depth) {
    if (depth > deepest_formula) reject("is nested too deeply");
    Quantity value = product(depth);
    for (bool adds = false; (adds = take("+")) || take("-");)
      value = combine(adds ? '+' : '-', value, product(depth));
    return value;
  }

  Quantity product(int depth) {
    for (Quantity value = factor(depth);;) {
      if (take("*")) {
        value = combine('*', value, factor(depth));
      } else if (take("//")) {
        value = floored(value, divisor(depth));
      } else if (take("/")) {
        value = as_real(value) / as_real(divisor(depth));
      } else {
        return value;
      }
    }
  }

  Quantity divisor(int depth) {
    const Quantity value = factor(depth);
    if (as_real(value) == 0) reject("divides by zero");
    return value;
  }

  Quantity factor(int depth) {
    const bool is_root = take("sqrt(");
    if (is_root || take("(")) {
      const Quantity value = sum(depth + 1);
      if (!take(")")) reject("is malformed");
      return is_root ? std::sqrt(as_real(value)) : value;
    }
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, is_in_name));
    if (!is_identifier(name)) return literal();
    const auto found = lengths_.find(name);
    if (found == lengths_.end())
      reject(fmt::format("needs \"{}\", which is no variable axis of the inputs given", name));
    rest_.remove_prefix(name.size());
    return found->second;
  }

  Quantity literal() {
    std::int64_t integer = 0;
    double real = 0;
    const char *first = rest_.data(), *last = first + rest_.size();
    const auto as_integer = std::from_chars(first, last, integer),
               as_double = std::from_chars(first, last, real);
    if (as_double.ec != std::errc()) reject("is malformed");
    rest_.remove_prefix(as_double.ptr - first);
    if (as_integer.ec == std::errc() && as_integer.ptr == as_double.ptr) return integer;
    return real;
  }

  Quantity combine(char sign, const Quantity& left, const Quantity& right) const {
    const auto *a = std::get_if<std::int64_t>(&left), *b = std::get_if<std::int64_t>(&right);
    if (a == nullptr || b == nullptr) {
      const double x = as_real(left), y = as_real(right);
      return sign == '+' ? x + y : sign == '-' ? x - y : x * y;
    }
    std::int64_t result = 0;
    if (sign == '+'   ? __builtin_add_overflow(*a, *b, &result)
        : sign == '-' ? __builtin_sub_overflow(*a, *b, &result)
                      : __builtin_mul_overflow(*a, *b, &result))
      reject("overflows");
    return result;
  }

  Quantity floored(const Quantity& left, const Quantity& right) const {
    const auto *a = std::get_if<std::int64_t>(&left), *b = std::get_if<std::int64_t>(&right);
    if (a == nullptr || b == nullptr || *b < 0) reject("needs an integer and a positive one around //");
    return *a / *b - static_cast<int>(*a % *b < 0);
  }

  std::string_view formula_, rest_;
  const Lengths& lengths_;
};

}  // namespace

std::string describe(const Lengths& lengths) {
  std::string text;
  for (const auto& [name, length] : lengths)
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", name, length);
  return text;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_in_name);
}

Quantity evaluate_formula(std::string_view formula, const Lengths& lengths) {
  return FormulaReader(formula, lengths).whole();
}

}  // namespace wengert::graphs
