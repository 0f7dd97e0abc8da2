#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "embedding/host.h"

namespace wengert::testing {
namespace {

// A sanitizer's `_exit` might make system calls of its own.
void end_child(Outcome outcome) { syscall(SYS_exit_group, static_cast<int>(outcome)); }

}  // namespace

Outcome in_child(FunctionRef<bool()> check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      end_child(check() ? Outcome::passed : Outcome::failed);
    } catch (...) {
      end_child(Outcome::failed);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? static_cast<Outcome>(WEXITSTATUS(status)) : Outcome::crashed_or_hung;
}

void forbid_system_calls() {
  std::signal(SIGSYS, [](int /*signal*/) { end_child(Outcome::made_system_call); });
  sock_filter only_exit[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)};
  const sock_fprog filter{std::size(only_exit), only_exit};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    end_child(Outcome::failed);
}

std::vector<std::string> status_of_other_threads(const std::string& field) {
  std::vector<std::string> values;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == std::to_string(gettid())) continue;
    std::ifstream status(task.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with(field + ":\t")) values.push_back(line.substr(field.size() + 2));
    }
  }
  return values;
}

}  // namespace wengert::testing
