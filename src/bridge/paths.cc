#include "bridge/paths.h"

#include <algorithm>
#include <queue>

#include "base/fail.h"
#include "base/site_scope.h"

namespace wengert::bridge {
namespace {

using detail::MapValue;
using End = Paths::Node::End;

// A blind run stops after this many new branches, so that one loop does not use up the paths of all that
// follows it. Most functions end sooner, and so see no exception.
constexpr std::size_t branches_per_blind_run = 8;
// A path that asks what it already knows this often is taken for an endless loop, which no element may enter.
constexpr std::size_t most_blind_repeats = 1 << 17;

[[noreturn]] void fail_unrepeatable() {
  fail(ErrorKind::trace,
       "the function did something else when it ran again.\n"
       "  It runs once for each path, so it must not count its calls or draw random numbers.");
}

/// Whether the exception in flight is about how the function is written, and not about some element.
bool is_misuse() {
  try {
    throw;
  } catch (const Error& error) {
    return error.kind() != ErrorKind::value && error.kind() != ErrorKind::index;
  } catch (...) {
    return false;
  }
}

}  // namespace

Paths::Paths(detail::MapFunction function, std::span<const Tensor> arguments, const Shape& shape,
             DType precision)
    : expressions(precision),
      function_(function),
      nodes_(1),
      probe_(expressions, shape),
      is_empty_(element_count(shape) == 0) {
  expressions.log = &nodes_[0].steps;
  for (const Tensor& argument : arguments) arguments_.push_back(value_of(expressions.input(argument)));
  expressions.log = nullptr;
}

int Paths::follow(std::int64_t element) {
  probe_.move_to(element);
  int node = 0;
  while (nodes_[node].end == End::branch) {
    probe_.compute(nodes_[node].steps);
    node = nodes_[node].if_false + static_cast<int>(probe_.holds(nodes_[node].condition));
  }
  if (nodes_[node].end == End::unknown) {
    run(node);
    node = route_.back();
  }
  ++elements_followed_;
  steps_followed_ += nodes_[node].steps_before + std::ssize(nodes_[node].steps);
  return is_blind() ? -1 : node;
}

void Paths::trace_blindly(const MapOptions& limits) {
  limits_ = limits;
  std::priority_queue<std::pair<int, int>, std::vector<std::pair<int, int>>, std::greater<>> shallowest;
  for (int queued = 0;;) {
    for (; queued < std::ssize(nodes_); ++queued) shallowest.emplace(nodes_[queued].depth, queued);
    if (shallowest.empty()) return;
    const int node = shallowest.top().second;
    shallowest.pop();
    if (nodes_[node].end != End::unknown) continue;
    run(node);
    if (has_no_elements() && nodes_[route_.back()].end == End::results) return;
  }
}

void Paths::run(int node) {
  route_.resize(nodes_[node].depth + 1);
  for (int step = node; step >= 0; step = nodes_[step].parent) route_[nodes_[step].depth] = step;
  first_new_position_ = route_.size() - 1;
  outcomes_.clear();
  repeats_ = 0;
  is_stopped_ = false;
  enter(0);
  try {
    const std::vector<MapValue> results = [&] {
      const SiteScope scope;
      return function_(arguments_);
    }();
    if (!is_stopped_) finish(results);
  } catch (...) {
    if (!is_stopped_) {
      if (!is_blind() || !is_on_new_ground() || is_misuse()) throw;
      nodes_[route_.back()].end = End::failure;
      nodes_[route_.back()].failure = std::current_exception();
      --unknown_count_;
    }
  }
  expressions.log = nullptr;
}

void Paths::finish(const std::vector<MapValue>& results) {
  if (!is_on_new_ground()) fail_unrepeatable();
  Node& node = nodes_[route_.back()];
  for (const MapValue& result : results) {
    const Id id = id_of(result);
    node.results.push_back(result.is_boolean ? expressions.as_boolean(id) : expressions.as_number(id));
  }
  node.end = End::results;
  --unknown_count_;
}

void Paths::enter(std::size_t position) {
  position_ = position;
  captures_seen_ = 0;
  expressions.log = is_on_new_ground() ? &nodes_[route_.back()].steps : nullptr;
}

void Paths::stop() {
  is_stopped_ = true;
  expressions.log = nullptr;
  throw Stop();  // NOLINT(hicpp-exception-baseclass): the function's own handlers must not take it.
}

void Paths::divide(Id condition) {
  const int parent = route_.back(), if_false = static_cast<int>(nodes_.size());
  const int paths = (if_false + 1) / 2;
  if (limits_ && (paths >= limits_->max_paths || nodes_[parent].depth >= limits_->max_branches)) stop();
  const Node child{.parent = parent,
                   .depth = nodes_[parent].depth + 1,
                   .steps_before = nodes_[parent].steps_before + std::ssize(nodes_[parent].steps)};
  nodes_.resize(if_false + 2, child);
  Node& node = nodes_[parent];
  node.end = End::branch;
  node.condition = condition;
  node.if_false = if_false;
  ++unknown_count_;
  if (is_blind()) {
    if (!limits_ || position_ - first_new_position_ == branches_per_blind_run) stop();
    route_.push_back(if_false);
  } else {
    probe_.compute(node.steps);
    route_.push_back(if_false + static_cast<int>(probe_.holds(condition)));
  }
}

bool Paths::branch(const MapValue& condition) {
  const CallScope scope(site_);
  if (is_stopped_) stop();
  const Id id = expressions.as_boolean(id_of(condition));
  const auto [outcome, is_new] = outcomes_.try_emplace(id);
  if (!is_new) {
    if (is_blind() && ++repeats_ > most_blind_repeats) stop();
    return outcome->second;
  }
  if (is_on_new_ground()) divide(id);
  const Node& node = nodes_[route_[position_]];
  if (node.condition != id) fail_unrepeatable();
  enter(position_ + 1);
  return outcome->second = route_[position_] != node.if_false;
}

MapValue Paths::capture(const Tensor& tensor) {
  const CallScope scope(site_);
  if (tensor.rank() != 0) {
    fail(ErrorKind::shape,
         "the function uses {} from outside, which has axes.\n  Pass it to map as an argument.",
         tensor.spec());
  }
  Ids& captures = nodes_[route_[position_]].captures;
  if (is_on_new_ground()) captures.push_back(expressions.input(tensor));
  if (captures_seen_ == captures.size()) fail_unrepeatable();
  return value_of(captures[captures_seen_++]);
}

MapValue Paths::call(Function function, std::initializer_list<MapValue> operands) {
  const CallScope scope(site_);
  std::array<Id, 3> ids{};
  std::ranges::transform(operands, ids.begin(), [&](const MapValue& operand) { return id_of(operand); });
  return value_of(expressions.call(function, std::span(ids).first(operands.size())));
}

Id Paths::id_of(const MapValue& value) {
  if (value.slot == 0)
    return expressions.constant(value.constant, value.is_boolean ? Step::Type::boolean : Step::Type::real);
  if (!owns(value.slot)) fail(ErrorKind::trace, "the function uses a Mapped number of another call of map.");
  return static_cast<Id>(value.slot);
}

Paths& Paths::current() {
  if (get() == nullptr)
    fail(ErrorKind::trace, "a Mapped number was used outside the function of map, or on another thread.");
  return *get();
}

}  // namespace wengert::bridge
