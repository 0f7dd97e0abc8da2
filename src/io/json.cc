#include "io/json.h"

#include <algorithm>
#include <clocale>
#include <nlohmann/json.hpp>

#include "io/blocks.h"
#include "io/limits.h"
#include "io/reading.h"

namespace wengert::io {
namespace {

using Json = nlohmann::json;
using Kind = JsonItem::Kind;

/// Follows only strings and brackets. Whether the rest is JSON is for the parser to say.
class LimitScanner {
 public:
  LimitScanner(const std::string& path, const LineLimit& lines) : path_(path), lines_(lines) {}

  void scan(std::string_view bytes) {
    for (const char byte : bytes) {
      if (is_in_string_) {
        take_in_string(byte);
      } else if (!is_plain(byte) || (byte == ',' && axes_ > 0)) {
        take_punctuation(byte);
      }
    }
  }

 private:
  // Longer than any key that is looked for.
  static constexpr std::size_t longest_kept = 32;

  static bool is_plain(char byte) { return byte > '"' ? byte < '[' && byte != ':' : byte == ' '; }

  void take_in_string(char byte) {
    if (byte == '"' && !is_escaped_) {
      is_in_string_ = false;
      if (std::exchange(is_limited_, false) && line_length_ > 0) end_line();
      return;
    }
    if (is_limited_) take_in_line(byte);
    is_escaped_ = byte == '\\' && !is_escaped_;
    if (last_string_.size() < longest_kept) last_string_ += byte;
  }

  // An escape counts as the one byte that it is at least, so no text within the limit is refused.
  void take_in_line(char byte) {
    constexpr int digits_of_code = 4;
    if (digits_left_ > 0) {
      --digits_left_;
    } else if (!is_escaped_) {
      ++line_length_;
    } else if (byte == 'u') {
      digits_left_ = digits_of_code;
    } else if (byte == 'n') {
      --line_length_;
      end_line();
    }
  }

  void end_line() {
    const std::string objection = lines_.objection(line_count_++, std::exchange(line_length_, 0));
    if (!objection.empty()) reject(ErrorKind::format, path_, "{}", objection);
  }

  void take_punctuation(char byte) {
    switch (byte) {
      case '"':
        is_in_string_ = true;
        last_string_.clear();
        break;
      case ':': is_limited_ = lines_.objection != nullptr && last_string_ == lines_.key; break;
      case '[':
      case '{':
        if (++depth_ > max_json_depth)
          reject(ErrorKind::format, path_, "its JSON nests deeper than the limit of {}.", max_json_depth);
        axes_ = byte == '[' && last_string_ == "shape" ? 1 : 0;
        last_string_.clear();
        is_limited_ = false;
        break;
      case ']':
      case '}':
        --depth_;
        axes_ = 0;
        break;
      case ',':
        if (++axes_ > max_rank)
          reject(ErrorKind::format, path_, "a shape has more axes than the limit of {}.", max_rank);
        break;
      // The parser would take this for the end, and ignore the rest.
      case '\0': reject(ErrorKind::format, path_, "it has a zero byte, which JSON in UTF-8 cannot have.");
      default: break;
    }
  }

  const std::string& path_;
  const LineLimit& lines_;
  bool is_in_string_ = false, is_escaped_ = false;
  std::string last_string_;  // Its start.
  bool is_limited_ = false;  // From the key of the limited text to its end.
  std::size_t line_count_ = 0, line_length_ = 0;
  int digits_left_ = 0;  // Of an escape such as \u00e9.
  int depth_ = 0;
  int axes_ = 0;  // So far, within a shape.
};

/// The parser reads numbers with strtod, which follows the thread's locale.
class ClassicLocaleScope {
 public:
  ClassicLocaleScope() : previous_(::uselocale(classic())) {}
  ~ClassicLocaleScope() { ::uselocale(previous_); }
  ClassicLocaleScope(const ClassicLocaleScope&) = delete;
  ClassicLocaleScope& operator=(const ClassicLocaleScope&) = delete;

 private:
  static locale_t classic() {
    static auto* const locale = ::newlocale(LC_ALL_MASK, "C", nullptr);
    return locale;
  }

  locale_t previous_;
};

/// What nlohmann::json calls as it parses.
class Events {
 public:
  Events(const std::string& path, std::string_view subject, FunctionRef<void(const JsonItem&)> visit)
      : path_(path), subject_(subject), visit_(visit) {}

  bool key(std::string& text) {
    key_.swap(text);
    return true;
  }
  bool start_object(std::size_t /*size*/) { return emit({Kind::object, depth_++, key_}); }
  bool start_array(std::size_t /*size*/) { return emit({Kind::list, depth_++, key_}); }
  bool end_object() { return emit({Kind::end, --depth_, {}}); }
  bool end_array() { return end_object(); }
  bool string(std::string& text) { return emit({Kind::text, depth_, key_, text}); }
  bool boolean(bool value) { return emit({Kind::boolean, depth_, key_, {}, value ? 1 : 0}); }
  bool null() { return emit({Kind::null, depth_, key_}); }
  bool binary(Json::binary_t& /*bytes*/) { return null(); }  // Only binary formats have these.
  bool number_float(double value, const std::string& /*text*/) { return real(value); }
  bool number_unsigned(std::uint64_t value) {
    return value > INT64_MAX ? real(static_cast<double>(value)) : integer(static_cast<std::int64_t>(value));
  }
  /// Called for whole numbers with a minus sign.
  bool number_integer(std::int64_t value) { return value == 0 ? real(-0.0) : integer(value); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) {
    const std::string_view cause = error.what();  // It starts with an identifier in brackets.
    const std::string quoted = shown(cause.substr(cause.find(' ') + 1));
    reject(ErrorKind::format, path_, "{} is not valid JSON: {}.", subject_,
           quoted.substr(1, quoted.size() - 2));
  }

 private:
  bool integer(std::int64_t value) { return emit({Kind::integer, depth_, key_, {}, value}); }
  bool real(double value) { return emit({Kind::real, depth_, key_, {}, 0, value}); }
  bool emit(const JsonItem& item) {
    visit_(item);
    key_.clear();
    return true;
  }

  const std::string& path_;
  std::string_view subject_;
  FunctionRef<void(const JsonItem&)> visit_;
  int depth_ = 0;
  std::string key_;
};

}  // namespace

void check_json_limits(const Input& input, std::int64_t offset, std::int64_t size, const LineLimit& lines) {
  LimitScanner scanner(input.path(), lines);
  for (std::int64_t done = 0; done < size; done += block_size)
    scanner.scan(input.text(offset + done, std::min(block_size, size - done)));
}

void parse_json(const std::string& path, std::string_view subject, std::string_view text,
                FunctionRef<void(const JsonItem&)> visit) {
  const ClassicLocaleScope locale;
  Events events(path, subject, visit);
  Json::sax_parse(text, &events);
}

std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail(ErrorKind::value, "{} is not valid UTF-8.", shown(text));
  }
}

}  // namespace wengert::io
