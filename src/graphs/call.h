#pragma once

#include <algorithm>

#include "base/fail.h"
#include "graphs/node.h"

namespace wengert::graphs {

/// What lowering fixes.
struct Setting {
  const Lengths& lengths;
  Mode mode = Mode::evaluation;
  Device device = cpu;
  /// Checks each index that is not known to be in range, since nodes from a file may have left that out.
  bool guards_indices = true;
};

/// The word in an attribute for each value of an enum.
template <class Enum>
using Words = std::initializer_list<std::pair<std::string_view, Enum>>;

/// A node being applied. Its definition takes operands and attributes from here, and any that are missing,
/// left over or of the wrong kind are Errors.
class Call {
 public:
  Call(const Node& node, Tensors operands, const Setting& setting)
      : node(node), setting(setting), operands_(std::move(operands)) {}

  const Tensor& operator[](std::size_t position);
  /// Holds nothing if there are not so many.
  Tensor optional(std::size_t position);
  const Tensors& operands();
  /// An operand that must be a state node, and its next value.
  const Tensor& state(std::size_t position);
  void assign(std::size_t position, Tensor value);
  const Body& body(std::size_t position);

  bool has(std::string_view key) const { return node.attributes.contains(key); }
  const Attributes& attributes();
  Quantity number(std::string_view key);
  std::int64_t integer(std::string_view key, std::optional<std::int64_t> otherwise = {});
  /// An integer that fits an `int`, such as an axis.
  int small(std::string_view key, std::optional<int> otherwise = {});
  double real(std::string_view key, std::optional<double> otherwise = {});
  bool flag(std::string_view key, std::optional<bool> otherwise = {});
  const std::string& text(std::string_view key);
  /// One integer stands for a list of one.
  std::vector<std::int64_t> integers(std::string_view key);
  Dims dims(std::string_view key) { return Dims(integers(key)); }
  Size2d size(std::string_view key, std::optional<Size2d> otherwise = {});
  DType dtype(std::string_view key, std::optional<DType> otherwise = {});

  template <class Enum>
  Enum word(std::string_view key, Words<Enum> words,
            std::optional<std::type_identity_t<Enum>> otherwise = {}) {
    if (otherwise && !has(key)) return *otherwise;
    std::string choices;
    for (const auto& [word, value] : words) {
      if (word == text(key)) return value;
      choices += fmt::format("{}{}", choices.empty() ? "" : ", ", word);
    }
    reject(key, "one of " + choices);
  }

  /// Throws Error if something was not taken.
  void finish() const;
  /// `the node "sum" on f32[8, 2], where batch = 8`
  std::string description() const;

  const Node& node;
  const Setting& setting;
  std::vector<std::size_t> states;                          ///< The positions given to `state`.
  std::vector<std::pair<std::size_t, Tensor>> assignments;  ///< By the operand's position.

 private:
  [[noreturn]] static void reject(std::string_view key, std::string_view wanted);
  const Attribute& take(std::string_view key);
  Quantity number_in(const Attribute& attribute, std::string_view key) const;
  std::int64_t integer_in(const Attribute& attribute, std::string_view key) const;

  Tensors operands_;
  std::size_t operands_taken_ = 0, bodies_taken_ = 0;
  std::vector<const Attribute*> attributes_taken_;
  bool takes_any_attribute_ = false;
};

}  // namespace wengert::graphs
