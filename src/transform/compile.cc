#include "wengert/transform/compile.h"

#include <algorithm>

#include "base/fail.h"
#include "base/thread_instance.h"
#include "base/working_memory.h"
#include "compiler/profile.h"
#include "graph/search.h"
#include "tensor/faults.h"
#include "tensor/level.h"
#include "transform/delivery.h"
#include "transform/recompiling.h"

namespace wengert {
namespace detail {
namespace {

// Enough for a server's every batch size. On a GPU, each plan holds an arena of its own.
constexpr int max_plans = 256, max_gpu_plans = 64;

/// The lists that a call needs, borrowed from its thread so that a steady loop allocates nothing.
struct CallLists {
  FlatArguments arguments;
  Tensors outputs;
  Delivery delivery;
  bool is_borrowed = false;
};

class BorrowedLists {
 public:
  BorrowedLists() : lists_(thread_instance<CallLists>()) {
    if (lists_ == nullptr || lists_->is_borrowed) lists_ = &own_.emplace();
    lists_->is_borrowed = true;
  }
  ~BorrowedLists() {
    lists_->arguments.clear();
    lists_->outputs.clear();
    lists_->delivery.clear();
    lists_->is_borrowed = false;
  }
  BorrowedLists(const BorrowedLists&) = delete;
  BorrowedLists& operator=(const BorrowedLists&) = delete;

  CallLists* operator->() const { return lists_; }

 private:
  CallLists* lists_;
  std::optional<CallLists> own_;  // For a call within a call, or during the thread's exit.
};

// A fused plan keeps no trace of where a value went wrong, so the function runs again, eagerly and on copies.
void find_fault(const CompileCache::Call& call, const Tensors& outputs) {
  const HeldFaults faults;
  std::vector<AnyTree> copies;
  for (const CompileCache::Argument& argument : call.arguments) copies.push_back(argument.tree.copy());
  Tensors tensors = leaves(call.run(copies));
  for (const AnyTree& copy : copies) std::ranges::copy(leaves(copy), std::back_inserter(tensors));
  faults.check({tensors});
  if (std::ranges::any_of(tensors, has_non_finite)) return;   // The caller supplied it.
  if (std::ranges::none_of(outputs, has_non_finite)) return;  // It is on another rank.
  fail(ErrorKind::value,
       "a compiled function made a NaN or an infinity, but makes none when it runs eagerly.\n"
       "  The two round differently, so some value is at the edge of its range. Or a plain global has "
       "changed.");
}

void begin_call(const CompiledCall& compiled, FlatArguments& arguments, Tensors& outputs) {
  if (is_checking_finite()) {
    arguments.hold();
    outputs.resize(compiled.program().output_count());  // New ones, so that no argument is overwritten.
  } else {
    compiled.begin(arguments, outputs);
  }
}

void compute(const CompiledCall& compiled, const CompileCache::Call& call, FlatArguments& arguments,
             Tensors& outputs) {
  compiled.copy_borrowed_state(arguments);
  compiled.program().run(arguments.homes, outputs);
  if (!is_checking_finite()) return;
  const auto has_collective = [](const Step& step) {
    return std::holds_alternative<Op>(step.work) && is_or_holds<prim::Collective>(std::get<Op>(step.work));
  };
  if (must_replay(outputs, std::ranges::any_of(compiled.program().plan()->steps, has_collective)))
    find_fault(call, outputs);
}

void collect_outside_transforms(const char* operation, const CompileCache::Call& call,
                                FlatArguments& arguments) {
  arguments.collect(call.arguments);
  if (tracing.level != nullptr || arguments.has_tracer)
    fail(ErrorKind::trace, "{}: inside a transform, a compiled function has no plan of its own.", operation);
}

}  // namespace

class CompileCache::Plans {
 public:
  struct Known {
    Known(const Call& call, const FlatArguments& arguments) : compiled(call, arguments) {}

    CompiledCall compiled;
    std::string reason;  ///< Why the plan before it would not do.
  };
  using Cache = SharedCache<Known, max_plans>;

  /// Threads that meet the same new shapes at once each compile, so that none waits.
  Cache::Handle find_or_compile(const Call& call, FlatArguments& arguments) {
    const auto serves = [&](const Known& known) { return known.compiled.serves(arguments); };
    if (Cache::Handle entry = cache.find(arguments.key, serves)) return entry;

    arguments.hold();
    std::unique_ptr<Cache::Entry> entry(new Cache::Entry{arguments.key, {call, arguments}});
    const CompiledCall& compiled = entry->value.compiled;
    WorkingMemory::make_room(compiled.program().working_bytes());
    compiled.reserve_results();
    if (const Cache::Handle before = cache.latest())
      entry->value.reason = describe_change(call, arguments, before->key, before->value.compiled);
    log_compile(++compile_count, entry->value.reason);
    return cache.add(std::move(entry), serves,
                     compiled.program().plan()->device == cpu ? max_plans : max_gpu_plans);
  }

