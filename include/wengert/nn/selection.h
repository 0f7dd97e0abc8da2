#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <vector>

#include "wengert/base/shape.h"

namespace wengert::nn {

/// Some of a model's tensors, chosen by name or by a test. By default, none.
///
///     nn::Selection head = "head";                   // head.weight, head.bias
///     nn::Selection norms = {"*.norm", "blocks.[01]"};
///     nn::Selection early = [](const std::string& name) { return name < "layer3"; };
///     nn::Selection vectors = [](const std::string& name, const Shape& shape) { return shape.size() < 2; };
///
/// A pattern is a shell's, in which `*` also matches dots. Naming a layer selects all that is in it.
class Selection {
 public:
  using Test = std::function<bool(const std::string& name, const Shape& shape)>;

  Selection() = default;
  Selection(const char* pattern) : patterns_{pattern} {}
  Selection(std::string pattern) : patterns_{std::move(pattern)} {}
  Selection(std::initializer_list<std::string> patterns) : patterns_(patterns) {}
  template <class F>
  requires std::is_invocable_r_v<bool, F, const std::string&, const Shape&> Selection(F test)
      : test_(std::move(test)) {}

  template <std::predicate<const std::string&> F>
  Selection(F test) : test_([test](const std::string& name, const Shape& /*shape*/) { return test(name); }) {}

  bool contains(const std::string& name, const Shape& shape) const;
  /// The patterns that select none of `names`. Such a one is misspelt, and would have no effect in silence.
  std::vector<std::string> unmatched(const std::vector<std::string>& names) const;

 private:
  std::vector<std::string> patterns_;
  Test test_;
};

}  // namespace wengert::nn
