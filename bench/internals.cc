#include "internals.h"

#include "cpu/isa.h"
#include "tensor/trace.h"

namespace wengert::bench {

std::string_view instruction_set() { return kernels::instruction_sets().front(); }

int count_nodes(FunctionRef<void()> step) {
  const auto trace = std::make_shared<Trace>("the benchmark");
  const TracingScope scope(*trace, TracingScope::Outside::as_before);
  step();
  return static_cast<int>(trace->graph.nodes().size());
}

}  // namespace wengert::bench
