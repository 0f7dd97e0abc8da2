#pragma once

// A node names an operation and keeps its attributes in words and formulas, so it holds at any length of the
// variable axes and in any release. To run, nodes are lowered to the engine's primitives (lower.h).

#include "graph/graph.h"
#include "graphs/formula.h"
#include "tensor/data.h"
#include "wengert/graphs/parts.h"

namespace wengert::graphs {

using nn::Mode;

inline constexpr Mode both_modes[] = {Mode::training, Mode::evaluation};
inline const char* word_for(Mode mode) { return mode == Mode::training ? "training" : "evaluation"; }

inline const char* word_for(NodeKind kind) {
  switch (kind) {
    case NodeKind::input: return "input";
    case NodeKind::parameter: return "parameter";
    case NodeKind::state: return "state";
    case NodeKind::constant: return "constant";
    case NodeKind::operation: break;
  }
  return "operation";
}

template <class T>
struct ForEachMode {
  T& operator[](Mode mode) { return mode == Mode::training ? training : evaluation; }
  const T& operator[](Mode mode) const { return mode == Mode::training ? training : evaluation; }

  T training, evaluation;
};

/// A result of a node.
struct Ref {
  int node = 0, result = 0;
  bool operator==(const Ref&) const = default;
};
using Refs = std::vector<Ref>;

class Call;
struct Body;

/// What the name of an operation stands for.
struct Definition {
  std::function<Tensors(Call&)> apply;
  const char* label = "operation";  ///< For a Site, so it outlives every plan.
  bool is_registered = false;       ///< The name is a user's.
  std::optional<Operation> operation = {};
  std::string obstacle = {};  ///< Why it cannot be saved, if so.
};

struct Node {
  std::string name;  ///< Empty in a Body.
  NodeKind kind = NodeKind::operation;

  std::string operation;
  std::shared_ptr<const Definition> definition;
  Refs operands;
  Attributes attributes;  ///< An input has a "shape" and a "dtype".
  std::vector<std::shared_ptr<const Body>> bodies;
  Site site;
  bool is_traced = false;    ///< Its numbers, or those of nodes after it, may stem from its operands' shapes.
  std::optional<Mode> only;  ///< If it was traced in one mode and not the other.

  int slot = -1;         ///< Among the inputs, or else among the tensors.
  bool is_weak = false;  ///< For a constant that is a plain number.
  /// At two sets of typical lengths, so that it shows which axes vary. The second is empty if none does.
  std::vector<Spec> results, other_results;

  bool has_tensor() const { return kind != NodeKind::input && kind != NodeKind::operation; }
};

/// The graph inside a node, such as a loop's. A Ref counts its inputs, and then its nodes.
struct Body {
  int input_count = 0;
  std::vector<Node> nodes;
  Refs outputs;
};

// The operations that the graph itself gives a meaning to.
inline constexpr const char* identity_operation = "identity";
inline constexpr const char* number_operation = "number";
inline constexpr const char* literal_operation = "core.literal";
inline constexpr const char* assign_operation = "core.assign";    ///< (state, its next value)
inline constexpr const char* by_mode_operation = "core.by_mode";  ///< (in training, in evaluation)
inline constexpr const char* control_operation = "core.control";
inline constexpr const char* custom_rule_operation = "core.custom_rule";

}  // namespace wengert::graphs
