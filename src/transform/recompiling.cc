#include "transform/recompiling.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/fail.h"

namespace wengert {
namespace {

// Empty if the two are alike.
std::string describe_tensor_change(const Plan::Port& before, const Tensor& tensor) {
  const Spec old_spec{before.layout.shape, before.layout.dtype, before.device};
  const Layout& layout = as_concrete(tensor)->array.layout;
  if (old_spec != tensor.spec()) return fmt::format("changed from {} to {}", old_spec, tensor.spec());
  if (same_addresses(before.layout, layout)) return "";
  return fmt::format("changed its strides from {} to {}", before.layout.strides, layout.strides);
}

}  // namespace

std::string describe_change(const detail::CompileCache::Call& call, const FlatArguments& arguments,
                            const Key& key, const CompiledCall& before) {
  const auto &words = arguments.key.words(), &old_words = key.words();
  if (words[0] != old_words[0])
    return fmt::format("the thread count changed from {} to {}", old_words[0], words[0]);
  if (words[1] != old_words[1])
    return fmt::format("the number of ranks changed from {} to {}", old_words[1], words[1]);
  if (words == old_words) {
    return before.serves(arguments) ? "another thread met the same arguments at the same time"
                                    : "an argument became const, or ceased to be";
  }
  const std::size_t difference = std::ranges::mismatch(words, old_words).in1 - words.begin();
  const std::size_t position = std::ranges::upper_bound(arguments.ends, difference) - arguments.ends.begin();
  if (position == call.arguments.size()) return "the number of arguments changed";

  const std::string argument =
      position == 0 ? "the function itself" : fmt::format("argument {}", position - 1);
  const std::vector<Plan::Port>& inputs = before.program().plan()->inputs;
  std::string reason;
  std::size_t input = 0;
  for (const detail::CompileCache::Argument& each : call.arguments.first(position + 1)) {
    detail::for_each_leaf(each.tree, [&](Tensor& tensor, const Leaf& leaf) {
      if (!reason.empty() || input == inputs.size()) return;
      reason = describe_tensor_change(inputs[input++], tensor);
      if (!reason.empty() && !leaf.name().empty()) reason = fmt::format("({}) {}", leaf.name(), reason);
    });
  }
  return fmt::format("{} {}", argument,
                     reason.empty() ? "changed a plain value, its structure or its type" : reason);
}

void log_compile(int count, const std::string& reason) {
  const char* const setting = std::getenv("WENGERT_LOG_COMPILES");
  if (reason.empty() || setting == nullptr || *setting == '\0' || std::string_view(setting) == "0") return;
  // Unlike fmt::print, it does not throw if nobody is listening.
  std::fputs(fmt::format("wengert: a compiled function was traced {} times: {}.\n", count, reason).c_str(),
             stderr);
}

}  // namespace wengert
