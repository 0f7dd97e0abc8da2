#pragma once

#include "graph/primitives.h"

namespace wengert {

/// The code of a Callback that fails unless its one operand, an i64 scalar that is never negative, is 0. Its
/// result is a boolean that means nothing.
///
/// It is the one kind of Callback that a GPU takes: a kernel makes the test, and the host throws.
struct Guard {
  std::function<void(std::int64_t code)> raise;

  void operator()(std::byte* const* addresses) const {
    if (const auto code = *reinterpret_cast<const std::int64_t*>(addresses[0]); code != 0) raise(code);
    *addresses[1] = {};
  }
};

/// The code of `op`, if that is a Callback which runs a `Code`.
template <class Code>
const Code* callback_code(const Op& op) {
  const auto* callback = std::get_if<prim::Callback>(&op);
  return callback == nullptr ? nullptr : callback->code->run.target<Code>();
}

inline bool is_guard(const Op& op) { return callback_code<Guard>(op) != nullptr; }

}  // namespace wengert
