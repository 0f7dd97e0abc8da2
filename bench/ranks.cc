// Makes the benchmark's worker one of several ranks. It is a program apart, so that MPI adds nothing to the
// memory that the others measure.

#include <wengert/distributed/ranks.h>

namespace {

const bool has_joined = (wengert::distributed::join(), true);

}  // namespace
