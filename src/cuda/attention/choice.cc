#include "cuda/attention/choice.h"

#include <map>

#include "base/fail.h"
#include "compiler/signature.h"
#include "cuda/backend.h"
#include "cuda/program.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/disk_cache.h"
#include "cuda/trials.h"

namespace wengert::gpu {
namespace {

std::string name_of(const cudnn::Attention& problem) {
  return fmt::format("attention {} [{}, {}, {} by {}, {} to {}], scale {}, causal {}", problem.dtype,
                     problem.batch, problem.heads, problem.queries, problem.keys, problem.features,
                     problem.value_features, problem.scale, problem.is_causal);
}

/// cuDNN's first choices, since it takes seconds to compile each.
std::optional<AttentionEngines> engines_for(const cudnn::Attention& problem) {
  const auto first = [&](const cudnn::OperationGraph& graph, const char* pass) {
    // Without atomics, the backward pass may need room for the gradient of the scores.
    return find_engines(graph, {.workspace_limit = static_cast<std::int64_t>(context().memory_bytes / 4),
                                .key = name_of(problem) + pass});
  };
  const std::vector<cudnn::Engine> forward = first(describe_forward(problem), ", forward");
  if (forward.empty()) return {};
  if (!problem.has_backward) return AttentionEngines{forward[0]};
  const std::vector<cudnn::Engine> backward = first(describe_backward(problem), ", backward");
  if (backward.empty()) return {};
  return AttentionEngines{forward[0], backward[0]};
}

Sequence as_sequence(const OpGraph& graph, const Target& target) {
  const Plan plan = make_plan(graph, row_major_signature(graph), backend());
  return {make_program(plan, target, /*aligned_ports=*/true).launches};
}

std::vector<View> outputs_of(const OpGraph& graph) {
  std::vector<View> views;
  int base = View::first_port + static_cast<int>(graph.inputs().size());
  for (const OpGraph::Id output : graph.outputs)
    views.push_back({base++, 0, row_major_layout(f32, graph.spec(output).shape)});
  return views;
}

std::string trial_name(const FoundAttention& found, Precision precision) {
  constexpr OpGraph::Id absent = FoundAttention::absent;
  return fmt::format("{}, gradients {:d}{:d}{:d}, precision {}", name_of(found.problem),
                     found.of_query != absent, found.of_flipped_key != absent, found.of_value != absent,
                     static_cast<int>(precision));
}

std::optional<AttentionEngines> choose_engines(const OpGraph& graph, const FoundAttention& found,
                                               const Target& target) try {
  if (!cudnn::may_fuse(found.problem, target.architecture)) return {};
  const DiskCache cache = DiskCache::of_user();
  const std::string key = fmt::format("// Whether cuDNN {} wins on {}: {}\n", cudnn::version(),
                                      context().name, trial_name(found, target.precision));
  const std::optional<std::string> verdict = cache.find(key);
  if (verdict == "no") return {};
  std::optional<AttentionEngines> engines = engines_for(found.problem);
  if (verdict || !engines) return engines;
  const AttentionTrial trial = hold_trial(graph, {found, *engines}, target);
  const bool wins = trial.agrees && trial.is_faster;
  cache.keep(key, wins ? "yes" : "no");
  return wins ? engines : std::nullopt;
} catch (const Error& error) {
  // cuDNN is missing, or cannot run what it offered, or the trial does not fit. Attention can do without it.
  if (error.kind() != ErrorKind::device && error.kind() != ErrorKind::memory) throw;
  return {};
}

}  // namespace

AttentionTrial hold_trial(const OpGraph& graph, const FusedAttention& attention, const Target& target) {
  const cudnn::Attention& problem = attention.found.problem;
  // Where stored scores would not fit, a part of the batch stands for all. There are about eight such
  // tensors.
  const std::int64_t all = problem.batch * problem.heads, room = context().memory_bytes / 64;
  const std::int64_t some = std::clamp<std::int64_t>(room / (4 * problem.queries * problem.keys), 1, all);
  const OpGraph part = attention_alone(graph, attention.found, some),
                whole = attention_alone(graph, attention.found, all);
  FusedAttention alone{find_attentions(whole, Precision::bf16).at(0), attention.engines};
  alone.found.problem = problem;

  const Sequence ways[] = {as_sequence(part, target), as_sequence(with_fused(whole, {&alone, 1}), target)};
  const TrialMemory memory(ways, f32, Precision::bf16);
  const std::vector<View> results = outputs_of(part);
  const auto are_close = [](const auto& fused, const auto& stored) {
    return agree(fused, stored, Precision::bf16);
  };
  return {.agrees = std::ranges::equal(memory.run(ways[1], results), memory.run(ways[0], results), are_close),
          .is_faster = memory.milliseconds(ways[1]) * some < memory.milliseconds(ways[0]) * all};
}

void fuse_attention(OpGraph& graph, Precision precision) {
  Target target = context().target;
  target.precision = precision;
  std::map<std::string, std::optional<AttentionEngines>> choices;  // A model's layers are alike.
  std::vector<FusedAttention> fused;
  for (const FoundAttention& found : find_attentions(graph, precision)) {
    const auto [choice, is_new] = choices.try_emplace(trial_name(found, precision));
    if (is_new) choice->second = choose_engines(graph, found, target);
    if (const std::optional<AttentionEngines>& engines = choice->second) fused.push_back({found, *engines});
  }
  if (!fused.empty()) graph = with_fused(graph, fused);
}

}  // namespace wengert::gpu