  Cache cache;
  std::atomic<int> compile_count = 0;
};

CompileCache::CompileCache() : plans_(std::make_shared<Plans>()) {}

bool CompileCache::try_call(const Call& call) const {
  if (tracing.level != nullptr || (is_checking_finite() && are_faults_held())) return false;
  const BorrowedLists lists;
  FlatArguments& arguments = lists->arguments;
  arguments.collect(call.arguments);
  if (arguments.has_tracer) return false;

  const auto entry = plans_->find_or_compile(call, arguments);
  const CompiledCall& compiled = entry->value.compiled;
  const TreeRef result = compiled.make_result(call);
  begin_call(compiled, arguments, lists->outputs);
  compute(compiled, call, arguments, lists->outputs);
  compiled.write_back(arguments, lists->outputs);
  compiled.fill_result(result, arguments, lists->outputs);
  return true;
}

void CompileCache::call_into(const Call& call, FunctionRef<void(Places&)> list_places) const {
  const BorrowedLists lists;
  FlatArguments& arguments = lists->arguments;
  collect_outside_transforms("into", call, arguments);
  list_places(lists->delivery);

  const auto entry = plans_->find_or_compile(call, arguments);
  const CompiledCall& compiled = entry->value.compiled;
  begin_call(compiled, arguments, lists->outputs);
  lists->delivery.run(compiled, arguments, lists->outputs, compiled.can_fail() || is_checking_finite(),
                      [&] { compute(compiled, call, arguments, lists->outputs); });
}

void CompileCache::prepare(const Call& call) const {
  const BorrowedLists lists;
  FlatArguments& arguments = lists->arguments;
  collect_outside_transforms("prepare", call, arguments);
  const auto entry = plans_->find_or_compile(call, arguments);
  const CompiledCall& compiled = entry->value.compiled;
  entry->is_lasting = true;
  compiled.serve_either(call);

  // The rest leaves this thread with the lists and the blocks that a call will ask for.
  compiled.make_result(call);
  begin_call(compiled, arguments, lists->outputs);
  const Tensors results = compiled.reserve_results();
  Tensors views_and_numbers(arguments.homes.size() + lists->outputs.size() + compiled.results().size());
  for (Tensor& each : views_and_numbers) each = 0;
  lists->delivery.reserve(compiled);
  compiled.program().reserve(arguments.homes.size());
}

std::string CompileCache::profile(const Call& call) const {
  FlatArguments arguments;
  collect_outside_transforms("profile", call, arguments);
  const Plan plan = *plans_->find_or_compile(call, arguments)->value.compiled.program().plan();
  if (plan.device != cpu) {
    fail(ErrorKind::device,
         "profile: a GPU runs the whole plan as one launch, so its steps cannot be timed from the host.\n"
         "  Run the program under `nsys profile --cuda-graph-trace=node`.");
  }
  std::optional<Program> program;
  Profiler profiler([&] { program.emplace(plan, true); });
  Tensors outputs(program->output_count());
  return profiler.measure([&] { program->run(arguments.homes, outputs); });
}

int CompileCache::compile_count() const { return plans_->compile_count; }

std::string CompileCache::why_recompiled() const {
  const auto entry = plans_->cache.latest();
  return entry ? entry->value.reason : "";
}

std::string CompileCache::latest_plan() const {
  const auto entry = plans_->cache.latest();
  return entry ? to_string(*entry->value.compiled.program().plan()) : "";
}

BakeScope::BakeScope() { ++tracing.baking; }

BakeScope::~BakeScope() { --tracing.baking; }

std::uint64_t new_identity() {
  static std::atomic<std::uint64_t> next = 0;
  return next++;
}

Tensor stand_in(const Spec& spec) {
  check_size(spec.shape);
  return make_concrete({{}, nullptr, row_major_layout(spec.dtype, spec.shape)}, spec.device);
}

}  // namespace detail

Tensor constant(const Tensor& tensor) {
  const Concrete* concrete = as_concrete(tensor);
  if (concrete == nullptr) return Access::unfrozen(tensor);
  return Access::with_weakness(
      Access::make<Concrete>(concrete->array, tensor.device(), Concrete::every_epoch), tensor.is_weak());
}

}  // namespace wengert
