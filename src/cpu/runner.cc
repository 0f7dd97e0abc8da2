#include "cpu/runner.h"

#include <algorithm>

#include "base/fail.h"

namespace wengert::kernels {
namespace {

std::unique_ptr<Kernel> kernel_for(const auto& work, const Request& request) {
  return make_kernel(work, request);
}

std::unique_ptr<Kernel> kernel_for(const Op& op, const Request& request) {
  return std::visit(
      [&](const auto& primitive) -> std::unique_ptr<Kernel> {
        if constexpr (requires { make_kernel(primitive, request); }) {
          return make_kernel(primitive, request);
        } else {
          fail(ErrorKind::internal, "{} should have become a loop or a view.", primitive.name);
        }
      },
      op);
}

}  // namespace

Runner::Runner(const Plan& plan, int threads) : constants_(plan.constants) {
  std::int64_t scratch_bytes = 0;
  std::size_t most_operands = 0;
  for (const Step& step : plan.steps) {
    Request request{.threads = threads};
    const ClockedLoad loading(step);
    Call call{.site = step.site, .clock = loading.clock()};
    for (const Operand& input : step.inputs) request.inputs.push_back(input.layout);
    for (const Operand& output : step.outputs) request.outputs.push_back(output.layout);
    for (const auto* operands : {&step.inputs, &step.outputs}) {
      for (const Operand& operand : *operands) call.operands.push_back(address_of(operand, plan));
    }
    call.kernel = std::visit([&](const auto& work) { return kernel_for(work, request); }, step.work);
    for (const int parts : call.kernel->parts) team_size_ = std::max(team_size_, parts);
    team_size_ = std::max(team_size_, call.kernel->team_size);
    scratch_bytes = std::max(scratch_bytes, call.kernel->scratch_bytes);
    most_operands = std::max(most_operands, call.operands.size());
    calls_.push_back(std::move(call));
  }
  scratch_offset_ = plan.arena_bytes;
  addresses_offset_ = scratch_offset_ + round_up(scratch_bytes, memory_alignment);
  working_bytes_ = addresses_offset_ + most_operands * sizeof(std::byte*);
}

Runner::Address Runner::address_of(const Operand& operand, const Plan& plan) const {
  Address address{.offset = operand.offset};
  if (operand.place == Operand::Place::constant) address.fixed = constants_[operand.index].data;
  if (operand.place == Operand::Place::input) address.argument = operand.index;
  if (operand.place == Operand::Place::output)
    address.argument = static_cast<int>(plan.inputs.size()) + operand.index;
  return address;
}

void Runner::run(std::byte* const* arguments, std::byte* working_memory, Team& team) const {
  auto** const addresses = reinterpret_cast<std::byte**>(working_memory + addresses_offset_);
  for (const Call& call : calls_) {
    std::ranges::transform(call.operands, addresses, [&](const Address& address) {
      std::byte* const base = address.argument >= 0      ? arguments[address.argument]
                              : address.fixed != nullptr ? address.fixed
                                                         : working_memory;
      return base + address.offset;
    });
    const CallScope scope(call.site);
    const Site site = CallScope::current();
    const ClockedRun timing(call.clock);
    for (int phase = 0; phase < std::ssize(call.kernel->parts); ++phase) {
      team.run(call.kernel->parts[phase], [&](int part) {
        const CallScope on_any_thread(site);
        call.kernel->run({addresses, working_memory + scratch_offset_, phase, part, &team});
      });
    }
  }
}

}  // namespace wengert::kernels
