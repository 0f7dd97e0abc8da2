#include "wengert/nn/modes.h"

#include "base/fail.h"

namespace wengert::nn::detail {

using wengert::detail::TreeRef;
using wengert::detail::Walker;

void set_mode(TreeRef model, Mode mode) {
  struct Setter final : Walker {
    explicit Setter(Mode wanted) : wanted(wanted) {}
    void on_tensor(Tensor& /*tensor*/) override {}
    void on_mode(Mode& mode) override { mode = wanted; }
    Mode wanted;
  } setter(mode);
  model.walk(setter);
}

void set_frozen(TreeRef model, bool frozen) {
  mark_frozen(model, [&](const Tensor& /*tensor*/, const Leaf& leaf) { return frozen && !leaf.is_state(); });
}

void set_frozen(TreeRef model, bool frozen, const Selection& chosen) {
  std::vector<std::string> names;
  std::vector<bool> marks;
  for_each_leaf(model, [&](const Tensor& tensor, const Leaf& leaf) {
    const bool is_chosen = chosen.contains(leaf.name(), tensor.shape());
    if (is_chosen) names.push_back(leaf.name());
    marks.push_back(is_chosen ? frozen && !leaf.is_state() : tensor.is_frozen());
  });
  constexpr const char* hint = "wg::nn::summary(model) lists the names.";
  if (const auto patterns = chosen.unmatched(names); !patterns.empty())
    fail(ErrorKind::value, "no tensor's name matches \"{}\".\n  {}", patterns[0], hint);
  if (names.empty()) fail(ErrorKind::value, "no tensor's name was chosen.\n  {}", hint);
  auto mark = marks.begin();
  mark_frozen(model, [&](const Tensor& /*tensor*/, const Leaf& /*leaf*/) -> bool { return *mark++; });
}

}  // namespace wengert::nn::detail
