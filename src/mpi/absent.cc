// Lets the examples build without MPI.

#include "base/fail.h"
#include "mpi/launcher.h"
#include "wengert/distributed/ranks.h"

namespace wengert::distributed {

void join(Caller caller) {
  CallScope scope("join", caller);
  if (!mpi::was_launched()) return;
  fail(ErrorKind::device,
       "this program was built without MPI, so each process would train alone.\n"
       "  Install libopenmpi-dev, and build it again.");
}

}  // namespace wengert::distributed
