#include "wengert/transform/vmap.h"

#include "graph/graph.h"
#include "tensor/operands.h"
#include "transform/batch_level.h"
#include "transform/state.h"
#include "wengert/tensor/rearrange.h"

namespace wengert::detail {
namespace {

struct BatchElement final : TensorData {
  BatchElement(std::shared_ptr<Level> level, const Tensor& batch)
      : TensorData({batch.shape().without(0), batch.dtype(), batch.device()}, std::move(level)),
        batch(batch) {}

  std::array<const Tensor*, 2> parts() const override { return {&batch}; }

  const Tensor batch;
};

Tensor move_axis(const Tensor& x, int from, int to) {
  from = checked_axis(from, x);
  return transpose(x, row_major_order(x.rank()).without(from).with_inserted(checked_axis(to, x), from));
}

// Calls `visit(tensor, axis)` for each tensor that is mapped over.
template <class Visit>
void for_each_mapped(std::initializer_list<TreeRef> arguments, const MappedAxes& axes, Visit visit) {
  auto axis = axes.begin();
  for (const TreeRef& argument : arguments) {
    if (*axis) for_each_leaf(argument, [&](Tensor& tensor, const Leaf& /*leaf*/) { visit(tensor, **axis); });
    ++axis;
  }
}

}  // namespace

Tensor BatchLevel::hide(const Batched& batched) {
  return batched.has_batch ? Access::make<BatchElement>(shared_from_this(), batched.value) : batched.value;
}

Batched BatchLevel::reveal(const Tensor& tensor) const {
  if (!owns(tensor)) return {tensor, false};
  return {static_cast<const BatchElement&>(Access::data(tensor)).batch};
}

Tensors BatchLevel::process(const Op& op, std::span<const Tensor> operands) {
  std::vector<Batched> in;
  std::vector<Spec> specs;
  for (const Tensor& operand : operands) {
    in.push_back(reveal(operand));
    specs.push_back(operand.spec());
  }
  infer(op, specs);  // So that an error gives the shapes that the user's function sees, without the batch.
  Tensors results;
  for (const Batched& result : batching_rule(op, in, size)) results.push_back(hide(result));
  return results;
}

Tensor BatchLevel::value_of(const Tensor& tracer) const {
  fail(ErrorKind::trace,
       "inside vmap, {} stands for {} values at once, so C++ cannot read it or branch on it.\n"
       "  Choose with wg::where or wg::cond.",
       tracer.spec(), size);
}

Batching::Batching(std::initializer_list<TreeRef> copies, const MappedAxes& axes, Caller caller)
    : axes_(axes.empty() ? MappedAxes(copies.size(), 0) : axes), caller_(caller) {
  CallScope scope("vmap", caller);
  if (axes_.size() != copies.size())
    fail(ErrorKind::value, "{} axes were given for {} arguments.", axes_.size(), copies.size());
  for_each_mapped(copies, axes_, [&](Tensor& tensor, int axis) {
    if (tensor.rank() == 0)
      fail(ErrorKind::shape, "{} has no axis to map over.\n  Mark its argument as wg::unbatched.",
           tensor.spec());
    if (!level_) level_ = std::make_shared<BatchLevel>(tensor.size(axis));
    if (tensor.size(axis) != level_->size) {
      fail(ErrorKind::shape,
           "axis {} of {} does not have length {}, as the first mapped axis does.\n"
           "  Mark an argument that all elements share, such as a model, as wg::unbatched.",
           axis, tensor.spec(), level_->size);
    }
    tensor = level_->hide({move_axis(tensor, axis, 0)});
  });
  if (!level_) fail(ErrorKind::value, "there is no tensor to map over.");
}

Batching::~Batching() { level_->end(); }

void Batching::finish(TreeRef result, int axis) const {
  CallScope scope("vmap", caller_);
  for_each_leaf(result, [&](Tensor& tensor, const Leaf& /*leaf*/) {
    tensor = move_axis(level_->reveal(tensor).spread(level_->size), 0, axis);
  });
  faults_.check({result});
}

void Batching::write_state_back(std::initializer_list<TreeRef> copies,
                                std::initializer_list<std::optional<TreeRef>> arguments) const {
  CallScope scope("vmap", caller_);
  std::vector<std::pair<TreeRef, Tensors>> changes;
  for (std::size_t position = 0; position < copies.size(); ++position) {
    const std::optional<TreeRef>& argument = arguments.begin()[position];
    const auto unwrap = [&](const Tensor& tensor) {
      if (axes_[position]) return move_axis(level_->reveal(tensor).spread(level_->size), 0, *axes_[position]);
      if (level_->owns(tensor))
        fail(ErrorKind::trace, "the State of unbatched argument {} came to depend on the batch.", position);
      return tensor;
    };
    if (argument) changes.emplace_back(*argument, changed_state(copies.begin()[position], *argument, unwrap));
  }
  for (const auto& [argument, state] : changes) set_state(argument, state);
}

}  // namespace wengert::detail
