// A body is a plan of its own, which runs in the kernel's scratch. It has the team of the plan around it,
// unless a scan is split by rows.

#include "base/site_scope.h"
#include "compiler/carries.h"
#include "compiler/options.h"
#include "compiler/signature.h"
#include "compiler/split_scan.h"
#include "cpu/caches.h"
#include "cpu/instructions.h"
#include "cpu/runner.h"

namespace wengert::kernels {
namespace {

using Share = SplitScan::Share;

Layout row_major(const Spec& spec) { return row_major_layout(spec.dtype, spec.shape); }

class ControlKernel final : public Kernel {
 public:
  ControlKernel(const prim::Control& op, const Request& request)
      : op_(op), input_count_(static_cast<int>(request.inputs.size())) {
    const OpGraph& first = op.bodies.front();
    for (const auto* values : {&first.inputs(), &first.outputs}) {
      for (const OpGraph::Id value : *values) ports_.push_back(row_major(first.spec(value)));
    }
    for (const Layout& port : ports_) bytes_.push_back(port.bytes());
    parts = {1};
    for (const OpGraph& body : op.bodies.graphs()) load(body, request.threads);
    for (int part = 0; part < parts[0]; ++part) lay_out(part);
    if (std::ranges::count(shares_, Share::term) > 0) parts.push_back(1);
    op_.bodies = {};  // A cached plan must not keep alive what their custom rules have captured.
  }

  void run(const Task& task) const override {
    if (task.phase == 1) return add_up_terms(task);
    const SiteScope scope;  // The body's steps name their own lines.
    Team alone(1);
    const Part& own = layouts_[task.part];
    const Run run = {task, own, reinterpret_cast<std::byte**>(task.scratch + own.arguments),
                     parts[0] > 1 ? alone : *task.team};
    if (op_.form == Form::cond)
      return runners_[*task.operand<std::uint8_t>(0)].run(task.operands, task.scratch + own.memory, run.team);
    std::copy_n(task.operands, bytes_.size(), run.arguments);
    for (int index = 0; index < op_.carried; ++index) {
      if (is_kept_[index]) move_to_result(run, index);
    }
    op_.form == Form::scan ? scan(run) : loop(run);
  }

 private:
  /// Offsets into the scratch.
  struct Part {
    std::int64_t memory, arguments;
    std::vector<std::int64_t> spares;  ///< For each carried value.
    /// For each output, where the part leaves it, if not in the kernel's operand.
    std::vector<std::optional<std::int64_t>> results;
  };

  struct Run {
    const Task& task;
    const Part& own;
    std::byte** arguments;
    Team& team;
  };

  void load(const OpGraph& body, int threads) {
    const Machine machine = {threads, cpu_backend().cache_bytes(), cpu_backend().vector_bytes()};
    Schedule schedule = make_schedule(body, row_major_signature(body), cpu_backend(), op_.carried);
    is_kept_ = keep_carries_in_place(schedule, op_.carried);
    const Plan plan = finish_plan(schedule, machine);
    // Tiles already keep the threads apart, and their rows in the cache.
    const bool has_tiles =
        compiler_options().forced_tile_rows == 0 && std::ranges::any_of(plan.steps, [](const Step& step) {
          return std::holds_alternative<Tiled>(step.work);
        });
    const bool may_split = op_.form == Form::scan && !has_tiles && values_in(is_kept_).empty();
    if (auto split = may_split ? split_scan(schedule, op_, machine) : std::nullopt) {
      for (const Plan& part : split->bodies) runners_.emplace_back(part, 1);
      parts = {static_cast<int>(runners_.size())};
      shares_ = std::move(split->outputs);
      for (int index = 0; index < op_.carried; ++index)
        adders_.push_back(shares_[index] == Share::term
                              ? find_block_function(Opcode::add, real_type(ports_[index].dtype), 0)
                              : nullptr);
    } else {
      team_size = std::max(team_size, runners_.emplace_back(plan, threads).team_size());
    }
  }

  std::int64_t reserve(std::int64_t bytes) {
    const std::int64_t offset = round_up(scratch_bytes, memory_alignment);
    scratch_bytes = offset + bytes;
    return offset;
  }

