#include "base/cpus.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <thread>

namespace wengert {
namespace {

constexpr double unlimited = std::numeric_limits<int>::max();

// A group may run for `quota` microseconds in each `period`. No limit is "max" in version 2, and -1 in
// version 1.
double limit_of_group(const std::string& folder) {
  double quota = 0, period = 0;
  if (std::ifstream both(folder + "/cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : unlimited;
}

// A group's ancestors limit it too. The climb also serves a container that is told its group's path on the
// host, but has that group mounted as the root.
double limit_with_ancestors(const std::string& mount, std::string group) {
  double limit = limit_of_group(mount);
  for (; group.starts_with('/'); group.erase(group.rfind('/')))
    limit = std::min(limit, limit_of_group(mount + group));
  return limit;
}

int cpus_of([[maybe_unused]] pid_t thread) {
#ifdef __linux__
  if (cpu_set_t cpus; sched_getaffinity(thread, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

}  // namespace

int usable_cpus() { return cpus_of(0); }

int process_cpus() { return cpus_of(getpid()); }

std::optional<int> cpu_quota(const std::string& root) {
  double limit = unlimited;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // Each line is like "3:cpu,cpuacct:/path". Version 2 has one, with no controllers.
  for (std::string id, controllers, group; std::getline(memberships, id, ':') &&
                                           std::getline(memberships, controllers, ':') &&
                                           std::getline(memberships, group);) {
    if (controllers.empty()) {
      limit = std::min(limit, limit_with_ancestors(root + "/sys/fs/cgroup", group));
    } else if (("," + controllers + ",").find(",cpu,") != std::string::npos) {
      limit = std::min(limit, limit_with_ancestors(root + "/sys/fs/cgroup/cpu", group));
    }
  }
  return limit < unlimited ? std::optional(static_cast<int>(std::ceil(limit))) : std::nullopt;
}

}  // namespace wengert
