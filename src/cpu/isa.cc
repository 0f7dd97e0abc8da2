#include "cpu/isa.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "base/fail.h"
#include "base/process_lock.h"

namespace wengert::kernels {
namespace {

struct InstructionSet {
  std::string_view name;
  std::int64_t target;
};

// Best first.
constexpr InstructionSet known[] = {
#if defined(__x86_64__)
    {"avx512", HWY_AVX3},
    {"avx2", HWY_AVX2},
#elif defined(__aarch64__)
    {"neon", HWY_NEON},
#endif
    {"baseline", HWY_STATIC_TARGET}};

const InstructionSet* best_allowed() {
  const char* setting = std::getenv("WENGERT_MAX_ISA");
  if (setting == nullptr || *setting == '\0') return std::begin(known);
  std::vector<std::string_view> names;
  for (const InstructionSet& set : known) {
    if (set.name == setting) return &set;
    names.push_back(set.name);
  }
  fail(ErrorKind::value, "WENGERT_MAX_ISA is \"{}\", but must be one of: {}.", setting,
       fmt::join(names, ", "));
}

std::span<const InstructionSet> available() {
  const auto& [sets, count] = made_once([] {
    std::vector<InstructionSet> found(best_allowed(), std::end(known));
    std::erase_if(found, [](const InstructionSet& set) {
      return set.target != HWY_STATIC_TARGET && (hwy::SupportedTargets() & set.target) == 0;
    });
    // The baseline may be one of the others, as NEON is.
    if (found.size() > 1 && found.end()[-2].target == HWY_STATIC_TARGET) found.pop_back();
    hwy::DisableTargets(found.front().target - 1);
    // Not on the heap, where a plugin that is unloaded would leave it.
    std::array<InstructionSet, std::size(known)> kept{};
    std::ranges::copy(found, kept.begin());
    return std::pair(kept, found.size());
  });
  return std::span(sets).first(count);
}

}  // namespace

std::vector<std::string_view> instruction_sets() {
  std::vector<std::string_view> names;
  for (const InstructionSet& set : available()) names.push_back(set.name);
  return names;
}

void use_instruction_set(std::string_view name) {
  for (const InstructionSet& set : available()) {
    if (set.name == name) return hwy::DisableTargets(set.target - 1);
  }
  fail(ErrorKind::value, "this processor has no instruction set \"{}\". It has: {}.", name,
       fmt::join(instruction_sets(), ", "));
}

}  // namespace wengert::kernels