  void lay_out(int part) {
    if (part > 0) reserve(gap_after(scratch_bytes - layouts_.back().memory));
    std::int64_t memory_bytes = 0;
    for (const Runner& runner : runners_) memory_bytes = std::max(memory_bytes, runner.working_bytes());
    Part own = {reserve(memory_bytes), reserve(std::ssize(bytes_) * std::int64_t{sizeof(std::byte*)})};
    for (int index = 0; index < op_.carried; ++index)
      own.spares.push_back(reserve(is_kept_[index] ? 0 : bytes_[index]));
    own.results.resize(bytes_.size() - input_count_);
    for (std::size_t index = 0; part > 0 && index < shares_.size(); ++index) {
      if (shares_[index] != Share::rows) own.results[index] = reserve(bytes_[input_count_ + index]);
    }
    layouts_.push_back(std::move(own));
  }

  std::byte* place_of_carried(const Run& run, int index, bool is_result) const {
    if (!is_result && !is_kept_[index]) return run.task.scratch + run.own.spares[index];
    const std::optional<std::int64_t>& own = run.own.results[index];
    return own ? run.task.scratch + *own : run.task.operands[input_count_ + index];
  }

  void move_to_result(const Run& run, int index) const {
    std::byte* const result = run.task.operands[input_count_ + index];
    if (run.arguments[index] != result) std::copy_n(run.arguments[index], bytes_[index], result);
    run.arguments[index] = result;
  }

  // The carried values take turns between the results and spare memory, so no step copies them.
  void step(const Run& run, bool into_results) const {
    std::byte** const outputs = run.arguments + input_count_;
    for (int index = 0; index < op_.carried; ++index)
      outputs[index] = place_of_carried(run, index, into_results);
    runners_[run.task.part].run(run.arguments, run.task.scratch + run.own.memory, run.team);
    std::copy_n(outputs, op_.carried, run.arguments);
  }

  void scan(const Run& run) const {
    for (int index = 0; run.task.part > 0 && index < op_.carried; ++index) {
      if (shares_[index] != Share::term) continue;
      run.arguments[index] = place_of_carried(run, index, op_.length % 2 == 0);
      std::fill_n(run.arguments[index], bytes_[index], std::byte{0});
    }
    for (std::int64_t left = op_.length - 1; left >= 0; --left) {
      const std::int64_t entry = op_.reversed ? left : op_.length - 1 - left;
      for (int index = op_.carried; index < op_.carried + op_.sliced; ++index)
        run.arguments[index] = run.task.operands[index] + entry * bytes_[index];
      for (int index = input_count_ + op_.carried; index < std::ssize(bytes_); ++index) {
        const std::optional<std::int64_t>& own = run.own.results[index - input_count_];
        run.arguments[index] =
            own ? run.task.scratch + *own : run.task.operands[index] + entry * bytes_[index];
      }
      step(run, left % 2 == 0);
    }
  }

  void add_up_terms(const Task& task) const {
    for (int index = 0; index < op_.carried; ++index) {
      std::byte* const total = task.operands[input_count_ + index];
      const std::int64_t count = bytes_[index] / size_of(real_type(ports_[index].dtype));
      for (int part = 1; shares_[index] == Share::term && part < parts[0]; ++part)
        adders_[index](total, total, task.scratch + *layouts_[part].results[index], nullptr, count);
    }
  }

  void loop(const Run& run) const {
    bool in_results = false;
    while (*run.arguments[0] != std::byte{0}) {
      in_results = !in_results;
      step(run, in_results);
    }
    for (int index = 0; index < op_.carried; ++index) move_to_result(run, index);
  }

  prim::Control op_;
  int input_count_;
  std::vector<Runner> runners_;  ///< For each body, or for each part of a split scan.
  std::vector<Layout> ports_;    ///< Each input, then each output, of a body.
  std::vector<std::int64_t> bytes_;
  Mask is_kept_;  ///< For each carried value, whether it stays in the result, where each step writes a part.
  std::vector<Part> layouts_;
  std::vector<Share> shares_;  ///< For each output of a split scan.
  std::vector<BlockFunction> adders_;
};

class CallbackKernel final : public Kernel {
 public:
  explicit CallbackKernel(const prim::Callback& op) : code_(op.code) { parts = {1}; }
  void run(const Task& task) const override { code_->run(task.operands); }

 private:
  std::shared_ptr<const prim::Callback::Code> code_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const prim::Control& control, const Request& request) {
  return std::make_unique<ControlKernel>(control, request);
}

std::unique_ptr<Kernel> make_kernel(const prim::Callback& callback, const Request& /*request*/) {
  return std::make_unique<CallbackKernel>(callback);
}

}  // namespace wengert::kernels
