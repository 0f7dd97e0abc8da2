#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "embedding/host.h"

namespace {

constinit std::atomic<std::int64_t> mallocs = 0, live = 0, news = 0, first_failure = 0, last_failure = -1;

void* try_new(std::size_t bytes, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
  if (const std::int64_t request = news++; request >= first_failure && request <= last_failure)
    return nullptr;
  const auto unit = static_cast<std::size_t>(alignment);
  void* block = std::aligned_alloc(unit, (std::max<std::size_t>(bytes, 1) + unit - 1) / unit * unit);
  live += static_cast<int>(block != nullptr);
  return block;
}

void* new_or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void count_delete(void* block) {
  live -= static_cast<int>(block != nullptr);
  std::free(block);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
#ifdef __SANITIZE_ADDRESS__
extern "C" void __sanitizer_malloc_hook(const volatile void* /*block*/, std::size_t /*bytes*/) { ++mallocs; }
#else
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) { return ++mallocs, __libc_malloc(bytes); }
void* calloc(std::size_t count, std::size_t bytes) { return ++mallocs, __libc_calloc(count, bytes); }
void* realloc(void* block, std::size_t bytes) { return ++mallocs, __libc_realloc(block, bytes); }
void* aligned_alloc(std::size_t alignment, std::size_t bytes) {
  return ++mallocs, __libc_memalign(alignment, bytes);
}
}
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)

void* operator new(std::size_t bytes) { return new_or_throw(try_new(bytes)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return new_or_throw(try_new(bytes, alignment));
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return try_new(bytes); }
void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return try_new(bytes, alignment);
}

void operator delete(void* block) noexcept { count_delete(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { count_delete(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { count_delete(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  count_delete(block);
}

namespace wengert::testing {

std::int64_t allocation_count() { return mallocs; }

std::int64_t live_blocks() { return live; }

Shortage::Shortage(std::int64_t first, std::int64_t count) {
  news = 0;
  first_failure = first;
  last_failure = first + count - 1;
}

Shortage::~Shortage() { last_failure = -1; }

std::int64_t Shortage::requests() { return news; }

}  // namespace wengert::testing
