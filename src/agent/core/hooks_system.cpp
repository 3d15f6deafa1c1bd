// The calls by which a program restricts itself, and syscall(), through which it can make any call
// that the agent must hear about. libseccomp installs its filters by prctl() or syscall().

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <array>
#include <cstdarg>

#include "agent/core/environment.h"
#include "agent/core/next.h"
#include "agent/core/process.h"
#include "agent/core/restrictions.h"
#include "agent/core/sampling_hooks.h"
#include "agent/heap/events.h"

namespace memprof::agent {
namespace {

using CallArguments = std::array<long, 6>;

/// Libraries ask what the kernel supports by passing no filter, or a flag that it must refuse.
bool enters_sandbox(long number, const CallArguments& given) {
  constexpr int kSetSyscallUserDispatch = 59;  // From Linux 5.11.
  const int operation = static_cast<int>(given[0]);
  const int detail = static_cast<int>(given[1]);
  if (number == SYS_seccomp) {
    return operation == SECCOMP_SET_MODE_FILTER
               ? given[2] != 0
               : operation == SECCOMP_SET_MODE_STRICT && detail == 0;
  }
  if (operation == kSetSyscallUserDispatch) return detail != 0;
  return operation == PR_SET_SECCOMP && (detail == SECCOMP_MODE_STRICT || given[2] != 0);
}

void before_control(long number, const CallArguments& given) {
  if (enters_sandbox(number, given)) stand_down_for_good(wire::Obstacle::kSandbox);
  if (number == SYS_prctl && static_cast<int>(given[0]) == PR_SET_TSC &&
      static_cast<int>(given[1]) == PR_TSC_SIGSEGV) {
    stand_down_for_good(wire::Obstacle::kNoClock);
  }
}

void after_setting_limit(int resource) {
  if (resource == RLIMIT_AS || resource == RLIMIT_DATA) adapt_to_memory_limit();
  if (resource == RLIMIT_SIGPENDING) adapt_to_signal_limit();
}

/// Returns the result or -errno.
long make_call(long number, CallArguments given) {
  const auto call = [&] {
    return arch::memprof_system_call(given[0], given[1], given[2], given[3], given[4], given[5],
                                     number);
  };
  const auto exec = [&](int folder, size_t path) {
    const ExecTarget program = {folder, reinterpret_cast<char*>(given[path]),
                                reinterpret_cast<char**>(given[path + 1])};
    return with_environment(program, reinterpret_cast<char**>(given[path + 2]), [&](Strings e) {
      given[path + 2] = reinterpret_cast<long>(e);
      return call();
    });
  };
  switch (number) {
    case SYS_prctl:
    case SYS_seccomp:
      before_control(number, given);
      return call();
    case SYS_mlockall:
      adapt_to_locking();
      return call();
    case SYS_setrlimit:
    case SYS_prlimit64: {
      const long result = call();
      if (number == SYS_setrlimit) after_setting_limit(static_cast<int>(given[0]));
      if (number == SYS_prlimit64 && given[2] != 0) after_setting_limit(static_cast<int>(given[1]));
      return result;
    }
    case SYS_execve:
      return exec(AT_FDCWD, 0);
    case SYS_execveat:
      return exec(static_cast<int>(given[0]), 1);
    case SYS_sigaltstack:
      return sampling::exchange_signal_stack(reinterpret_cast<stack_t*>(given[0]),
                                             reinterpret_cast<stack_t*>(given[1]));
    case SYS_mmap:
      if ((given[3] & MAP_FIXED) == 0) return call();
      [[fallthrough]];
    case SYS_munmap:
    case SYS_mremap:
      // Allocators make these calls while they start, so this must not start the agent.
      if (is_active()) report_unmapping(reinterpret_cast<void*>(given[0]), given[1]);
      return call();
    default:
      return call();
  }
}

}  // namespace

MEMPROF_INTERPOSE long syscall(long number, ...) noexcept {
  va_list list;
  va_start(list, number);
  CallArguments given;
  for (long& argument : given) argument = va_arg(list, long);
  va_end(list);
  return with_errno(make_call(number, given));
}

MEMPROF_INTERPOSE int prctl(int option, ...) noexcept {
  va_list list;
  va_start(list, option);
  CallArguments given = {option};
  for (size_t i = 1; i < 5; ++i) given[i] = va_arg(list, long);
  va_end(list);
  before_control(SYS_prctl, given);
  return next().prctl(option, given[1], given[2], given[3], given[4]);
}

MEMPROF_INTERPOSE int mlockall(int flags) noexcept {
  adapt_to_locking();
  return next().mlockall(flags);
}

// On a 64-bit machine, the names with the suffix are the same functions.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMPROF_LIMIT_SETTERS(suffix)                                             \
  MEMPROF_INTERPOSE int setrlimit##suffix(__rlimit_resource_t resource,           \
                                          const rlimit##suffix* limit) noexcept { \
    const int result = next().setrlimit(resource, limit);                         \
    after_setting_limit(resource);                                                \
    return result;                                                                \
  }                                                                               \
  MEMPROF_INTERPOSE int prlimit##suffix(pid_t pid, __rlimit_resource resource,    \
                                        const rlimit##suffix* limit,              \
                                        rlimit##suffix* old) noexcept {           \
    const int result = next().prlimit(pid, resource, limit, old);                 \
    if (limit != nullptr) after_setting_limit(resource);                          \
    return result;                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)
MEMPROF_LIMIT_SETTERS()
MEMPROF_LIMIT_SETTERS(64)

}  // namespace memprof::agent
