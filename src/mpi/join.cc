// From MPI's start to its end, in such a way that no rank is ever left waiting for one that has gone.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <thread>
#include <vector>

#include "base/cpus.h"
#include "mpi/check.h"
#include "mpi/launcher.h"
#include "mpi/transport.h"
#include "wengert/distributed/ranks.h"

namespace wengert::mpi {
namespace {

/// The CPUs of a rank, of which each counts as the part that falls to it among the `ranks_on_host`.
double share_of_cpus(const cpu_set_t& own, const std::vector<cpu_set_t>& ranks_on_host) {
  double share = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    const auto may_use = [&](const cpu_set_t& cpus) { return CPU_ISSET(cpu, &cpus); };
    if (may_use(own)) share += 1.0 / static_cast<double>(std::ranges::count_if(ranks_on_host, may_use));
  }
  const std::optional<int> quota = cpu_quota();
  return quota ? std::min(share, *quota / static_cast<double>(ranks_on_host.size())) : share;
}

void share_the_host(Transport& transport) {
  MPI_Comm host = MPI_COMM_NULL;
  check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
  int neighbours = 0;
  check(MPI_Comm_size(host, &neighbours));
  check(MPI_Comm_rank(host, &transport.rank_on_host));
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  std::vector<cpu_set_t> all(neighbours);
  check(MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, host));
  check(MPI_Comm_free(&host));

  // Rounding depends on the count, so all take the least. They would wait for the slowest anyway.
  constexpr double rounding = 1e-6;
  int threads = std::max(static_cast<int>(share_of_cpus(own, all) + rounding), 1);
  check(MPI_Allreduce(MPI_IN_PLACE, &threads, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD));
  limit_default_threads(threads);
}

void end_job(int status) {
  std::fflush(nullptr);
  MPI_Abort(MPI_COMM_WORLD, status);
}

/// Runs at the start of MPI_Finalize, whoever calls that.
int leave(MPI_Comm /*self*/, int /*key*/, void* transport, void* /*state*/) {
  try {
    if (static_cast<MpiTransport*>(transport)->leave()) return MPI_SUCCESS;
  } catch (const Error&) {
    // MPI itself has failed, which ends the job like any other failure.
  }
  std::this_thread::sleep_for(std::chrono::seconds(2));  // So that the others can print their Error.
  end_job(EXIT_FAILURE);
  return MPI_SUCCESS;
}

void initialise() {
  // With under four ranks, Open MPI would have one of them do all the adding. Its ring takes half the time.
  if (const char* ranks = std::getenv("OMPI_COMM_WORLD_SIZE"); ranks != nullptr && std::atoi(ranks) < 4)
    setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "1", /*replace=*/0);
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  static const pid_t process = getpid();
  const auto at_exit = [](int status, void* /*argument*/) {
    int is_finalised = 0;
    MPI_Finalized(&is_finalised);
    if (getpid() != process || is_finalised != 0) return;
    if (status != EXIT_SUCCESS) end_job(status);
    MPI_Finalize();
  };
  on_exit(at_exit, nullptr);
}

}  // namespace
}  // namespace wengert::mpi

void wengert::distributed::join(Caller caller) {
  using namespace mpi;
  CallScope scope("join", caller);
  int is_initialised = 0;
  check(MPI_Initialized(&is_initialised));
  if (joined_transport() != nullptr || (is_initialised == 0 && !was_launched())) return;
  if (is_initialised == 0) initialise();

  auto* const transport = new MpiTransport;
  share_the_host(*transport);
  int key = 0;
  check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave, &key, nullptr));
  check(MPI_Comm_set_attr(MPI_COMM_SELF, key, transport));
  set_joined_transport(transport);
}
