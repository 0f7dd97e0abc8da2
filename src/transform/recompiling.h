#pragma once

// Telling a user why a compiled function was traced again.

#include "transform/compiled_call.h"

namespace wengert {

/// The first thing that keeps `before`, which has `key`, from serving `call`.
std::string describe_change(const detail::CompileCache::Call& call, const FlatArguments& arguments,
                            const Key& key, const CompiledCall& before);

/// Prints the `reason` for a function's `count`th plan, if `WENGERT_LOG_COMPILES` asks for that.
void log_compile(int count, const std::string& reason);

}  // namespace wengert
