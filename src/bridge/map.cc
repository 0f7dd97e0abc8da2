// Once the paths are known there are two ways to run them. Selecting computes every path for every element,
// and needs no value. Grouping computes for each element only its own path, which pays when there are many.

#include "wengert/bridge/map.h"

#include <algorithm>
#include <bit>

#include "base/process_lock.h"
#include "bridge/paths.h"
#include "bridge/values.h"
#include "graph/graph.h"
#include "tensor/operands.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/transform/compile.h"

namespace wengert::bridge {
namespace {

using End = Paths::Node::End;

// An element's code is 0 if its path has results, and otherwise says why not. Failures count on by their
// nodes.
constexpr int untraced = 1, first_failure = 2;
// So that every code is exact in f32.
constexpr int most_paths = 1 << 22;
// So many elements are followed before all are checked at once. They find most paths that one in twenty
// takes.
constexpr std::int64_t sample_size = 64;
// Following an element on plain numbers costs about as much as this many steps in vector lanes.
constexpr double selection_advantage = 32;

/// The results of every path that has some, merged by `where`.
struct Selection {
  explicit Selection(Paths& paths) {
    Expressions& expressions = paths.expressions;
    const std::vector<Paths::Node>& nodes = paths.nodes();
    const Id none = expressions.constant(0);
    std::vector<Ids> merged(nodes.size());
    Ids codes(nodes.size(), none);
    for (int index = static_cast<int>(nodes.size()) - 1; index >= 0; --index) {
      const Paths::Node& node = nodes[index];
      if (node.end != End::branch) {
        merged[index] = node.results;
        if (node.end != End::results)
          codes[index] = expressions.constant(node.end == End::failure ? first_failure + index : untraced);
        continue;
      }
      const auto choose = [&](Id yes, Id no) {
        return yes == no ? yes : expressions.call(Function::where, {node.condition, yes, no});
      };
      const Ids &no = merged[node.if_false], &yes = merged[node.if_false + 1];
      merged[index] = no.empty() ? yes : no;
      for (std::size_t k = 0; k < std::min(yes.size(), no.size()); ++k)
        merged[index][k] = choose(yes[k], no[k]);
      codes[index] = choose(codes[node.if_false + 1], codes[node.if_false]);
    }
    Ids& outputs = merged[0];
    if (codes[0] != none) outputs.push_back(codes[0]);
    const Formula formula(expressions.steps(), outputs);
    results = formula.run(expressions.leaves_of(formula, expressions.inputs()));
    if (codes[0] == none) return;
    code = std::move(results.back());
    results.pop_back();
  }

