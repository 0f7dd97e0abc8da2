#include "wengert/transform/operation.h"

#include "graph/guard.h"
#include "tensor/operands.h"
#include "transform/control/batch.h"
#include "transform/control/body.h"
#include "transform/control/rules.h"
#include "transform/custom/operation_run.h"
#include "transform/lasting.h"
#include "wengert/tensor/reduce.h"
#include "wengert/transform/compile.h"

namespace wengert {
namespace {

[[noreturn]] void fail_without_derivative() {
  fail(ErrorKind::trace,
       "this operation has no derivative.\n"
       "  Give it one with custom_vjp or custom_jvp, or pass its inputs through stop_gradient.");
}

}  // namespace

std::size_t Buffers::checked_count(const char* role, std::span<const Spec> specs, std::size_t index,
                                   DType dtype) {
  if (index >= specs.size())
    fail(ErrorKind::index, "the kernel asks for {} {}, of {}.", role, index, specs.size());
  if (specs[index].dtype != dtype)
    fail(ErrorKind::type, "the kernel takes {} {} as {}, but it is {}.", role, index, dtype, specs[index]);
  return element_count(specs[index].shape);
}

Operation::Operation(std::string_view name, ShapeRule shape_rule, Kernel kernel, Caller caller)
    : shape_rule_(std::move(shape_rule)),
      kernel_(std::make_shared<const Kernel>(std::move(kernel))),
      site_{lasting(std::string(name)), caller},
      identity_(detail::new_identity()) {
  const SiteScope scope(site_);
  if (!shape_rule_ || !*kernel_) fail(ErrorKind::value, "an operation needs a shape rule and a kernel.");
}

Tensors Operation::operator()(const Tensors& inputs) const {
  const SiteScope scope(site_);
  const auto require_host = [](const std::vector<Spec>& specs) {
    for (const Spec& spec : specs) {
      if (spec.device != cpu)
        fail(ErrorKind::device,
             "an operation on raw buffers runs only on the CPU, not on {}.\n  Move it with to(wg::cpu).",
             spec);
    }
  };
  std::vector<Spec> specs;
  for (const Tensor& input : inputs) specs.push_back(input.spec());
  require_host(specs);
  const std::vector<Spec> results = shape_rule_(specs);
  require_host(results);
  if (results.empty()) fail(ErrorKind::value, "the shape rule must give at least one result.");

  const OperationRun run{*this, kernel_, specs, results};
  using Code = prim::Callback::Code;
  return apply_all(prim::Callback{identity_, std::make_shared<const Code>(Code{results, run})}, inputs);
}

Tensor Operation::only_result(Tensors results) const {
  const SiteScope scope(site_);
  if (results.size() != 1)
    fail(ErrorKind::value, "there are {} results.\n  Pass the inputs as a std::vector to get them all.",
         results.size());
  return std::move(results[0]);
}

Duals push_forward(const prim::Callback& op, const Duals& in) {
  const auto has_derivative = [](const Spec& spec) { return is_inexact(spec.dtype); };
  if (std::ranges::any_of(op.code->results, has_derivative)) fail_without_derivative();
  return {apply_all(op, in.values), Tensors(op.code->results.size())};
}

Tensors cotangents_of(const prim::Callback& /*op*/, const Backward& /*back*/) { fail_without_derivative(); }

// The kernel knows one element at a time, so the batch becomes a scan.
std::vector<Batched> batch(const prim::Callback& op, std::span<const Batched> in, std::int64_t size) {
  // A GPU would need a kernel for each code. They are not negative, so the largest stands for all.
  if (is_guard(op) && in[0].value.device() != cpu && size > 0)
    return {{apply_one(op, {amax(in[0].value)}), false}};
  const Mask has_batch = with_batch(in);
  Tensors inputs = spread(in, has_batch, size);
  const Tensors batches = pick(inputs, has_batch);
  BodyTrace trace({Form::scan, 0, static_cast<int>(batches.size()), size}, batches);
  auto element = trace.inputs.begin();
  for (const int index : values_in(has_batch)) inputs[index] = *element++;
  trace.add_body(apply_all(op, inputs));
  return as_batched(trace.apply(), Mask(op.code->results.size(), true));
}

}  // namespace wengert
