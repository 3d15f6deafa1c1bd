#include "agent/ticks/system.h"

#include <unistd.h>

namespace memprof::agent::sampling {

SignalAction action_for(SignalHandler handler, bool on_alternate_stack) {
  SignalAction action = {handler, SA_SIGINFO | SA_RESTART, nullptr, ~SignalMask{0}};
  if (on_alternate_stack) action.flags |= SA_ONSTACK;
  constexpr unsigned long kHasRestorer = 0x04000000;  // SA_RESTORER, which glibc does not export.
  action.restorer = arch::kSignalRestorer;
  if (action.restorer != nullptr) action.flags |= kHasRestorer;
  return action;
}

SignalAction exchange_action(int signal, const SignalAction* action) {
  SignalAction old;
  system_call(SYS_rt_sigaction, signal, action, &old, sizeof(SignalMask));
  return old;
}

void change_mask(int how, SignalMask mask) {
  system_call(SYS_rt_sigprocmask, how, &mask, 0, sizeof mask);
}

void back_off(unsigned attempt) {
  constexpr unsigned kYields = 32;
  const timespec pause = {0, 20'000};
  attempt < kYields ? system_call(SYS_sched_yield) : system_call(SYS_nanosleep, &pause, 0);
}

void raise_again(siginfo_t* info) {
  system_call(SYS_rt_tgsigqueueinfo, ::getpid(), ::gettid(), info->si_signo, info);
}

}  // namespace memprof::agent::sampling
