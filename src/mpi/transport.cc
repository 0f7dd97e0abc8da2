#include "mpi/transport.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/signals.h"
#include "mpi/check.h"

namespace wengert::mpi {
namespace {

MPI_Datatype datatype_of(DType dtype) {
  switch (dtype) {
    case bool_:
    case u8: return MPI_UINT8_T;
    case f16:
    case bf16: return MPI_UINT16_T;  // Never summed.
    case i32: return MPI_INT32_T;
    case i64: return MPI_INT64_T;
    case f32: return MPI_FLOAT;
    case f64: return MPI_DOUBLE;
    case c64: return MPI_C_FLOAT_COMPLEX;
    default: return MPI_C_DOUBLE_COMPLEX;
  }
}

MPI_Comm new_communicator() {
  MPI_Comm communicator = MPI_COMM_NULL;
  check(MPI_Comm_dup(MPI_COMM_WORLD, &communicator));
  check(MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN));
  return communicator;
}

}  // namespace

MpiTransport::MpiTransport()
    : in_order_(new_communicator()), large_descriptions_(new_communicator()), large_(new_communicator()) {
  check(MPI_Comm_rank(in_order_, &rank));
  check(MPI_Comm_size(in_order_, &size));
  int thread_support = 0;
  check(MPI_Query_thread(&thread_support));
  const SignalsBlocked blocked;
  if (thread_support >= MPI_THREAD_SERIALIZED) std::thread([this] { advance_in_background(); }).detach();
}

void MpiTransport::guarded(const auto& work) {
  const std::lock_guard lock(mutex_);
  if (is_broken_)
    fail(ErrorKind::io, "an earlier exchange with the other ranks failed, so the job must end.");
  is_broken_ = true;
  work();
  is_broken_ = false;
}

int MpiTransport::send(UnderWay& item) const {
  const Message& message = item.message;
  MPI_Request* const request = &item.request.emplace(MPI_REQUEST_NULL);
  MPI_Comm communicator = message.is_large() ? large_ : in_order_;
  MPI_Datatype type = datatype_of(message.dtype);
  const int count = static_cast<int>(message.count);
  if (message.pattern == Pattern::all_reduce)
    return MPI_Iallreduce(item.source, item.target, count, type, MPI_SUM, communicator, request);
  if (message.pattern == Pattern::all_gather)
    return MPI_Iallgather(item.source, count, type, item.target, count, type, communicator, request);
  if (rank == message.root) std::copy_n(item.source, message.count * size_of(message.dtype), item.target);
  return MPI_Ibcast(item.target, count, type, message.root, communicator, request);
}

void MpiTransport::start(const Message& message, const std::byte* source, std::byte* target) {
  guarded([&] {
    const std::thread::id thread = std::this_thread::get_id();
    if (std::exchange(sender_, thread) != thread && !under_way_.empty())
      fail(ErrorKind::value,
           "two threads are in collectives at once, which the other ranks could not pair up.");
    UnderWay& item = under_way_.emplace_back(message, source, target);
    if (!message.is_large()) return;
    item.comparison.emplace(Description::of(message), large_descriptions_);
    has_started_.notify_one();
  });
}

bool MpiTransport::advance() {
  bool are_all_done = true;
  for (UnderWay& item : under_way_) {
    if (!item.comparison) continue;
    if (!item.request) {
      if (!item.comparison->is_done()) return true;
      if (item.comparison->other()) return false;  // It is for `agree` to report.
      check(send(item));
    }
    int is_done = 0;
    check(MPI_Test(&*item.request, &is_done, MPI_STATUS_IGNORE));
    are_all_done = are_all_done && is_done != 0;
  }
  return !are_all_done;
}

// MPI moves a message only while it is being called, and a kernel may run for many milliseconds.
void MpiTransport::advance_in_background() {
  // In this time a link of 100 Gbit/s carries one bucket. A turn takes a few microseconds from a busy core.
  constexpr std::chrono::microseconds pause(100);
  for (std::unique_lock lock(mutex_);;) {
    bool has_further_to_go = false;
    try {
      has_further_to_go = !is_broken_ && advance();
    } catch (const Error&) {
      is_broken_ = true;
    }
    if (has_further_to_go) {
      has_started_.wait_for(lock, pause);
    } else {
      has_started_.wait(lock);
    }
  }
}

void MpiTransport::agree(const Message& message) {
  guarded([&] {
    const Description own = Description::of(message);
    Comparison comparison(own, in_order_);
    comparison.wait();
    const std::optional<Description> other = comparison.other();
    if (!other) return;
    if (other->is_leaving()) {
      fail(ErrorKind::io, "rank {} has finished, while rank {} waits for it in {}.",
           std::uint64_t{other->rank}, rank, own.text());
    }
    const std::string theirs = other->text() == own.text() ? "one of other shapes" : other->text();
    fail(ErrorKind::value,
         "the ranks are out of step: rank {} is in {}, but another is in {}.\n"
         "  All must make the same calls, on trees of the same shapes. wg::distributed::replicate names a "
         "difference between models.",
         rank, own.text(), theirs);
  });
}

void MpiTransport::finish(const std::byte* target) {
  guarded([&] {
    const auto item = std::ranges::find(under_way_, target, &UnderWay::target);
    if (item->comparison) item->comparison->wait();
    if (!item->request) check(send(*item));
    advance();
    check(MPI_Wait(&*item->request, MPI_STATUS_IGNORE));
    under_way_.erase(item);
  });
}

bool MpiTransport::leave() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_broken_, true) || !under_way_.empty()) return false;
  Comparison comparison(Description::of_leaving(rank), in_order_);
  comparison.wait();
  return comparison.are_all_leaving();
}

}  // namespace wengert::mpi
