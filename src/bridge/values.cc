#include "bridge/values.h"

#include <algorithm>

#include "graph/guard.h"
#include "tensor/operands.h"
#include "transform/batch_level.h"

namespace wengert::bridge {
namespace {

bool is_known_now(const Tensor& x) {
  if (tracing.level != nullptr) return false;
  const Level* level = level_of(x);
  if (level == nullptr) return true;
  level->check_active();
  return dynamic_cast<const detail::BatchLevel*>(level) == nullptr && is_known_now(level->value_of(x));
}

}  // namespace

DType real_type_of(std::span<const Tensor> arguments) {
  const auto has_precision = [](const Tensor& x) { return !x.is_weak() && is_inexact(x.dtype()); };
  return std::ranges::any_of(arguments, has_precision) ? real_type(common_type(arguments)) : f64;
}

bool is_readable(const Tensor& x) { return x.device() == cpu && is_known_now(x); }

void require_zero(const Tensor& code, const Failure& failure) {
  if (is_known_now(code)) {
    if (const auto value = code.item<std::int64_t>(); value != 0) failure.raise(value);
    return;
  }
  using Code = prim::Callback::Code;
  const Code guard{{Spec{{}, bool_, code.device()}}, Guard{failure.raise}};
  apply_one(prim::Callback{failure.identity, std::make_shared<const Code>(guard)}, {code});
}

}  // namespace wengert::bridge
