#include "wengert/nn/selection.h"

#include <fnmatch.h>

#include <algorithm>

namespace wengert::nn {
namespace {

bool pattern_selects(const std::string& pattern, const std::string& name) {
  return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         ::fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

}  // namespace

bool Selection::contains(const std::string& name, const Shape& shape) const {
  if (test_) return test_(name, shape);
  return std::ranges::any_of(patterns_,
                             [&](const std::string& pattern) { return pattern_selects(pattern, name); });
}

std::vector<std::string> Selection::unmatched(const std::vector<std::string>& names) const {
  std::vector<std::string> patterns = patterns_;
  std::erase_if(patterns, [&](const std::string& pattern) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return pattern_selects(pattern, name); });
  });
  return patterns;
}

}  // namespace wengert::nn
