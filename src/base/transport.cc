#include "base/transport.h"

#include <atomic>

namespace wengert {
namespace {

constinit std::atomic<Transport*> transport_of_process = nullptr;

}  // namespace

std::string_view name(Pattern pattern) {
  constexpr std::string_view names[] = {"all_reduce", "broadcast", "all_gather"};
  return names[static_cast<int>(pattern)];
}

Transport* joined_transport() { return transport_of_process.load(std::memory_order_acquire); }

void set_joined_transport(Transport* transport) {
  transport_of_process.store(transport, std::memory_order_release);
}

}  // namespace wengert
