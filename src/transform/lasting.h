#pragma once

#include <set>
#include <string>

#include "base/process_lock.h"

namespace wengert {

/// A copy of `name` that is kept for good. A Site only points to its text, and tapes and plans keep Sites.
inline const char* lasting(std::string name) {
  const ProcessLock lock;
  return made_once([] { return std::set<std::string>(); }).insert(std::move(name)).first->c_str();
}

}  // namespace wengert
