#include "compiler/compiler.h"

#include <algorithm>

#include "compiler/passes.h"
#include "wengert/base/threads.h"

namespace wengert {

Device device_of(const OpGraph& graph) {
  for (OpGraph::Id value = 0; value < graph.value_count(); ++value) {
    if (graph.spec(value).device != cpu) return graph.spec(value).device;
  }
  return cpu;
}

Schedule make_schedule(const OpGraph& graph, const Signature& signature, const Backend& backend,
                       int carried) {
  const bool has_control = std::ranges::any_of(graph.nodes(), is_opaque, &OpGraph::Node::op);
  OpGraph simple = has_control
                       ? overlap_collectives(simplify(prune_control(inline_control(graph, backend)), backend))
                       : simplify(graph, backend);
  backend.use_libraries(simple);
  Schedule schedule = choose_layouts(simple, signature, carried);
  schedule.plan.device = device_of(graph);
  for (std::size_t index = 0; index < signature.outputs.size(); ++index)
    schedule.plan.outputs[index].replaces = signature.outputs[index].replaces;
  fuse(schedule);
  deinterleave(schedule);
  if (backend.has_lookups()) fuse_lookups(schedule);
  return schedule;
}

Plan finish_plan(Schedule schedule, const Machine& machine) {
  tile(schedule, machine);
  commit_state(schedule);
  return assign_memory(std::move(schedule));
}

Plan make_plan(const OpGraph& graph, const Signature& signature, const Backend& backend) {
  return finish_plan(make_schedule(graph, signature, backend),
                     {thread_count(), backend.cache_bytes(), backend.vector_bytes()});
}

}  // namespace wengert
