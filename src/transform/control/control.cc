// From a user's trees and callables to a Control, with the checks that need the user's terms.

#include "wengert/transform/control.h"

#include "tensor/operands.h"
#include "transform/control/body.h"
#include "transform/state.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/transform/checkpoint.h"

namespace wengert::detail {
namespace {

template <class Function>
auto call_user(const Function& function) {
  const SiteScope scope;
  return function();
}

// ` "weight"`, or nothing for a tree that is one tensor.
std::string quoted_name(TreeRef tree, std::size_t position) {
  std::string name;
  std::size_t index = 0;
  for_each_leaf(tree, [&](Tensor& /*tensor*/, const Leaf& leaf) {
    if (index++ == position) name = leaf.name();
  });
  return name.empty() ? "" : fmt::format(" \"{}\"", name);
}

Tensor as_flag(const Tensor& flag) {
  if (flag.size() != 1) {
    fail(ErrorKind::shape,
         "the condition must be one value, not {}.\n"
         "  Reduce it with any or all, or choose by element with where.",
         flag.spec());
  }
  return cast(flag.rank() == 0 ? flag : reshape(flag, {}), bool_);
}

// Whether a plain number must become as `other` is, for the two to be one value.
bool gives_way(const Tensor& tensor, const Tensor& other) {
  return tensor.is_weak() && (!other.is_weak() || promote(tensor.dtype(), other.dtype()) != tensor.dtype());
}

Tensor converted_like(const Tensor& tensor, const Tensor& other) {
  return Access::with_weakness(convert(tensor, other.dtype(), other.device()), other.is_weak());
}

ErrorKind mismatch_between(const Spec& a, const Spec& b) {
  return a.shape != b.shape ? ErrorKind::shape : a.dtype != b.dtype ? ErrorKind::type : ErrorKind::device;
}

// A frozen tensor, such as a first hidden state, may give way to one that is computed.
void check_same_plain_part(TreeRef a, TreeRef b, const char* complaint) {
  const auto but_for_freezing = [](TreeRef tree) {
    const AnyTree copy = tree.copy();
    unfreeze(copy);
    return plain_part(copy);
  };
  if (but_for_freezing(a) == but_for_freezing(b)) return;
  fail(ErrorKind::trace,
       "{} in structure or in a plain value.\n  Keep what varies in a Tensor of fixed shape.", complaint);
}

Mask frozen_marks(TreeRef tree) {
  Mask marks;
  for_each_leaf(tree,
                [&](const Tensor& tensor, const Leaf& /*leaf*/) { marks.push_back(tensor.is_frozen()); });
  return marks;
}

void keep_frozen_in_both(TreeRef result, TreeRef other) {
  const Mask marks = frozen_marks(other);
  auto mark = marks.begin();
  mark_frozen(result,
              [&](const Tensor& tensor, const Leaf& /*leaf*/) { return *mark++ && tensor.is_frozen(); });
}

Tensors next_carry(TreeRef carry, TreeRef next) {
  check_same_plain_part(carry, next, "the carry that the body returns differs from the one it was given");
  keep_frozen_in_both(carry, next);
  return leaves(next);
}

// Traces and applies a loop whose last carried operands are the tensors of `carry`. A plain number among them
// takes the type that the body gives it, and a frozen tensor that the body replaces thaws. For either, the
// body is traced again.
Tensors run_loop(const prim::Control& op, TreeRef carry, Tensors operands,
                 FunctionRef<Tensors(const Tensors&)> step) {
  const std::size_t first_leaf = op.carried - leaves(carry).size();
  BodyTrace trace(op, operands);
  const Mask marks = frozen_marks(carry);
  Tensors outputs = step(trace.inputs);
  const bool has_thawed = frozen_marks(carry) != marks;
  const auto must_change = [&](int index) { return gives_way(operands[index], outputs[index]); };
  for (int index = 0; index < op.carried; ++index) {
    if (!must_change(index) && !has_thawed) continue;
    trace.end();
    for (; index < op.carried; ++index) {
      if (must_change(index)) operands[index] = converted_like(operands[index], outputs[index]);
    }
    return run_loop(op, carry, std::move(operands), step);
  }

  for (int index = 0; index < op.carried; ++index) {
    Tensor& next = outputs[index];
    if (next.is_weak()) next = converted_like(next, operands[index]);
    const Spec &before = operands[index].spec(), &after = next.spec();
    if (before == after) continue;
    fail(mismatch_between(before, after),
         "the body turns the carry{} from {} into {}.\n"
         "  Start from a value of the shape and type that it returns.",
         quoted_name(carry, index - first_leaf), before, after);
  }
  trace.add_body(std::move(outputs));
  Tensors results = trace.apply();
  for (int index = 0; index < op.carried; ++index)
    results[index] = Access::with_weakness(results[index], operands[index].is_weak());
  return results;
}

std::int64_t common_length(const Tensors& xs) {
  if (xs.empty()) fail(ErrorKind::value, "there is no tensor to scan over.\n  For n steps, pass arange(n).");
  for (const Tensor& x : xs) {
    if (x.rank() == 0)
      fail(ErrorKind::shape, "{} has no axis to scan over.\n  Let the body capture it.", x.spec());
    if (x.shape()[0] != xs[0].shape()[0])
      fail(ErrorKind::shape, "{} and {} differ in the length of their first axis.", xs[0].spec(), x.spec());
  }
  return xs[0].shape()[0];
}

}  // namespace

void scan(TreeRef carry, TreeRef entry, FunctionRef<std::pair<TreeRef, TreeRef>()> step,
          const ScanOptions& options, Caller caller) {
  const CallScope scope("scan", caller);
  const Tensors first = leaves(carry), xs = leaves(entry);
  const prim::Control op{Form::scan, static_cast<int>(first.size()), static_cast<int>(xs.size()),
                         common_length(xs), options.reverse};
  std::optional<std::pair<TreeRef, TreeRef>> returned;
  const Tensors results = run_loop(op, carry, joined(first, xs), [&](const Tensors& inputs) {
    set_leaves(carry, part_of(inputs, 0, op.carried));
    set_leaves(entry, part_of(inputs, op.carried));
    returned = call_user(step);
    Tensors outputs = next_carry(carry, returned->first);
    for (const Tensor& y : leaves(returned->second))
      outputs.push_back(convert(y, default_type(y), y.device()));
    return outputs;
  });
  set_leaves(returned->first, part_of(results, 0, op.carried));
  keep_frozen_in_both(returned->first, carry);
  set_leaves(returned->second, part_of(results, op.carried));
  unfreeze(returned->second);
}

void while_loop(TreeRef carry, FunctionRef<Tensor()> test, FunctionRef<TreeRef()> step, Caller caller) {
  const CallScope scope("while_loop", caller);
  const Tensor first_flag = as_flag(call_user(test));
  const Tensors operands = joined({first_flag}, leaves(carry));
  const prim::Control op{Form::while_loop, static_cast<int>(operands.size())};
  const Tensors results = run_loop(op, carry, operands, [&](const Tensors& inputs) {
    set_leaves(carry, part_of(inputs, 1));
    const Tensors next = next_carry(carry, call_user(step));
    set_leaves(carry, next);
    return joined({as_flag(call_user(test)).to(inputs[0].device())}, next);
  });
  set_leaves(carry, part_of(results, 1));
}

bool cond(const Tensor& flag, FunctionRef<TreeRef(bool)> run_branch, Caller caller) {
  const CallScope scope("cond", caller);
  const auto run = [&](bool branch) { return call_user([&] { return run_branch(branch); }); };
  const Tensor choice = as_flag(flag);
  if (as_concrete(choice) != nullptr) {
    const bool branch = choice.item<bool>();
    run(branch);
    return branch;
  }

  BodyTrace trace({Form::cond}, std::span(&choice, 1));
  const TreeRef if_false = run(false);
  trace.add_body(leaves(if_false));
  const TreeRef if_true = run(true);
  trace.add_body(leaves(if_true));
  check_same_plain_part(if_true, if_false, "the results of the branches differ");
  for (std::size_t index = 0; index < trace.outputs[0].size(); ++index) {
    Tensor &no = trace.outputs[0][index], &yes = trace.outputs[1][index];
    if (gives_way(yes, no)) yes = converted_like(yes, no);
    if (no.is_weak()) no = converted_like(no, yes);
    if (yes.spec() == no.spec()) continue;
    fail(mismatch_between(yes.spec(), no.spec()),
         "the result{} is {} if the condition holds, but {} if not.\n"
         "  The branches must agree in shape and type.",
         quoted_name(if_true, index), yes.spec(), no.spec());
  }
  Tensors results = trace.apply();
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = Access::with_weakness(results[index], trace.outputs[1][index].is_weak());
  set_leaves(if_true, results);
  keep_frozen_in_both(if_true, if_false);
  return true;
}

void checkpoint(std::initializer_list<std::optional<TreeRef>> arguments, FunctionRef<TreeRef()> run,
                Caller caller) {
  const CallScope scope("checkpoint", caller);
  const auto for_each_argument_leaf = [&](FunctionRef<void(Tensor&, const Leaf&)> visit) {
    for (const std::optional<TreeRef>& argument : arguments) {
      if (argument) for_each_leaf(*argument, visit);
    }
  };
  Tensors before;
  for_each_argument_leaf([&](Tensor& tensor, const Leaf& /*leaf*/) { before.push_back(tensor); });
  try {
    BodyTrace trace({Form::checkpoint}, {});
    std::vector<Tensor*> homes;
    Tensors outputs;
    const auto collect = [&](Tensor& tensor, const Leaf& /*leaf*/) {
      if (!trace.closure->owns(tensor)) return;
      homes.push_back(&tensor);
      outputs.push_back(tensor);
    };
    for_each_leaf(call_user(run), collect);
    for_each_argument_leaf(collect);
    trace.add_body(outputs);
    const Tensors results = trace.apply();
    for (std::size_t index = 0; index < results.size(); ++index)
      Access::replace(*homes[index], Access::with_weakness(results[index], outputs[index].is_weak()));
  } catch (...) {
    auto next = before.begin();
    for_each_argument_leaf([&](Tensor& tensor, const Leaf& /*leaf*/) {
      if (next != before.end()) tensor = *next++;
    });
    throw;
  }
}

}  // namespace wengert::detail
