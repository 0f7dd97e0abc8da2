#include "graph/graph.h"

#include <algorithm>

#include "base/fail.h"
#include "wengert/scalar/functions.h"

namespace wengert {
namespace {

template <class Enum>
std::string word_for(Enum value, std::initializer_list<std::string_view> words) {
  const auto index = static_cast<std::size_t>(value);
  return index < words.size() ? std::string(words.begin()[index]) : std::to_string(index);
}

std::string name(prim::CheckIndex::Meaning meaning) {
  return word_for(meaning, {"position", "label", "start", "misfit"});
}
std::string name(prim::Conv::Role role) { return word_for(role, {"input", "weight", "output"}); }
std::string name(prim::Solve::Part part) { return word_for(part, {"whole", "lower", "upper"}); }

template <class Attribute>
std::string describe(const Attribute& attribute) {
  if constexpr (requires { attribute.attributes(); }) {
    std::string text;
    std::apply([&](const auto&... each) { ((text += (text.empty() ? "" : ", ") + describe(each)), ...); },
               attribute.attributes());
    return text;
  } else if constexpr (requires { attribute.begin()->attributes(); }) {
    std::string text;
    for (const auto& each : attribute) text += "(" + describe(each) + ")";
    return text;
  } else if constexpr (requires { name(attribute); }) {
    return std::string(name(attribute));
  } else if constexpr (std::is_same_v<Attribute, Size2d>) {
    return fmt::format("{}x{}", attribute.height, attribute.width);
  } else {
    return fmt::format("{}", attribute);
  }
}

}  // namespace

std::string name(Reduction reduction) { return word_for(reduction, {"sum", "prod", "max", "min"}); }

std::string to_string(const Op& op) {
  return std::visit(
      [](const auto& primitive) {
        const std::string attributes = describe(primitive);
        return std::string(primitive.name) + (attributes.empty() ? "" : "(" + attributes + ")");
      },
      op);
}

std::vector<Spec> OpGraph::specs(std::span<const Id> values) const {
  std::vector<Spec> list;
  list.reserve(values.size());
  for (const Id value : values) list.push_back(spec(value));
  return list;
}

OpGraph::Id OpGraph::add_input(const Spec& spec) {
  values_.push_back({spec});
  return inputs_.emplace_back(value_count() - 1);
}

OpGraph::Id OpGraph::add_constant(Array array, Device device) {
  values_.push_back({.spec = {array.layout.shape, array.layout.dtype, device},
                     .constant = static_cast<int>(constants_.size())});
  constants_.push_back(std::move(array));
  return value_count() - 1;
}

OpGraph::Id OpGraph::add(const Op& op, std::vector<Id> operands, const Site& site) {
  const std::vector<Spec> results = infer(op, specs(operands));
  const Id first = value_count();
  nodes_.push_back({op, std::move(operands), first, static_cast<int>(results.size()), site});
  for (const Spec& result : results)
    values_.push_back({.spec = result, .node = static_cast<int>(nodes_.size()) - 1});
  return first;
}

void OpGraph::remove_dead_nodes() {
  std::vector<bool> live(nodes_.size());
  const auto need = [&](Id value) {
    if (values_[value].node >= 0) live[values_[value].node] = true;
  };
  std::ranges::for_each(outputs, need);
  for (int index = static_cast<int>(nodes_.size()) - 1; index >= 0; --index) {
    live[index] = live[index] || can_fail(nodes_[index].op);
    if (live[index]) std::ranges::for_each(nodes_[index].operands, need);
  }
  int kept = 0;
  for (int index = 0; index < std::ssize(nodes_); ++index) {
    Node& node = nodes_[index];
    for (int result = 0; result < node.result_count; ++result) {
      values_[node.first_result + result].node = live[index] ? kept : -1;
    }
    if (live[index] && kept++ != index) nodes_[kept - 1] = std::move(node);
  }
  nodes_.resize(kept);
}

}  // namespace wengert
