#pragma once

#include <mpi.h>

#include "base/fail.h"

namespace wengert::mpi {

inline void check(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(status, text, &length);
  fail(ErrorKind::io, "MPI failed: {}.", text);
}

}  // namespace wengert::mpi
