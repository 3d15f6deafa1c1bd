#pragma once

// Catches the faults of code that reads the program's memory on a guess.
//
// The actions of SIGSEGV and SIGBUS are the agent's only while some thread is guarded, a tenth of a
// millisecond at a time. A thread of the program that faults meanwhile, or that asks for those
// actions, waits until they are its own again.

#include <ucontext.h>

#include "agent/ticks/thread_state.h"

namespace memprof::agent::sampling {

/// Calls `function(argument)`, and abandons it if it faults. It is not called at all if the program
/// is waiting for its actions. For a tick's handler, once it has left the stack that it began on.
void run_guarded(ThreadState& state, const ucontext_t& context, void (*function)(void*),
                 void* argument);

/// While one exists, the actions of `signal` are the program's own.
class ProgramActions {
 public:
  explicit ProgramActions(int signal);
  ProgramActions(const ProgramActions&) = delete;
  ProgramActions& operator=(const ProgramActions&) = delete;
  ~ProgramActions();

 private:
  bool waited_;
};

/// In the child of a fork, which may have come while another thread was guarded.
void reset_fault_guard();

}  // namespace memprof::agent::sampling
