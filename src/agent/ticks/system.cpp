#include "agent/ticks/system.h"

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

SignalMask change_mask(int how, SignalMask mask) {
  SignalMask old = 0;
  system_call(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
  return old;
}

void raise_again(siginfo_t* info) {
  system_call(SYS_rt_tgsigqueueinfo, system_call(SYS_getpid), system_call(SYS_gettid),
              info->si_signo, info);
}

}  // namespace memprof::agent::sampling
