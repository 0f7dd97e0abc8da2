#include "graph/collective.h"

#include "base/fail.h"

namespace wengert {

std::string_view prim::name(Collective::Stage stage) {
  constexpr std::string_view names[] = {"whole", "start", "finish"};
  return names[static_cast<int>(stage)];
}

std::vector<Spec> results(const prim::Collective& collective, std::span<const Spec> operands) {
  Spec spec = operands[0];
  if (element_count(spec.shape) > Message::max_count)
    fail(ErrorKind::shape, "{} has over {} elements, the most for one message.", spec, Message::max_count);
  if (collective.pattern == Pattern::all_gather) spec.shape = spec.shape.with_inserted(0, collective.ranks);
  return {spec};
}

}  // namespace wengert
