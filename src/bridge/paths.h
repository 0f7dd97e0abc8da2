#pragma once

#include <exception>

#include "bridge/probe.h"
#include "wengert/bridge/map.h"
#include "wengert/scalar/memory.h"

namespace wengert::bridge {

/// The paths through a mapped function, as a tree of its branches. C++ cannot resume a function from a
/// branch, so each new path runs it again from the start.
class Paths : public scalar::detail::Current<Paths> {
 public:
  /// What the function does between two branches.
  struct Node {
    enum class End : std::uint8_t { unknown, branch, results, failure };

    int parent = -1, depth = 0;
    std::int64_t steps_before = 0;
    End end = End::unknown;
    Ids steps;
    Ids captures;  ///< In order. A tensor that the function computes is a new one each time that it runs.
    Id condition = 0;
    int if_false = 0;  ///< The node after that one is for a condition that holds.
    Ids results;
    std::exception_ptr failure;
  };

  Paths(detail::MapFunction function, std::span<const Tensor> arguments, const Shape& shape, DType precision);

  /// Traces the path of one element, if it is new, and returns its last node. Gives up, with -1, if the
  /// function captures a tensor that cannot be read.
  int follow(std::int64_t element);
  /// Traces paths, the shortest first, until there are no more within the limits. If `has_no_elements`, one
  /// with results is enough, since only their types matter.
  void trace_blindly(const MapOptions& limits);

  /// A parent comes before its children.
  const std::vector<Node>& nodes() const { return nodes_; }
  bool is_complete() const { return unknown_count_ == 0; }
  /// The steps on the path of an element, on average over those that were followed.
  double mean_length() const { return static_cast<double>(steps_followed_) / elements_followed_; }

  Expressions expressions;

  // The rest serves Mapped.

  /// Throws Error outside a map.
  static Paths& current();
  detail::MapValue call(Function function, std::initializer_list<detail::MapValue> operands);
  detail::MapValue capture(const Tensor& tensor);
  bool branch(const detail::MapValue& condition);
  bool is_blind() const { return limits_ || !expressions.are_inputs_readable(); }
  /// Whether the arguments could be read, but are empty.
  bool has_no_elements() const { return is_empty_ && expressions.are_inputs_readable(); }

 private:
  /// Thrown through the function, to leave it where no more is to be traced.
  struct Stop {};

  /// Runs the function down to `node`, and on from there.
  void run(int node);
  void finish(const std::vector<detail::MapValue>& results);
  void enter(std::size_t position);
  /// Makes the last node a branch, and chooses a side.
  void divide(Id condition);
  [[noreturn]] void stop();
  bool is_on_new_ground() const { return position_ + 1 == route_.size(); }
  Id id_of(const detail::MapValue& value);
  static detail::MapValue value_of(Id id) { return {0, base() + id}; }

  detail::MapFunction function_;
  Site site_ = CallScope::current();
  std::vector<detail::MapValue> arguments_;
  std::vector<Node> nodes_;
  Probe probe_;
  bool is_empty_;
  int unknown_count_ = 1;
  std::optional<MapOptions> limits_;  ///< Of `trace_blindly`, once that has begun.
  std::int64_t steps_followed_ = 0, elements_followed_ = 0;

  // The run in progress.
  std::vector<int> route_;
  std::size_t position_ = 0, captures_seen_ = 0, first_new_position_ = 0, repeats_ = 0;
  std::unordered_map<Id, bool> outcomes_;
  bool is_stopped_ = false;
};

}  // namespace wengert::bridge
