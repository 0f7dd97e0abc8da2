#include "mpi/description.h"

#include <bit>
#include <chrono>
#include <thread>

#include "mpi/check.h"

namespace wengert::mpi {
namespace {

constexpr unsigned leaving = 3;  // In place of a pattern.

using Words = std::array<std::int64_t, 2>;

}  // namespace

Description Description::of(const Message& message) {
  return {static_cast<unsigned>(message.count),
          static_cast<unsigned>(message.root),
          static_cast<unsigned>(message.dtype),
          static_cast<unsigned>(message.device),
          static_cast<unsigned>(message.pattern),
          0,
          message.contents};
}

Description Description::of_leaving(int rank) {
  return {.rank = static_cast<unsigned>(rank), .pattern = leaving};
}

bool Description::is_leaving() const { return pattern == leaving; }

std::string Description::text() const {
  const Spec spec{{static_cast<std::int64_t>(count)}, static_cast<DType>(dtype), static_cast<Device>(device)};
  const auto kind = static_cast<Pattern>(pattern);
  const std::string words = fmt::format("{} of {}", name(kind), spec);
  return kind == Pattern::broadcast ? fmt::format("{} from rank {}", words, std::uint64_t{rank}) : words;
}

Comparison::Comparison(Description own, MPI_Comm communicator) {
  const auto [first, second] = std::bit_cast<Words>(own);
  own_ = {first, second, -first, -second};
  check(MPI_Iallreduce(own_.data(), greatest_.data(), 4, MPI_INT64_T, MPI_MAX, communicator, &request_));
}

bool Comparison::is_done() {
  int is_done = 0;
  check(MPI_Test(&request_, &is_done, MPI_STATUS_IGNORE));
  return is_done != 0;
}

// MPI_Wait spins, which would burn a core for as long as another rank saves or evaluates.
void Comparison::wait() {
  using namespace std::chrono_literals;
  const auto spin_until = std::chrono::steady_clock::now() + 20ms;
  while (!is_done()) {
    if (std::chrono::steady_clock::now() > spin_until) std::this_thread::sleep_for(100us);
  }
}

std::optional<Description> Comparison::other() const {
  if (greatest_ == own_) return std::nullopt;
  return std::bit_cast<Description>(Words{greatest_[0] != own_[0] ? greatest_[0] : -greatest_[2]});
}

bool Comparison::are_all_leaving() const {
  return std::bit_cast<Description>(Words{-greatest_[2]}).is_leaving();
}

}  // namespace wengert::mpi
