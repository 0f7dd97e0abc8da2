#include "base/fail.h"
#include "base/number.h"
#include "compiler/passes.h"
#include "graph/cut.h"
#include "graph/guard.h"
#include "wengert/scalar/functions.h"

namespace wengert {
namespace {

using Id = OpGraph::Id;
using Ids = Cut::Ids;

class Inliner {
 public:
  /// With a `guard`, a boolean scalar, the nodes belong to a branch that runs even where it is false.
  Inliner(OpGraph& out, const Backend& backend, const Site& site, std::optional<Id> guard = {})
      : out_(out), backend_(backend), site_(site), guard_(guard) {}

  Ids add(const Op& op, Ids operands) const {
    if (const auto* attach = std::get_if<prim::Attach>(&op))
      return {operands.begin(), operands.begin() + attach->count};
    if (const auto* control = std::get_if<prim::Control>(&op)) {
      if (control->form == Form::checkpoint) return add_body(control->bodies.front(), operands, guard_);
      if (!backend_.has_kernel(op)) return expand(*control, operands);
    } else if (std::holds_alternative<prim::Callback>(op) && !backend_.has_kernel(op)) {
      refuse(
          "an operation on raw buffers runs only on the CPU.\n  Keep it out of a function compiled for a "
          "GPU.");
    } else if (guard_ && can_fail(op)) {
      const auto* check = std::get_if<prim::CheckIndex>(&op);
      if (check != nullptr ? check->length == 0 : !is_guard(op))
        refuse("on this device cond runs both branches, so neither may hold this operation, which can fail.");
      const Id zero = out_.add_constant(Number::of(0).to_array(i64), out_.spec(operands[0]).device);
      operands[0] = choose(*guard_, operands[0], zero);
    }
    return add_node(out_, op, std::move(operands), site_);
  }

 private:
  Id emit(const Op& op, Ids operands) const { return out_.add(op, std::move(operands), site_); }

  Id pointwise(Function function, Ids operands) const {
    const Device device = out_.spec(operands.back()).device;
    operands.front() = emit(prim::Transfer{device}, {operands.front()});
    return emit(prim::Pointwise{function}, std::move(operands));
  }

  Id choose(Id flag, Id if_true, Id if_false) const {
    return pointwise(Function::where, {flag, if_true, if_false});
  }

  [[noreturn]] void refuse(const char* reason) const {
    const CallScope scope(site_);
    fail(ErrorKind::device, "{}", reason);
  }

  Ids add_body(const OpGraph& body, const Ids& inputs, std::optional<Id> guard) const {
    return interpret<Id>(
        body, whole(body), inputs,
        [&](const Array& array, Device device) { return out_.add_constant(array, device); },
        [&](const OpGraph::Node& node, Ids operands) {
          return Inliner(out_, backend_, node.site, guard).add(node.op, std::move(operands));
        });
  }

  Ids expand(const prim::Control& op, const Ids& operands) const {
    if (op.form == Form::while_loop)
      refuse("a while_loop cannot be unrolled, and this device has no kernel for one.");
    return op.form == Form::scan ? unroll(op, operands) : select(op, operands);
  }

  Ids unroll(const prim::Control& op, const Ids& operands) const {
    const OpGraph& body = op.bodies.front();
    std::vector<Ids> entries(body.outputs.size(), Ids(op.length));
    Ids inputs = operands, outputs;
    for (std::int64_t step = 0; step < op.length; ++step) {
      const std::int64_t entry = op.reversed ? op.length - 1 - step : step;
      for (int index = op.carried; op.is_sliced(index); ++index) {
        inputs[index] = emit(prim::Reshape{body.spec(body.inputs()[index]).shape},
                             {emit(prim::Slice{0, entry, 1, 1}, {operands[index]})});
      }
      outputs = add_body(body, inputs, guard_);
      std::copy_n(outputs.begin(), op.carried, inputs.begin());
      for (int index = op.carried; index < std::ssize(outputs); ++index) {
        entries[index][entry] =
            emit(prim::Reshape{out_.spec(outputs[index]).shape.with_inserted(0, 1)}, {outputs[index]});
      }
    }
    for (int index = op.carried; index < std::ssize(outputs); ++index)
      outputs[index] = emit(prim::Concat{0}, entries[index]);
    return outputs;
  }

  // Derivatives have been taken by now, so a NaN in the other branch goes no further than the selection.
  Ids select(const prim::Control& op, const Ids& operands) const {
    const auto add_branch = [&](int branch, Id is_taken) {
      return add_body(op.bodies.graphs()[branch], operands,
                      guard_ ? pointwise(Function::logical_and, {*guard_, is_taken}) : is_taken);
    };
    const Id flag = operands[0];
    const Ids if_false = add_branch(0, pointwise(Function::logical_not, {flag}));
    Ids results = add_branch(1, flag);
    for (std::size_t index = 0; index < results.size(); ++index)
      results[index] = choose(flag, results[index], if_false[index]);
    return results;
  }

  OpGraph& out_;
  const Backend& backend_;
  const Site& site_;
  std::optional<Id> guard_;
};

}  // namespace

OpGraph inline_control(const OpGraph& graph, const Backend& backend) {
  return extract(graph, whole(graph), [&](OpGraph& out, const OpGraph::Node& node, Ids operands) {
    return Inliner(out, backend, node.site).add(node.op, std::move(operands));
  });
}

}  // namespace wengert
