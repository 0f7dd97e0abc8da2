// The function runs on arguments whose derivatives are stopped, as ordinary code under any transform. An
// Attach then joins its results to the arguments again, by the user's rules.

#include "wengert/transform/custom.h"

#include "tensor/operands.h"
#include "transform/control/batch.h"
#include "transform/control/body.h"
#include "transform/control/recorded.h"
#include "transform/control/rules.h"
#include "wengert/tensor/reduce.h"

namespace wengert {
namespace {

using detail::CustomRules;
using List = CustomRules::List;

// Wraps a user's rule so that it returns the spec of each result if forward, and else of each argument.
CustomRules::Rule checked(CustomRules::Rule rule, bool is_forward) {
  if (!rule) return rule;
  return [rule = std::move(rule), is_forward](List arguments, List results, List changes) {
    Tensors given = [&] {
      const SiteScope scope;
      return rule(arguments, results, changes);
    }();
    const List models = is_forward ? results : arguments;
    const char* const role = is_forward ? "result" : "arguments";
    if (given.size() != models.size())
      fail(ErrorKind::value, "the rule must return a tensor for each of the {} in the {}, but returns {}.",
           models.size(), role, given.size());
    for (std::size_t index = 0; index < given.size(); ++index) {
      const Spec& spec = models[index].spec();
      if (given[index].shape() != spec.shape)
        fail(ErrorKind::shape, "the rule returns {} for tensor {} of the {}, which is {}.",
             given[index].spec(), index, role, spec);
      given[index] = convert(Access::with_weakness(given[index], false), spec.dtype, spec.device);
    }
    return given;
  };
}

Tensors with_zeros(List changes, List values) {
  Tensors filled;
  for (std::size_t index = 0; index < values.size(); ++index)
    filled.push_back(or_zeros(changes[index], values[index].spec()));
  return filled;
}

// A rule is linear in its changes, so its pullback anywhere, such as at zero, is the rule for the other mode.
Tensors transposed(const CustomRules::Rule& rule, List arguments, List results, List inputs_of_rule,
                   List changes) {
  Mask is_variable;
  for (const Tensor& input : inputs_of_rule) is_variable.push_back(is_inexact(input.dtype()));
  const Tensors zeros = with_zeros(Tensors(inputs_of_rule.size()), inputs_of_rule);
  return Recorded([&](const Tensors& at) { return rule(arguments, results, at); }, zeros, is_variable)
      .pull_back(changes);
}

[[noreturn]] void fail_for_capture() {
  fail(ErrorKind::trace,
       "the function uses a tensor from outside that is being differentiated, "
       "of which its rule knows nothing.\n"
       "  Pass it as an argument.");
}

// `rule` for a batch, in which all results have the batch axis, and the marked arguments.
CustomRules::Rule batched(const CustomRules::Rule& rule, bool is_forward, const Mask& has_batch,
                          std::int64_t size) {
  if (!rule) return rule;
  return [=](List arguments, List results, List changes) {
    const Mask all(results.size(), true);
    const auto for_element = [&](const Tensors& inputs) {
      const List list = inputs;
      return rule(list.first(arguments.size()), list.subspan(arguments.size(), results.size()),
                  list.last(changes.size()));
    };
    const std::vector<Batched> given = run_batched(
        for_element, joined(joined(part_of(arguments, 0), part_of(results, 0)), part_of(changes, 0)),
        joined(joined(has_batch, all), is_forward ? has_batch : all), size);
    Tensors outputs = spread(given, Mask(given.size(), true), size);
    for (std::size_t index = 0; index < outputs.size() && !is_forward; ++index) {
      if (!has_batch[index]) outputs[index] = sum(outputs[index], 0);
    }
    return outputs;
  };
}

}  // namespace

Tensors detail::detach(TreeRef arguments) {
  Tensors before = leaves(arguments);
  for_each_leaf(arguments, [](Tensor& tensor, const Leaf& /*leaf*/) {
    if (level_of(tensor) != nullptr) tensor = stop_gradient(tensor);
  });
  return before;
}

void detail::attach(TreeRef result, const Tensors& arguments, CustomRules rules, const Site& site) {
  const CallScope scope(site);
  const Tensors results = leaves(result);
  if (results.empty()) return;
  rules = {checked(std::move(rules.forward), true), checked(std::move(rules.reverse), false)};
  const prim::Attach op{static_cast<int>(results.size()),
                        std::make_shared<const CustomRules>(std::move(rules))};
  const Tensors attached = apply_all(op, joined(results, arguments));
  auto next = attached.begin();
  for_each_leaf(result, [&](Tensor& tensor, const Leaf& /*leaf*/) {
    tensor = Access::with_weakness(*next++, tensor.is_weak());
  });
}

void detail::forget_tensors(TreeRef tree) {
  const Tensor placeholder = 0;
  for_each_leaf(tree, [&](Tensor& tensor, const Leaf& /*leaf*/) { tensor = placeholder; });
}

Duals push_forward(const prim::Attach& op, const Duals& in) {
  if (std::ranges::any_of(List(in.tangents).first(op.count), &Tensor::defined)) fail_for_capture();
  const List arguments = List(in.values).subspan(op.count), tangents = List(in.tangents).subspan(op.count);
  Duals out{apply_all(op, in.values)};
  out.tangents = op.rules->forward
                     ? op.rules->forward(arguments, out.values, with_zeros(tangents, arguments))
                     : transposed(op.rules->reverse, arguments, out.values, out.values, tangents);
  for (int index = 0; index < op.count; ++index) {
    if (!is_inexact(out.values[index].dtype())) out.tangents[index] = {};
  }
  return out;
}

Tensors cotangents_of(const prim::Attach& op, const Backward& back) {
  if (std::ranges::any_of(back.wanted.first(op.count), [](const Spec* spec) { return spec != nullptr; }))
    fail_for_capture();
  const List arguments = back.operands.subspan(op.count);
  return joined(Tensors(op.count),
                op.rules->reverse
                    ? op.rules->reverse(arguments, back.results, with_zeros(back.cotangents, back.results))
                    : transposed(op.rules->forward, arguments, back.results, arguments, back.cotangents));
}

std::vector<Batched> batch(const prim::Attach& op, std::span<const Batched> in, std::int64_t size) {
  const Mask of_arguments = with_batch(in.subspan(op.count)), of_results(op.count, true);
  const CustomRules rules{batched(op.rules->forward, true, of_arguments, size),
                          batched(op.rules->reverse, false, of_arguments, size)};
  return as_batched(apply_all(prim::Attach{op.count, std::make_shared<const CustomRules>(rules)},
                              spread(in, joined(of_results, of_arguments), size)),
                    of_results);
}

}  // namespace wengert
