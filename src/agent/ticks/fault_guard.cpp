#include "agent/ticks/fault_guard.h"

#include <array>
#include <atomic>

#include "agent/ticks/system.h"

namespace memprof::agent::sampling {
namespace {

constexpr std::array kFaultSignals = {SIGSEGV, SIGBUS};
constexpr SignalMask kFaultMask = mask_for(SIGSEGV) | mask_for(SIGBUS);

/// The threads that are guarded, or kSwitching while one of them swaps the actions.
constexpr int kSwitching = -1;
constinit std::atomic<int> guarded_threads = 0;
constinit std::atomic<int> waiting_threads = 0;
/// A child that was made without fork's hooks has the counts above, but not the threads.
constinit std::atomic<long> guarded_process = 0;
constinit std::array<SignalAction, kFaultSignals.size()> program_actions;

void on_fault(int, siginfo_t* info, void*);

void restore_fault_actions() {
  for (size_t i = 0; i < kFaultSignals.size(); ++i) {
    if (exchange_action(kFaultSignals[i], nullptr).handler != on_fault) continue;
    exchange_action(kFaultSignals[i], &program_actions[i]);
  }
}

void on_fault(int, siginfo_t* info, void*) {
  // A true fault happens again when this handler returns. A signal that was sent does not.
  if (info->si_code <= 0) raise_again(info);
  Thread* thread = current_thread();
  if (thread != nullptr && state_of(*thread).fault_exit != nullptr) {
    __builtin_longjmp(state_of(*thread).fault_exit, 1);
  }
  const ProgramActions wait(info->si_signo);
  // By a direct system call, the program may have saved this handler and put it back since.
  restore_fault_actions();
}

void install_fault_actions() {
  for (size_t i = 0; i < kFaultSignals.size(); ++i) {
    // Read first, so that a fork at any moment finds what to restore.
    const SignalAction current = exchange_action(kFaultSignals[i], nullptr);
    if (current.handler != on_fault) program_actions[i] = current;
    const SignalAction action = action_for(on_fault, (current.flags & SA_ONSTACK) != 0);
    exchange_action(kFaultSignals[i], &action);
  }
}

/// Adds `change` to the guarded threads. The first in and the last out swap the actions. False
/// if the first finds the program waiting for them.
bool count_guarded(int change) {
  for (unsigned attempt = 0;; ++attempt) {
    int count = guarded_threads;
    if (count == kSwitching) {
      back_off(attempt);
      continue;
    }
    const bool switches = count == 0 || count + change == 0;
    if (!guarded_threads.compare_exchange_weak(count, switches ? kSwitching : count + change))
      continue;
    if (!switches) return true;
    const bool admitted = change < 0 || waiting_threads == 0;
    if (admitted) change > 0 ? install_fault_actions() : restore_fault_actions();
    guarded_threads = admitted ? count + change : count;
    return admitted;
  }
}

[[gnu::noinline]] void call_until_fault(ThreadState& state, void (*function)(void*),
                                        void* argument) {
  // Not longjmp, which runs those of the thread's cleanup handlers that seem to lie in between.
  void* exit[5];
  if (__builtin_setjmp(exit) != 0) return;
  state.fault_exit = exit;
  change_mask(SIG_UNBLOCK, kFaultMask);
  function(argument);
  change_mask(SIG_BLOCK, kFaultMask);
}

}  // namespace

void run_guarded(ThreadState& state, const ucontext_t& context, void (*function)(void*),
                 void* argument) {
  if (waiting_threads != 0) return;
  if ((context.uc_stack.ss_flags & SS_DISABLE) == 0) {
    // The tick's frame is on the alternate stack, where a fault's would now overwrite it. The
    // return from the tick's handler restores the setting.
    const stack_t none = {.ss_flags = SS_DISABLE};
    if (system_call(SYS_sigaltstack, &none, 0) != 0) return;
  }
  guarded_process = system_call(SYS_getpid);
  if (!count_guarded(1)) return;
  call_until_fault(state, function, argument);
  state.fault_exit = nullptr;
  count_guarded(-1);
}

ProgramActions::ProgramActions(int signal) : waited_(signal == SIGSEGV || signal == SIGBUS) {
  if (!waited_) return;
  ++waiting_threads;
  if (guarded_process == 0) return;
  if (guarded_process != system_call(SYS_getpid)) {
    restore_fault_actions();
    return;
  }
  for (unsigned attempt = 0; guarded_threads != 0; ++attempt) back_off(attempt);
}

ProgramActions::~ProgramActions() {
  if (waited_) --waiting_threads;
}

void reset_fault_guard() {
  if (guarded_process.exchange(0) != 0) restore_fault_actions();
  guarded_threads = 0;
  waiting_threads = 0;
}

}  // namespace memprof::agent::sampling
