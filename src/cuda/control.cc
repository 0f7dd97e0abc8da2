#include "cuda/control.h"

#include "compiler/passes.h"
#include "compiler/signature.h"
#include "cuda/executable.h"
#include "cuda/runtime/transfer.h"
#include "graph/guard.h"

namespace wengert::gpu {
namespace {

// An unrolled step costs the host nothing at a run, but ordering the launches takes time in their number
// squared.
constexpr std::int64_t longest_unrolled_scan = 1024;

/// Whether a body could fail, or never end, on values that were not meant for it. An index, or a
/// guard's code, can be made harmless.
bool must_not_run_in_vain(const Bodies& bodies) {
  const auto is_delicate = [](const OpGraph::Node& node) {
    if (const auto* control = std::get_if<prim::Control>(&node.op))
      return is_run_by_host(*control) ||
             (control->form != Form::cond && must_not_run_in_vain(control->bodies));
    const auto* check = std::get_if<prim::CheckIndex>(&node.op);
    return check != nullptr ? check->length == 0 : can_fail(node.op) && !is_guard(node.op);
  };
  return std::ranges::any_of(
      bodies.graphs(), [&](const OpGraph& body) { return std::ranges::any_of(body.nodes(), is_delicate); });
}

/// Waits for it, and so throws the Error of any check that has failed on the way.
bool read_flag(const std::byte* address) {
  std::byte flag{};
  download(&flag, address, 1);
  return flag != std::byte{0};
}

class HostControl {
 public:
  HostControl(prim::Control op, Target target) : op_(std::move(op)) {
    const std::vector<Plan> plans = plan_bodies(op_, cuda_backend());
    op_.bodies = {};
    target.specialised = true;
    for (const Plan& plan : plans) bodies_.push_back(load(plan, target));
    input_count_ = std::ssize(plans[0].inputs);
    for (const auto* ports : {&plans[0].inputs, &plans[0].outputs}) {
      for (const Plan::Port& port : *ports) bytes_.push_back(port.layout.bytes());
    }
  }

  void operator()(std::span<std::byte* const> operands, CUstream /*stream*/) const {
    std::vector<std::byte*> arguments(operands.begin(), operands.begin() + std::ssize(bytes_));
    if (op_.form == Form::cond) return bodies_[read_flag(operands[0]) ? 1 : 0]->run(arguments);
    // The carried values stay in the results, so that the body's graph finds them where they were.
    for (int index = 0; index < op_.carried; ++index) {
      arguments[index] = operands[input_count_ + index];
      copy_on_device(arguments[index], operands[index], bytes_[index]);
    }
    if (op_.form == Form::scan) return scan(operands, arguments);
    while (read_flag(arguments[0])) bodies_[0]->run(arguments);
  }

 private:
  void scan(std::span<std::byte* const> operands, std::span<std::byte*> arguments) const {
    for (std::int64_t step = 0; step < op_.length; ++step) {
      const std::int64_t entry = op_.reversed ? op_.length - 1 - step : step;
      for (int index = 0; index < std::ssize(arguments); ++index) {
        if (op_.is_sliced(index) || op_.is_stacked(index - input_count_))
          arguments[index] = operands[index] + entry * bytes_[index];
      }
      bodies_[0]->run(arguments);
    }
  }

  prim::Control op_;
  std::vector<std::shared_ptr<const Executable>> bodies_;
  int input_count_ = 0;
  std::vector<std::int64_t> bytes_;  // Of each input, then each output, of a body.
};

}  // namespace

bool is_run_by_host(const prim::Control& control) {
  if (control.form == Form::cond) return must_not_run_in_vain(control.bodies);
  return control.form == Form::while_loop || control.length > longest_unrolled_scan;
}

std::vector<Plan> plan_bodies(const prim::Control& control, const Backend& backend) {
  std::vector<Plan> plans;
  for (const OpGraph& body : control.bodies.graphs()) {
    Signature signature = row_major_signature(body);
    for (int index = 0; index < control.carried; ++index) signature.outputs[index].replaces = index;
    Schedule schedule = make_schedule(body, signature, backend);
    // The plan around it has already brought what was on the host.
    schedule.plan.device = cuda;
    for (auto* ports : {&schedule.plan.inputs, &schedule.plan.outputs}) {
      for (Plan::Port& port : *ports) port.device = cuda;
    }
    plans.push_back(finish_plan(std::move(schedule), {.threads = 1}));
  }
  return plans;
}

Launch load_control(const prim::Control& control, const Operands& operands, const Target& target) {
  Launch launch{operands, {}, HostControl(control, target), /*between_graphs=*/true};
  if (control.bodies.can_fail()) launch.outputs.push_back(fault_flag());
  return launch;
}

}  // namespace wengert::gpu
