#pragma once

#include <cstddef>

namespace wengert {

/// Frees the large blocks that this thread and the process keep for reuse.
void free_large_blocks();
/// Frees the small ones that this thread keeps.
void free_small_blocks();

/// Hands the heap's free pages back to the system. The heap is the whole program's, whose other threads wait
/// meanwhile, for a time that grows with its size.
void trim_heap();

/// Whether `bytes` would be a large part of the process's resident memory.
bool is_large_for_process(std::size_t bytes);

}  // namespace wengert
