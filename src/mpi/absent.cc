// What wengert::mpi is in a build without MPI, so that the same program still runs as one process.

#include "base/fail.h"
#include "mpi/launcher.h"
#include "wengert/distributed/ranks.h"

namespace wengert::distributed {

void join(Caller caller) {
  CallScope scope("join", caller);
  if (!mpi::was_launched()) return;
  fail(ErrorKind::device,
       "this program was built without MPI, so each process would train alone.\n"
       "  Install libopenmpi-dev, and build Wengert with -DWENGERT_MPI=ON.");
}

}  // namespace wengert::distributed
