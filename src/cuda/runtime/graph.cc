#include "cuda/runtime/graph.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "cuda/dependencies.h"
#include "cuda/runtime/launcher.h"

namespace wengert::gpu {
namespace {

/// It lasts, since a library's handle remembers its stream.
struct CaptureStream {
  Owned<CUstream> stream = make_stream();
  std::mutex mutex;
};

/// What a call into a library would queue.
Owned<CUgraph> capture(BoundLaunch& call) {
  auto& [stream, mutex] = immortal<CaptureStream>();
  const std::lock_guard lock(mutex);
  WG_CUDA(cuStreamBeginCapture)(stream.get(), CU_STREAM_CAPTURE_MODE_RELAXED);
  CUgraph graph = nullptr;
  try {
    call.enqueue(stream.get());
  } catch (...) {
    WG_CUDA(cuStreamEndCapture).unchecked(stream.get(), &graph);
    WG_CUDA(cuGraphDestroy).unchecked(graph);
    throw;
  }
  WG_CUDA(cuStreamEndCapture)(stream.get(), &graph);
  return WG_OWN(graph, cuGraphDestroy);
}

CUgraphNode add_node(CUgraph graph, const Launch& launch, Bases bases) {
  BoundLaunch bound(launch, bases);
  CUgraphNode node = nullptr;
  if (launch.call) {
    WG_CUDA(cuGraphAddChildGraphNode)(&node, graph, nullptr, 0, capture(bound).get());
  } else {
    const CUDA_KERNEL_NODE_PARAMS parameters = bound.node_parameters();
    WG_CUDA(cuGraphAddKernelNode)(&node, graph, nullptr, 0, &parameters);
  }
  return node;
}

}  // namespace

LaunchGraph::LaunchGraph(std::span<const Launch> launches, Bases bases)
    : launches_(launches), bases_(bases.begin(), bases.end()), users_(bases.size()) {
  // From here on, `await_dependencies` of device/elements.cuh does the waiting between two of our kernels.
  constexpr int first_with_early_launch = 90;
  const bool early_launch = context().target.architecture >= first_with_early_launch;

  CUgraph graph = nullptr;
  WG_CUDA(cuGraphCreate)(&graph, 0);
  graph_ = WG_OWN(graph, cuGraphDestroy);
  const std::vector<std::vector<int>> dependencies = find_dependencies(launches);
  for (int index = 0; index < std::ssize(launches); ++index) {
    const Launch& launch = launches[index];
    nodes_.push_back(add_node(graph, launch, bases));
    for (const View& view : launch.inputs) users_[view.base].push_back(index);
    for (const View& view : launch.outputs) users_[view.base].push_back(index);
    for (const int earlier : dependencies[index]) {
      CUgraphEdgeData edge{};
      if (early_launch && !launch.call && !launches[earlier].call) {
        edge = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
      }
      WG_CUDA(cuGraphAddDependencies)(graph, &nodes_[earlier], &nodes_[index], &edge, 1);
    }
  }
  CUgraphExec instance = nullptr;
  WG_CUDA(cuGraphInstantiate)(&instance, graph, 0);
  instance_ = WG_OWN(instance, cuGraphExecDestroy);
}

void LaunchGraph::run(Bases bases) {
  CUstream stream = context().stream;
  for (int base = 0; base < std::ssize(bases); ++base) {
    if (std::exchange(bases_[base], bases[base]) == bases[base]) continue;
    stale_.insert(stale_.end(), users_[base].begin(), users_[base].end());
  }
  std::sort(stale_.begin(), stale_.end());
  stale_.erase(std::unique(stale_.begin(), stale_.end()), stale_.end());
  // A library may queue other work for other addresses, which no update can express.
  if (!std::all_of(stale_.begin(), stale_.end(), [&](int index) { return update(index); })) {
    *this = LaunchGraph(launches_, bases);
  }
  stale_.clear();
  WG_CUDA(cuGraphLaunch)(instance_.get(), stream);
}

bool LaunchGraph::update(int index) {
  BoundLaunch bound(launches_[index], bases_);
  if (launches_[index].call) {
    const Owned<CUgraph> call = capture(bound);
    return WG_CUDA(cuGraphExecChildGraphNodeSetParams)
               .unchecked(instance_.get(), nodes_[index], call.get()) == CUDA_SUCCESS;
  }
  const CUDA_KERNEL_NODE_PARAMS parameters = bound.node_parameters();
  WG_CUDA(cuGraphExecKernelNodeSetParams)(instance_.get(), nodes_[index], &parameters);
  return true;
}

GraphChain::GraphChain(std::span<const Launch> launches, Bases bases) {
  while (!launches.empty()) {
    const std::size_t count = std::ranges::find_if(launches, &Launch::between_graphs) - launches.begin();
    if (count > 0) {
      links_.emplace_back(LaunchGraph(launches.first(count), bases));
    } else {
      links_.emplace_back(&launches.front());
    }
    launches = launches.subspan(std::max<std::size_t>(count, 1));
  }
}

void GraphChain::run(Bases bases) {
  for (auto& link : links_) {
    if (auto* graph = std::get_if<LaunchGraph>(&link)) {
      graph->run(bases);
    } else {
      BoundLaunch(*std::get<const Launch*>(link), bases).enqueue(context().stream);
    }
  }
}

}  // namespace wengert::gpu
