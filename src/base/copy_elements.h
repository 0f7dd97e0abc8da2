#pragma once

#include <cstddef>

#include "base/layout.h"

namespace wengert {

/// Copies between host arrays of one shape and type that do not overlap. It needs no plan, and so no memory.
void copy_elements(std::byte* target, const Layout& to, const std::byte* source, const Layout& from);

}  // namespace wengert
