#include "wengert/transform/jvp.h"

#include "tensor/operands.h"
#include "transform/forward_level.h"
#include "transform/forward_rules.h"
#include "transform/state.h"
#include "wengert/tensor/tree_math.h"

namespace wengert::detail {
namespace {

struct Dual final : TensorData {
  Dual(std::shared_ptr<Level> level, const Tensor& value, const Tensor& tangent)
      : TensorData(value.spec(), std::move(level)),
        value(value),
        tangent(Access::with_weakness(tangent, false)) {}

  std::array<const Tensor*, 2> parts() const override { return {&value, &tangent}; }

  const Tensor value, tangent;
};

const Dual& as_dual(const Tensor& tensor) { return static_cast<const Dual&>(Access::data(tensor)); }

}  // namespace

Tensor ForwardLevel::pair(const Tensor& value, const Tensor& tangent) {
  if (!tangent.defined()) return value;
  return Access::with_weakness(Access::make<Dual>(shared_from_this(), value, tangent), value.is_weak());
}

Tensor ForwardLevel::value_of(const Tensor& tensor) const {
  return owns(tensor) ? Access::with_weakness(as_dual(tensor).value, tensor.is_weak()) : tensor;
}

Tensor ForwardLevel::tangent_of(const Tensor& tensor) const {
  return owns(tensor) ? as_dual(tensor).tangent : Tensor();
}

Tensors ForwardLevel::process(const Op& op, std::span<const Tensor> operands) {
  Duals in;
  for (const Tensor& operand : operands) {
    in.values.push_back(value_of(operand));
    in.tangents.push_back(tangent_of(operand));
  }
  Duals out = forward_rule(op, in);
  for (std::size_t index = 0; index < out.values.size(); ++index) {
    if (out.tangents[index].defined() && owns(out.tangents[index])) {
      fail(ErrorKind::trace,
           "a custom rule captures a tensor that jvp is following.\n  Pass it as an argument.");
    }
    out.values[index] = pair(out.values[index], out.tangents[index]);
  }
  return std::move(out.values);
}

Perturbation::Perturbation(TreeRef copy, TreeRef tangent, Caller caller)
    : level_(std::make_shared<ForwardLevel>()) {
  CallScope scope("jvp", caller);
  combine_trained(copy, tangent, [&](const Tensor& value, const Tensor& change) {
    if (is_complex(change.dtype()) && !is_complex(value.dtype())) {
      fail(ErrorKind::type, "{} cannot have the complex tangent {}.", value.spec(), change.spec());
    }
    return level_->pair(value, convert(change, value.dtype(), value.device()));
  });
}

Perturbation::~Perturbation() { level_->end(); }

void Perturbation::finish(TreeRef result, TreeRef tangent) const {
  for_each_leaf(result, [&](Tensor& tensor, const Leaf& /*leaf*/) { tensor = level_->value_of(tensor); });
  for_each_leaf(tangent, [&](Tensor& tensor, const Leaf& /*leaf*/) {
    tensor = Access::with_weakness(or_zeros(level_->tangent_of(tensor), tensor.spec()), tensor.is_weak());
  });
  faults_.check({result, tangent});
}

void Perturbation::write_state_back(TreeRef copy, TreeRef argument) const {
  set_state(argument,
            changed_state(copy, argument, [&](const Tensor& tensor) { return level_->value_of(tensor); }));
}

}  // namespace wengert::detail
