#pragma once

#include <mpi.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "base/transport.h"
#include "mpi/description.h"

namespace wengert::mpi {

/// Messages go by MPI's non-blocking collectives, on communicators of our own.
///
/// When ranks disagree, MPI hangs or writes past a buffer. So no message is sent before the ranks have
/// compared its description, and their leaving is compared too.
class MpiTransport final : public Transport {
 public:
  MpiTransport();

  void start(const Message& message, const std::byte* source, std::byte* target) override;
  void agree(const Message& message) override;
  void finish(const std::byte* target) override;

  /// Returns whether all ranks are leaving too, with nothing undone.
  bool leave();

 private:
  struct UnderWay {
    UnderWay(const Message& message, const std::byte* source, std::byte* target)
        : message(message), source(source), target(target) {}

    Message message;
    const std::byte* source;
    std::byte* target;
    /// Lets a large message go before `agree`.
    std::optional<Comparison> comparison;
    std::optional<MPI_Request> request;
  };

  int send(UnderWay& item) const;
  /// Moves large messages along, without waiting. Returns whether any has further to go.
  bool advance();
  [[noreturn]] void advance_in_background();
  /// Runs `work`, after which MPI may be called again only if it has not thrown.
  void guarded(const auto& work);

  std::mutex mutex_;
  std::condition_variable has_started_;
  // The first takes all that goes in the program's order.
  MPI_Comm in_order_, large_descriptions_, large_;
  std::list<UnderWay> under_way_;
  std::thread::id sender_;
  // After a failure, messages may be under way to memory that is gone.
  bool is_broken_ = false;
};

}  // namespace wengert::mpi
