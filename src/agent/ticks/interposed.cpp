// The functions of the C library that sampling must hear about. Each does all that it did before.

#include <dlfcn.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>

#include "agent/ticks/fault_guard.h"
#include "agent/ticks/system.h"
#include "agent/ticks/ticker.h"

namespace memprof::agent::sampling {
namespace {

template <class Function>
class NextFunction {
 public:
  constexpr explicit NextFunction(const char* name) : name_(name) {}

  Function* get() {
    if (address_ == nullptr) address_ = reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name_));
    return address_;
  }

 private:
  const char* name_;
  std::atomic<Function*> address_ = nullptr;
};

constinit NextFunction<int(pthread_t)> next_pthread_cancel("pthread_cancel");
constinit NextFunction<int(int, const struct sigaction*, struct sigaction*)> next_sigaction(
    "sigaction");
constinit NextFunction<sighandler_t(int, sighandler_t)> next_signal("signal");
constinit NextFunction<int(int, ...)> next_prctl("prctl");

/// They may first be called from a signal handler, where dlsym is not safe.
[[gnu::constructor]] void find_signal_functions() {
  next_sigaction.get();
  next_signal.get();
  next_prctl.get();
}

bool is_for_crashes(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
         signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

/// A filter may kill the process for a call that only a tick's handler makes.
void notice_sandbox(long number, long first, long second, long third) {
  const bool by_seccomp =
      number == SYS_seccomp &&
      (first == SECCOMP_SET_MODE_FILTER ? third != 0
                                        : first == SECCOMP_SET_MODE_STRICT && second == 0);
  const bool by_prctl = number == SYS_prctl && static_cast<int>(first) == PR_SET_SECCOMP &&
                        (second == SECCOMP_MODE_STRICT || third != 0);
  if (by_seccomp || by_prctl) abandon_ticks();
}

}  // namespace

MEMPROF_INTERPOSE int pthread_cancel(pthread_t thread) {
  const int result = next_pthread_cancel.get()(thread);
  reclaim_tick_signal();
  return result;
}

MEMPROF_INTERPOSE int sigaction(int number, const struct sigaction* action,
                                struct sigaction* old) noexcept {
  const ProgramActions own(number);
  const bool shuns_stack = action != nullptr && (action->sa_flags & SA_ONSTACK) != 0;
  if (shuns_stack && !is_for_crashes(number)) tick_on_alternate_stack();
  return next_sigaction.get()(number, action, old);
}

MEMPROF_INTERPOSE sighandler_t signal(int number, sighandler_t handler) noexcept {
  const ProgramActions own(number);
  return next_signal.get()(number, handler);
}

MEMPROF_INTERPOSE int prctl(int option, ...) noexcept {
  va_list list;
  va_start(list, option);
  std::array<long, 4> given;
  for (long& argument : given) argument = va_arg(list, long);
  va_end(list);
  notice_sandbox(SYS_prctl, option, given[0], given[1]);
  return next_prctl.get()(option, given[0], given[1], given[2], given[3]);
}

/// The agent calls this too, before anything can be looked up, so it goes straight to the kernel.
MEMPROF_INTERPOSE long syscall(long number, ...) noexcept {
  va_list list;
  va_start(list, number);
  std::array<long, 6> given;
  for (long& argument : given) argument = va_arg(list, long);
  va_end(list);
  notice_sandbox(number, given[0], given[1], given[2]);
  const long result =
      memprof_system_call(given[0], given[1], given[2], given[3], given[4], given[5], number);
  constexpr long kLastError = 4095;
  if (result >= 0 || result < -kLastError) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace memprof::agent::sampling
