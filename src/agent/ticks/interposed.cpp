// The functions of the C library that sampling must hear about. Each does all that it did before.

#include <pthread.h>

#include <cerrno>
#include <csignal>

#include "agent/core/next.h"
#include "agent/core/process.h"
#include "agent/core/sampling_hooks.h"
#include "agent/ticks/fault_guard.h"
#include "agent/ticks/signal_stack.h"
#include "agent/ticks/ticker.h"

namespace memprof::agent::sampling {

MEMPROF_INTERPOSE int pthread_cancel(pthread_t thread) {
  const auto cancel = next_pthread_cancel.get();
  if (cancel == nullptr) return ENOSYS;
  const int result = cancel(thread);
  reclaim_tick_signal();
  return result;
}

MEMPROF_INTERPOSE int sigaction(int number, const struct sigaction* action,
                                struct sigaction* old) noexcept {
  mode();  // A library's constructor may come before the agent's.
  const ProgramActions own(number);
  return exchange_program_action(number, action, old);
}

MEMPROF_INTERPOSE sighandler_t signal(int number, sighandler_t handler) noexcept {
  const ProgramActions own(number);
  return exchange_program_handler(number, handler);
}

MEMPROF_INTERPOSE int sigaltstack(const stack_t* wanted, stack_t* old) noexcept {
  mode();
  return static_cast<int>(with_errno(exchange_signal_stack(wanted, old)));
}

}  // namespace memprof::agent::sampling
