#include "cuda/tuning.h"

#include <limits>
#include <map>
#include <sstream>

#include "cuda/generate/epilogue.h"
#include "cuda/generate/kernels.h"
#include "cuda/generate/narrow.h"
#include "cuda/generate/writer.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/disk_cache.h"
#include "cuda/runtime/launcher.h"
#include "cuda/trials.h"
#include "cuda/vendor/products.h"

namespace wengert::gpu {
namespace {

/// In bf16 if that is allowed and the library has a way, and otherwise in the operands' own type.
template <class Primitive>
std::vector<Sequence> in_least_precision(const Primitive& op, const Operands& operands, const Target& target,
                                         int count) {
  if (target.precision == Precision::bf16 && operands.outputs[0].layout.dtype == f32) {
    const NarrowedProduct narrowed(operands, std::is_same_v<Primitive, prim::Conv>, target);
    std::vector<Sequence> candidates = library_candidates(op, narrowed.operands(), target, count);
    for (Sequence& sequence : candidates) sequence = narrowed.around(std::move(sequence.launches[0]));
    if (!candidates.empty()) return candidates;
  }
  return library_candidates(op, operands, target, count);
}

// These three leave the follower out.

Product product_of(const ProductStep& step) {
  return std::visit([&](const auto& op) { return as_product(op, step.operands); }, step.op);
}

Sequence plain_way(const ProductStep& step, const Target& target) {
  return {{plain_product(product_of(step), target)}};
}

std::vector<Sequence> library_ways(const ProductStep& step, const Target& target, int count) {
  return std::visit([&](const auto& op) { return in_least_precision(op, step.operands, target, count); },
                    step.op);
}

/// The ways to do one step.
class Contest {
 public:
  Contest(const ProductStep& step, const Target& target)
      : step_(step), target_(target), tiled_(generate_candidates(product_of(step), step.follower, target)) {
    if (std::holds_alternative<prim::Matmul>(step.op) && step.follower && !step.follower->result_read_later)
      epilogue_ = library_epilogue(step.operands, step.follower->step);
  }

  /// Steps with the same key have the same winner.
  std::string key() const {
    std::string key = fmt::format("// The fastest on {}, precision {}\n", context().name,
                                  static_cast<int>(target_.precision));
    if (epilogue_) key += fmt::format("{} {}\n", epilogue_->operands.inputs.size(), epilogue_->rectifies);
    if (const auto* conv = std::get_if<prim::Conv>(&step_.op)) {
      key += fmt::format("{} {}\n", static_cast<int>(conv->result),
                         KernelWriter(target_, "").window(conv->window));
    }
    for (const View& view : {step_.operands.inputs[0], step_.operands.inputs[1], step_.operands.outputs[0]}) {
      key += fmt::format("{} {} {} {}\n", view.layout.dtype, view.layout.shape, view.layout.strides,
                         view.alignment());
    }
    for (const Sequence& sequence : tiled_) {
      for (const Launch& launch : sequence.launches) key += launch.kernel.source;
    }
    return key;
  }

  const std::vector<Sequence>& tiled() const { return tiled_; }

  /// Runs the trials, and gives a record of the winner.
  std::string decide() const {
    std::vector<Entrant> entrants;
    std::vector<Sequence> whole;
    for (const Maker maker : {Maker::tiles, Maker::library, Maker::library_with_epilogue, Maker::plain}) {
      int index = 0;
      for (Sequence& way : ways(maker, most_library_candidates)) {
        whole.push_back(completed(maker, way));
        entrants.push_back({maker, index++, std::move(way)});
      }
    }
    const TrialMemory memory(whole, step_.operands.outputs[0].layout.dtype, target_.precision);
    for (int index = 0; index < std::ssize(entrants); ++index) {
      if (entrants[index].maker != Maker::plain) time(entrants[index], whole[index], memory);
    }
    std::ranges::stable_sort(entrants, {}, &Entrant::milliseconds);
    // The plain kernel is always among them.
    const Entrant& winner = *std::ranges::find_if(entrants, [&](const Entrant& entrant) {
      return !is_foreign(entrant.maker) || (entrant.milliseconds < never && is_right(entrant, memory));
    });
    return fmt::format("{} {} {}", static_cast<int>(winner.maker), winner.index, version_of(winner.maker));
  }

