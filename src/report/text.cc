#include "report/text.h"

#include <algorithm>
#include <bit>

namespace wengert::report {
namespace {

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

struct Character {
  char32_t code = 0;
  int size = 0;  ///< 0 if the bytes are not a character that XML allows.
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const int size = std::countl_one(lead);
  if (size == 0) return {lead, 1};
  if (size == 1 || size > 4 || size > std::ssize(text)) return {};
  char32_t code = lead & (0x7F >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if (!continues_character(byte)) return {};
    code = code << 6 | (byte & 0x3F);
  }
  constexpr char32_t least_for_size[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < least_for_size[size] || code > 0x10FFFF || is_surrogate || code == 0xFFFE || code == 0xFFFF)
    return {};
  return {code, size};
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, size] = first_character(text);
    const bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    result += size == 0 ? "\xEF\xBF\xBD" : is_control ? " " : text.substr(0, size);
    text.remove_prefix(std::max(size, 1));
  }
  return result;
}

int character_count(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), continues_character);
}

}  // namespace wengert::report
