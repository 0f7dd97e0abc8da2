#pragma once

namespace wengert {

/// Hands back to the system the memory that this thread and the process keep for reuse, and the heap's free
/// pages. Tensors and compiled functions are unaffected, but the next calls allocate again.
void release_memory();

}  // namespace wengert
