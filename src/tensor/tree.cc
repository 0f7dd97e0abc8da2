#include "wengert/tensor/tree.h"

#include <algorithm>

#include "base/fail.h"

namespace wengert::detail {
namespace {

std::string_view nth_name(std::string_view names, std::int64_t position) {
  for (; position > 0; --position) names.remove_prefix(names.find(',') + 1);
  names.remove_prefix(names.find_first_not_of(' '));
  return names.substr(0, names.find_first_of(", "));
}

std::vector<std::string> leaf_names(TreeRef tree) {
  std::vector<std::string> names;
  for_each_leaf(tree, [&](Tensor& /*tensor*/, const Leaf& leaf) { names.push_back(leaf.name()); });
  return names;
}

}  // namespace

std::string Walker::path() const {
  std::string text;
  for (const Step* step = step_; step != nullptr; step = step->parent) {
    if (step != step_) text.insert(0, ".");
    text.insert(0, step->position < 0    ? std::string(step->names)
                   : step->names.empty() ? std::to_string(step->position)
                                         : std::string(nth_name(step->names, step->position)));
  }
  return text;
}

void for_each_leaf(TreeRef tree, FunctionRef<void(Tensor&, const Leaf&)> visit) {
  struct Visitor final : Walker {
    explicit Visitor(FunctionRef<void(Tensor&, const Leaf&)> visit) : visit(visit) {}
    void on_tensor(Tensor& tensor) override {
      const bool was_frozen = tensor.is_frozen();
      visit(tensor, Leaf(*this));
      set_frozen(tensor, was_frozen);
    }
    FunctionRef<void(Tensor&, const Leaf&)> visit;
  } visitor(visit);
  tree.walk(visitor);
}

void for_each_trained(TreeRef tree, FunctionRef<void(Tensor&)> visit) {
  for_each_leaf(tree, [&](Tensor& tensor, const Leaf& leaf) {
    if (tree::is_trained(tensor, leaf)) visit(tensor);
  });
}

void mark_frozen(TreeRef tree, FunctionRef<bool(const Tensor&, const Leaf&)> is_frozen) {
  struct Marker final : Walker {
    explicit Marker(FunctionRef<bool(const Tensor&, const Leaf&)> is_frozen) : is_frozen(is_frozen) {}
    void on_tensor(Tensor& tensor) override { set_frozen(tensor, is_frozen(tensor, Leaf(*this))); }
    FunctionRef<bool(const Tensor&, const Leaf&)> is_frozen;
  } marker(is_frozen);
  tree.walk(marker);
}

void unfreeze(TreeRef tree) {
  mark_frozen(tree, [](const Tensor& /*tensor*/, const Leaf& /*leaf*/) { return false; });
}

std::vector<Tensor> leaves(TreeRef tree) {
  struct Collector final : Walker {
    void on_tensor(Tensor& tensor) override { set_frozen(tensors.emplace_back(tensor), false); }
    std::vector<Tensor> tensors;
  } collector;
  tree.walk(collector);
  return std::move(collector.tensors);
}

void set_leaves(TreeRef tree, std::span<const Tensor> tensors) {
  std::size_t count = 0;
  for_each_leaf(tree, [&](Tensor& tensor, const Leaf& /*leaf*/) {
    if (count++ < tensors.size()) tensor = tensors[count - 1];
  });
  if (count != tensors.size())
    fail(ErrorKind::value, "the tree has {} tensors, but {} were given for it.", count, tensors.size());
}

void check_same_structure(TreeRef a, TreeRef b) {
  const std::vector<std::string> first = leaf_names(a), second = leaf_names(b);
  const auto [in_first, in_second] = std::ranges::mismatch(first, second);
  if (in_first == first.end() && in_second == second.end()) return;
  const auto describe = [](auto name, auto end) {
    return name == end ? "nothing more" : fmt::format("\"{}\"", *name);
  };
  fail(ErrorKind::value, "the trees differ: where one has {}, the other has {}.",
       describe(in_first, first.end()), describe(in_second, second.end()));
}

}  // namespace wengert::detail
