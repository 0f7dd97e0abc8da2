#include "wengert/bridge/mapped.h"

#include <algorithm>

#include "base/fail.h"
#include "bridge/paths.h"
#include "graph/function_traits.h"

namespace wengert::detail {

using bridge::Paths;

// Constants stay plain numbers, so that a loop on them alone is no branch.
MapValue map_call(Function function, std::initializer_list<MapValue> operands) {
  const MapValue* const first = operands.begin();
  if (function == Function::where && first->slot == 0) return first[first->constant != 0 ? 1 : 2];
  const FunctionTraits& traits = traits_of(function);
  if (traits.yields == table::Yields::complex || traits.integers == table::Integers::required ||
      std::ranges::any_of(operands, [](const MapValue& operand) { return operand.slot != 0; }))
    return Paths::current().call(function, operands);
  std::array<double, 3> numbers{};
  std::ranges::transform(operands, numbers.begin(), &MapValue::constant);
  return {bridge::compute_real(function, numbers)};
}

MapValue map_capture(const Tensor& tensor) { return Paths::current().capture(tensor); }

bool map_branch(const MapValue& condition) {
  return condition.slot == 0 ? condition.constant != 0 : Paths::current().branch(condition);
}

// By bisection, so that elements with the same integer share a path.
std::int64_t map_integer(const Mapped& x) {
  if (!x.is_constant() && Paths::current().is_blind()) {
    if (Paths::current().has_no_elements()) return 0;
    fail(ErrorKind::trace,
         "map: an element cannot become an integer where its value is not known: "
         "under compile, vmap or control flow, or on a GPU.\n"
         "  Compare it with each bound, or use floor and take on tensors.");
  }
  const Mapped size = trunc(abs(x));
  if (!(size < 0x1p62)) fail(ErrorKind::value, "map: an element is NaN, or too large for an integer.");
  std::int64_t bit = 1, whole = 0;
  while (size >= 2 * bit) bit *= 2;
  for (Mapped rest = size; bit > 0; bit /= 2) {
    if (rest < bit) continue;
    rest -= bit;
    whole += bit;
  }
  return whole != 0 && x < 0 ? -whole : whole;
}

void fail_mapped_value() {
  fail(ErrorKind::trace, "map: a Mapped number stands for many elements, so it has no single value.");
}

}  // namespace wengert::detail