  /// The winner in `record`, unless its library has changed since. No library is opened for a generated one.
  std::optional<Sequence> recall(const std::string& record) const {
    int number = 0, index = 0;
    std::int64_t version = 0;
    std::istringstream(record) >> number >> index >> version;
    const auto maker = static_cast<Maker>(number);
    if (version != version_of(maker)) return {};
    std::vector<Sequence> found = ways(maker, index + 1);
    if (index >= std::ssize(found)) return {};
    return completed(maker, std::move(found[index]));
  }

  Sequence last_resort() const { return completed(Maker::plain, plain_way(step_, target_)); }

 private:
  enum class Maker : std::uint8_t { tiles, library, library_with_epilogue, plain };
  static constexpr float never = std::numeric_limits<float>::infinity();

  struct Entrant {
    Maker maker;
    int index;
    Sequence way;
    float milliseconds = never;
  };

  static bool is_foreign(Maker maker) {
    return maker == Maker::library || maker == Maker::library_with_epilogue;
  }

  std::int64_t version_of(Maker maker) const {
    return is_foreign(maker) ? std::visit([](const auto& op) { return library_version(op); }, step_.op) : 0;
  }

  std::vector<Sequence> ways(Maker maker, int count) const {
    if (maker == Maker::tiles) return tiled_;
    if (maker == Maker::plain) return {plain_way(step_, target_)};
    if (maker == Maker::library) return library_ways(step_, target_, count);
    if (!epilogue_) return {};
    return in_least_precision(FusedMatmul{epilogue_->rectifies}, epilogue_->operands, target_, count);
  }

  Sequence completed(Maker maker, Sequence way) const {
    if (step_.follower && (maker == Maker::library || maker == Maker::plain))
      generate(step_.follower->step, target_, way);
    return way;
  }

  static void time(Entrant& entrant, const Sequence& whole, const TrialMemory& memory) {
    try {
      entrant.milliseconds = memory.milliseconds(whole);
    } catch (const Error& error) {
      // A library may offer an algorithm that it then cannot launch, or that cannot be captured.
      if (!is_foreign(entrant.maker) || error.kind() != ErrorKind::device) throw;
    }
  }

  /// Any other follower is left out, since it could magnify a difference in rounding without bound.
  bool is_right(const Entrant& entrant, const TrialMemory& memory) const {
    const bool has_epilogue = entrant.maker == Maker::library_with_epilogue;
    const std::vector<View>& results = has_epilogue ? epilogue_->operands.outputs : step_.operands.outputs;
    // cuBLASLt does not say what its ReLU makes of NaN.
    const View* spoilt = has_epilogue && epilogue_->rectifies ? step_.operands.inputs.data() : nullptr;
    const Sequence plain = has_epilogue ? last_resort() : plain_way(step_, target_);
    return agree(memory.run(entrant.way, results, spoilt)[0], memory.run(plain, results, spoilt)[0],
                 target_.precision);
  }

  const ProductStep& step_;
  const Target& target_;
  std::vector<Sequence> tiled_;
  std::optional<LibraryEpilogue> epilogue_;
};

}  // namespace

Sequence untuned(const ProductStep& step, const Target& target) {
  std::vector<Sequence> candidates = library_ways(step, target, 1);
  return candidates.empty() ? plain_way(step, target) : std::move(candidates[0]);
}

std::vector<Sequence> tuned(std::span<const ProductStep> steps, const Target& target) {
  const DiskCache cache = DiskCache::of_user();
  std::vector<Contest> contests;
  std::vector<Sequence> chosen(steps.size());
  std::map<std::string, std::vector<int>> undecided;
  for (int index = 0; index < std::ssize(steps); ++index) {
    const Contest& contest = contests.emplace_back(steps[index], target);
    std::string key = contest.key();
    const std::optional<std::string> record = cache.find(key);
    if (std::optional<Sequence> kept = record ? contest.recall(*record) : std::nullopt) {
      chosen[index] = std::move(*kept);
    } else {
      undecided[std::move(key)].push_back(index);
    }
  }

  // Together, they are compiled on all cores.
  std::vector<Sequence> generated;
  for (const auto& entry : undecided) {
    const std::vector<Sequence>& tiled = contests[entry.second[0]].tiled();
    generated.insert(generated.end(), tiled.begin(), tiled.end());
  }
  load_kernels(generated);

  for (const auto& [key, alike] : undecided) {
    const std::string record = contests[alike[0]].decide();
    cache.keep(key, record);
    for (const int index : alike) {
      std::optional<Sequence> winner = contests[index].recall(record);
      chosen[index] = winner ? std::move(*winner) : contests[index].last_resort();
    }
  }
  return chosen;
}

}  // namespace wengert::gpu