  Tensors results;
  Tensor code;  ///< Holds nothing if every path has results.
};

[[noreturn]] void fail_untraced() {
  fail(ErrorKind::trace,
       "an element goes further through the function than was traced.\n"
       "  Write choices with where, or raise the limits: "
       "map({{.max_paths = ..., .max_branches = ...}}, f, x).");
}

Failure failure_of(const Paths& paths) {
  std::vector<std::exception_ptr> thrown;
  for (const Paths::Node& node : paths.nodes()) thrown.push_back(node.failure);
  const auto raise = [thrown](std::int64_t code) {
    if (code == untraced) fail_untraced();
    std::rethrow_exception(thrown[code - first_failure]);
  };
  const std::uint64_t without_failures = made_once([] { return detail::new_identity(); });
  return {std::ranges::all_of(thrown, std::logical_not()) ? without_failures : detail::new_identity(), raise};
}

Tensors map_blindly(Paths& paths, const Shape& shape, const MapOptions& options) {
  paths.trace_blindly(options);
  const std::vector<Paths::Node>& nodes = paths.nodes();
  if (std::ranges::count(nodes, End::results, &Paths::Node::end) == 0) {
    const auto failed = std::ranges::find(nodes, End::failure, &Paths::Node::end);
    if (failed != nodes.end()) std::rethrow_exception(failed->failure);
    fail_untraced();
  }
  Selection selection(paths);
  if (selection.code.defined() && element_count(shape) > 0)
    require_zero(cast(amax(selection.code), i64), failure_of(paths));
  return std::move(selection.results);
}

/// `ends` has the last node of each element's path.
Tensors map_by_groups(const Paths& paths, const Shape& shape, const std::vector<int>& ends) {
  // Each group is padded to a power of two with copies of one element, so that few sizes need a plan.
  std::vector<std::int64_t> starts(paths.nodes().size() + 1);
  for (const int end : ends) ++starts[end + 1];
  for (std::size_t node = 1; node < starts.size(); ++node) {
    const auto count = static_cast<std::uint64_t>(starts[node]);
    starts[node] = starts[node - 1] + static_cast<std::int64_t>(count == 0 ? 0 : std::bit_ceil(count));
  }
  std::vector<std::int64_t> order(starts.back()), places, next = starts;
  places.reserve(ends.size());
  for (std::int64_t element = 0; element < std::ssize(ends); ++element)
    order[places.emplace_back(next[ends[element]]++)] = element;
  for (std::size_t node = 0; node + 1 < starts.size(); ++node) {
    for (std::int64_t place = next[node]; place < starts[node + 1]; ++place) order[place] = order[place - 1];
  }

  const Expressions& expressions = paths.expressions;
  const Tensor elements = tensor(order);
  Tensors sorted;
  for (const Tensor& x : expressions.inputs())
    sorted.push_back(x.rank() == 0 ? x : take(reshape(broadcast_to(x, shape), {-1}), elements, 0));
  std::vector<Tensors> parts(paths.nodes()[ends[0]].results.size());
  for (std::size_t node = 0; node + 1 < starts.size(); ++node) {
    const std::int64_t first = starts[node], last = starts[node + 1];
    if (first == last) continue;
    const Formula formula(expressions.steps(), paths.nodes()[node].results);
    Tensors leaves = expressions.leaves_of(formula, sorted);
    for (Tensor& leaf : leaves) {
      if (leaf.rank() > 0) leaf = leaf[slice(first, last)];
    }
    const Tensors results = formula(std::move(leaves));
    for (std::size_t k = 0; k < parts.size(); ++k)
      parts[k].push_back(broadcast_to(results[k], {last - first}));
  }
  const Tensor indices = tensor(places, shape);
  Tensors results;
  for (const Tensors& groups : parts) results.push_back(take(concat(groups), indices, 0));
  return results;
}

/// Traces only the paths that elements take. Returns nothing if the function captures what cannot be read.
std::optional<Tensors> map_by_values(Paths& paths, const Shape& shape) {
  const std::int64_t count = element_count(shape), samples = std::min(count, sample_size);
  for (std::int64_t sample = 0; sample < samples && !paths.is_complete(); ++sample) {
    if (paths.follow(count / samples * sample) < 0) return std::nullopt;
  }
  // The sample may miss some paths, which the second round has. Rounding in the vector lanes can then still
  // send an element down a path that it does not take on plain numbers.
  const auto pays_to_select = [&] {
    return static_cast<double>(paths.expressions.steps().size()) <= selection_advantage * paths.mean_length();
  };
  for (int round = 0; round < 2 && pays_to_select(); ++round) {
    Selection selection(paths);
    if (!selection.code.defined() || !amax(selection.code)) return std::move(selection.results);
    const std::vector<std::uint8_t> is_missed = broadcast_to(selection.code, shape).to_vector<std::uint8_t>();
    for (std::int64_t element = 0; element < count; ++element) {
      if (is_missed[element] == 0) continue;
      if (paths.follow(element) < 0) return std::nullopt;
      if (!pays_to_select()) break;
    }
  }
  std::vector<int> ends(count);
  for (std::int64_t element = 0; element < count; ++element) {
    ends[element] = paths.follow(element);
    if (ends[element] < 0) return std::nullopt;
  }
  return map_by_groups(paths, shape, ends);
}

}  // namespace
}  // namespace wengert::bridge

namespace wengert {

Tensors detail::map(MapFunction function, std::initializer_list<Tensor> arguments, const MapOptions& options,
                    Caller caller) {
  const CallScope scope("map", caller);
  if (options.max_paths < 1 || options.max_paths > bridge::most_paths)
    fail(ErrorKind::value, "max_paths must be from 1 to {}, not {}.", bridge::most_paths, options.max_paths);
  if (options.max_branches < 0) fail(ErrorKind::value, "max_branches is {}.", options.max_branches);
  Shape shape;
  for (const Tensor& argument : arguments) shape = broadcast_shapes(shape, argument.shape());
  const Device device = common_device(arguments);
  const DType real = bridge::real_type_of(arguments);

  const HeldFaults faults;  // A NaN on a path that its element does not take is none.
  bridge::Paths paths(function, arguments, shape, promote(real, f32));
  std::optional<Tensors> results;
  if (!paths.is_blind() && element_count(shape) > 0) results = bridge::map_by_values(paths, shape);
  if (!results) results = bridge::map_blindly(paths, shape, options);
  for (Tensor& result : *results) {
    result = convert(result, is_floating(result.dtype()) ? real : result.dtype(),
                     std::max(device, result.device()));
    if (result.shape() != shape) result = broadcast_to(result, shape);
  }
  faults.check({*results});
  return std::move(*results);
}

}  // namespace wengert
