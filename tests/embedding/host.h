#pragma once

// What a program that embeds the library can see of it, and do to it.

#include <cstdint>
#include <string>
#include <vector>

#include "wengert/base/function_ref.h"

namespace wengert::testing {

/// How often any thread has called `malloc` or its kin, through `new` or not.
std::int64_t allocation_count();
/// How many blocks from `new` have not been deleted.
std::int64_t live_blocks();

/// While one lives, `count` calls of `new` on any thread fail, after `first` that succeed.
class Shortage {
 public:
  Shortage(std::int64_t first, std::int64_t count);
  ~Shortage();
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;

  /// The calls so far.
  static std::int64_t requests();
};

enum class Outcome : std::uint8_t { passed, failed, made_system_call, crashed_or_hung };

/// Runs `check` in a forked child.
Outcome in_child(FunctionRef<bool()> check);
/// In such a child: from here on, any system call ends it.
void forbid_system_calls();

/// A field of /proc/self/task/*/status, for each thread but the caller.
std::vector<std::string> status_of_other_threads(const std::string& field);

}  // namespace wengert::testing
