#pragma once

// Users' text, made fit to show.

#include <string>

namespace wengert::report {

/// Valid UTF-8 on one line: control characters become spaces, and bytes that are no character become U+FFFD.
std::string printable(std::string_view text);

/// The number of characters in valid UTF-8.
int character_count(std::string_view text);

}  // namespace wengert::report
