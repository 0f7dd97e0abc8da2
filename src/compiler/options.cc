#include "compiler/options.h"

#include <cstdlib>
#include <map>
#include <sstream>

#include "base/fail.h"
#include "base/process_lock.h"

namespace wengert {
namespace {

const std::map<std::string_view, bool CompilerOptions::*>& switches() {
  return made_once([] {
    return std::map<std::string_view, bool CompilerOptions::*>{
        {"simplify", &CompilerOptions::simplify},         {"fuse", &CompilerOptions::fuse},
        {"recompute", &CompilerOptions::recompute},       {"deinterleave", &CompilerOptions::deinterleave},
        {"fuse_lookups", &CompilerOptions::fuse_lookups}, {"tile", &CompilerOptions::tile},
        {"transpose", &CompilerOptions::transpose},       {"split_scan", &CompilerOptions::split_scan},
        {"overlap", &CompilerOptions::overlap},           {"generate", &CompilerOptions::generate}};
  });
}

CompilerOptions from_environment() {
  CompilerOptions options;
  const char* setting = std::getenv("WENGERT_DISABLE");
  std::istringstream names(setting != nullptr ? setting : "");
  for (std::string name; std::getline(names, name, ',');) {
    const auto found = switches().find(name);
    if (found == switches().end()) {
      std::string known;
      for (const auto& [each, member] : switches()) (known += known.empty() ? "" : ", ") += each;
      fail(ErrorKind::value, "WENGERT_DISABLE names \"{}\", but the passes are {}.", name, known);
    }
    options.*found->second = false;
  }
  return options;
}

}  // namespace

CompilerOptions& compiler_options() {
  static thread_local CompilerOptions options = from_environment();
  return options;
}

}  // namespace wengert
