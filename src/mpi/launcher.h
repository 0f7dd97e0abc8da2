#pragma once

#include <cstdlib>

namespace wengert::mpi {

/// Whether Open MPI's `mpirun`, or a launcher that speaks PMIx or PMI, started this process. Without one, MPI
/// would start a daemon of its own for nothing.
inline bool was_launched() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr ||
         std::getenv("PMI_RANK") != nullptr;
}

}  // namespace wengert::mpi
