#pragma once

#include <cstdlib>

#include "base/fail.h"

namespace wengert::mpi {

/// Whether Open MPI's `mpirun`, or a launcher that speaks PMIx or PMI, started this process. Without one, MPI
/// would start a daemon of its own for nothing.
inline bool was_launched() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}) {
    if (std::getenv(variable) != nullptr) return true;
  }
  if (const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS"); tasks != nullptr && std::atoi(tasks) > 1)
    fail(ErrorKind::value,
         "srun started {} tasks without MPI, so each would train alone.\n  Pass it --mpi=pmix.", tasks);
  return false;
}

}  // namespace wengert::mpi
