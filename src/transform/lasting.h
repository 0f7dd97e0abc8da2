#pragma once

#include <mutex>
#include <set>
#include <string>

namespace wengert {

/// A copy of `name` that is kept for good. A Site only points to its text, and tapes and plans keep Sites.
inline const char* lasting(std::string name) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return names->insert(std::move(name)).first->c_str();
}

}  // namespace wengert
