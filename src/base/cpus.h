#pragma once

#include <optional>
#include <string>

namespace wengert {

/// The number of CPUs that the calling thread may run on.
int usable_cpus();
/// The same for the main thread, whose affinity is the one that the process was started with.
int process_cpus();

/// How many CPUs' worth of time the process's control groups allow it, rounded up, or nothing if they set no
/// limit. This is how a container is limited, while its affinity still lists all of the host's CPUs.
///
/// `root` is the folder that holds proc/ and sys/.
std::optional<int> cpu_quota(const std::string& root = "");

/// Lowers the default `thread_count()`, for a process that shares its CPUs. `WENGERT_THREADS` still wins.
void limit_default_threads(int count);

}  // namespace wengert
