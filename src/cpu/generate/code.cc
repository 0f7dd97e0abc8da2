#include "cpu/generate/code.h"

#include <sys/mman.h>

#include <cstring>
#include <string>
#include <unordered_map>

#include "base/fail.h"
#include "base/process_lock.h"
#include "base/thread_instance.h"

namespace wengert::kernels {
namespace {

struct Loaded {
  std::weak_ptr<const Code>& entry_for(std::string_view bytes) {
    if (by_bytes.size() >= next_sweep) {
      std::erase_if(by_bytes, [](const auto& entry) { return entry.second.expired(); });
      next_sweep = 2 * by_bytes.size() + 64;
    }
    return by_bytes[std::string(bytes)];
  }

  std::unordered_map<std::string, std::weak_ptr<const Code>> by_bytes;
  std::size_t next_sweep = 0;
};

}  // namespace

Code::Code(std::string_view bytes)
    : size_(bytes.size()),
      pages_(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (pages_ == MAP_FAILED) fail(ErrorKind::memory, "there is no memory for {} bytes of code.", size_);
  std::memcpy(pages_, bytes.data(), size_);
}

Code::~Code() { munmap(pages_, size_); }

bool Code::make_executable() { return mprotect(pages_, size_, PROT_READ | PROT_EXEC) == 0; }

bool Code::is_permitted() {
  return made_once([] { return Code("probe").make_executable(); });
}

std::shared_ptr<const Code> Code::load(std::string_view bytes) {
  Loaded* const loaded = thread_instance<Loaded>();
  std::weak_ptr<const Code> unshared;
  std::weak_ptr<const Code>& entry = loaded != nullptr ? loaded->entry_for(bytes) : unshared;
  if (auto known = entry.lock()) return known;
  const std::shared_ptr<Code> code(new Code(bytes));
  if (!code->make_executable())
    fail(ErrorKind::memory,
         "the system refused to make code executable. WENGERT_DISABLE=generate needs none.");
  entry = code;
  return code;
}

}  // namespace wengert::kernels
