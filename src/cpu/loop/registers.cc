#include "cpu/loop/registers.h"

#include "base/memory.h"

namespace wengert::kernels {
namespace {

class Placer {
 public:
  Placer(std::vector<Register>& registers, std::int64_t start, std::vector<Nest>& nests)
      : registers_(registers), nests_(nests), end_(start) {}

  void count_uses(Call& call) {
    for_each_read(call, [](Register& used, Address& /*address*/) { ++used.uses; });
  }

  void place(Call& call) {
    Register* const result = register_at(call.out);
    if (result != nullptr && !result->may_replace_argument) place(*result);
    if (call.nest >= 0) place_results(nests_[call.nest]);
    for_each_read(call, [&](Register& used, Address& address) {
      address.offset = used.offset;
      if (--used.uses == 0 && !used.lasting) free_list(used).push_back(used.offset);
    });
    if (result != nullptr) call.out.offset = place(*result);
  }

  std::int64_t end() const { return end_; }

 private:
  Register* register_at(const Address& address) {
    return address.pointer == Address::registers ? &registers_[address.offset] : nullptr;
  }

  void for_each_read(Call& call, auto visit) {
    const auto read = [&](Address& address) {
      if (Register* used = register_at(address)) visit(*used, address);
    };
    for (Address& argument : call.arguments) read(argument);
    if (call.nest < 0) return;
    for (Nest::Operation& operation : nests_[call.nest].operations) {
      if (operation.kind == Nest::Operation::Kind::load) read(operation.stream.address);
    }
  }

  void place_results(Nest& nest) {
    for (Nest::Operation& operation : nest.operations) {
      Register* const result = operation.writes() ? register_at(operation.stream.address) : nullptr;
      if (result == nullptr) continue;
      if (result->uses == 0) {
        operation.kind = Nest::Operation::Kind::nothing;
      } else {
        operation.stream.address.offset = place(*result);
      }
    }
  }

  std::int64_t place(Register& result) {
    if (result.offset >= 0) return result.offset;
    if (!result.lasting && !free_list(result).empty()) {
      result.offset = free_list(result).back();
      free_list(result).pop_back();
    } else {
      result.offset = round_up(end_, result.bytes <= 8 ? 8 : memory_alignment);
      end_ = result.offset + result.bytes;
    }
    return result.offset;
  }

  // A loop has few sizes of register, and each has a stack of the free ones.
  std::vector<std::int64_t>& free_list(const Register& of) {
    for (auto& [bytes, offsets] : free_by_size_) {
      if (bytes == of.bytes) return offsets;
    }
    return free_by_size_.emplace_back(of.bytes, std::vector<std::int64_t>()).second;
  }

  std::vector<Register>& registers_;
  std::vector<Nest>& nests_;
  std::int64_t end_;
  std::vector<std::pair<std::int64_t, std::vector<std::int64_t>>> free_by_size_;
};

}  // namespace

std::int64_t place_registers(std::vector<Register>& registers, std::int64_t start, Program::Routine& routine,
                             std::vector<Nest>& nests) {
  std::vector<Calls*> sections = {&routine.before_part, &routine.before_run, &routine.block,
                                  &routine.after_run};
  for (Calls& merge : routine.merge) sections.push_back(&merge);
  Placer placer(registers, start, nests);
  for (Calls* calls : sections) {
    for (Call& call : *calls) placer.count_uses(call);
  }
  for (Calls* calls : sections) {
    for (Call& call : *calls) placer.place(call);
  }
  return placer.end();
}

}  // namespace wengert::kernels
