#pragma once

// The processes of a job, each of which is a rank. docs/distributed.md has the details.

#include "wengert/base/caller.h"

namespace wengert::distributed {

/// Joins the other processes that `mpirun` or `srun` started. Without those it does nothing, and there is one
/// rank. Call it first in `main`, and link `wengert::mpi`.
///
/// It initialises MPI unless the program has. From then on, an exit with a failing status ends the whole job.
void join(Caller caller = {});

/// The number of ranks, and which of them this process is, from 0.
int size();
int rank();

/// Until the scope ends, this thread acts as if there were one rank: for work that others take no part in.
class Alone {
 public:
  Alone();
  ~Alone();
  Alone(const Alone&) = delete;
  Alone& operator=(const Alone&) = delete;
};

}  // namespace wengert::distributed
