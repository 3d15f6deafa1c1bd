#pragma once

// Interrupts each thread as it uses CPU time, in a way that its program cannot notice.
//
// The signal is number 32, which glibc keeps for cancelling threads. Its functions drop that signal
// from every mask and set, and refuse to catch it. So a thread that blocks all signals still gets
// it, and no handler, mask or sigwait of the program's needs disguising.
//
// The timer counts the thread's user time alone, so it expires only at a scheduler tick that
// interrupted the program's own code: never within a system call or a page fault. The kernel
// deletes such timers at exec, with their pending signals, and fork does not copy them.

#include <ucontext.h>

#include <cstdint>

#include "agent/ticks/thread_state.h"

namespace memprof::agent::sampling {

/// Runs with every signal blocked. `user_ns` is the user time since the thread's last tick.
using TickHandler = void (*)(Thread& thread, const ucontext_t& context, uint64_t user_ns);

void handle_ticks(TickHandler handler, uint64_t period_ns);
/// Takes the signal back, after pthread_cancel has given it to the C library.
void reclaim_tick_signal();
/// Whether this process has ever had ticks.
bool has_ticks();

/// Both act on the calling thread.
void start_ticks(Thread& thread);
void stop_ticks(ThreadState& state);

/// Ends every thread's ticks for good, and returns when none is being handled.
void abandon_ticks();
/// In the child of a fork, which has none of its parent's timers.
void reset_ticks();

}  // namespace memprof::agent::sampling
