#pragma once

// JSON as a stream of items, so that no reader builds a tree, and nesting costs nothing.

#include "io/input.h"
#include "wengert/base/function_ref.h"

namespace wengert::io {

struct JsonItem {
  /// `end` closes an object or a list.
  enum class Kind { object, list, end, text, integer, real, boolean, null };

  Kind kind;
  int depth;             ///< The objects and lists around it.
  std::string_view key;  ///< Its own, if it is a member of an object.
  std::string_view text = {};
  std::int64_t integer = 0;  ///< Also 0 or 1 for a boolean.
  double real = 0;           ///< Also "-0", and whole numbers beyond i64.
};

/// A bound on the lines of a long text, which a parser would hold several times over.
struct LineLimit {
  std::string_view key;  ///< Of the member whose value is the text.
  /// What is wrong with line `number`, counting from 0, of `length` bytes. Empty if nothing is.
  std::string (*objection)(std::size_t number, std::size_t length) = nullptr;
};

/// Throws Error if `size` bytes of JSON from `offset` on nest too deeply, have a "shape" of too many axes, or
/// pass the limit on `lines`. It takes a small buffer and a fraction of the time of parsing, so such a file
/// is refused cheaply.
void check_json_limits(const Input& input, std::int64_t offset, std::int64_t size,
                       const LineLimit& lines = {});

/// Visits the items in order, whatever the locale. Throws Error, which calls `text` `subject`, at bad syntax.
void parse_json(const std::string& path, std::string_view subject, std::string_view text,
                FunctionRef<void(const JsonItem&)> visit);

/// `text` as a JSON string. Throws Error unless it is UTF-8.
std::string json_string(const std::string& text);

}  // namespace wengert::io
