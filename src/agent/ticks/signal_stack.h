#pragma once

// Where the kernel puts a tick's signal frame, which takes 3 to 11 KiB.
//
// No stack of the program's is sure to have the room: it may run a coroutine on 2 KiB, and its
// alternate stack may be tiny, in use, or long since freed. So each thread that ticks has an
// alternate stack of the agent's. The kernel knows only one for a thread, so the agent keeps the
// program's on the side: sigaltstack reports that one, and a handler with SA_ONSTACK is moved
// there.
//
//        the agent's stack                             the program's
//     | signal frame, trampoline |  -- moves to -->  | the program's handler |
//     | what the kernel may use meanwhile |

#include <csignal>
#include <cstddef>

#include "agent/ticks/thread_state.h"

namespace memprof::agent::sampling {

/// For the calling thread, whose own stack is of about that size. False if there is no memory.
bool install_signal_stack(SignalStacks& stacks, size_t thread_stack_bytes);
/// Gives the calling thread the program's alternate stack back.
void remove_signal_stack(SignalStacks& stacks);
/// Until this is called, the program has no alternate stack in any thread, and the kernel is not
/// told of its handlers' SA_ONSTACK. They then run on the threads' own stacks, as they would alone.
void expect_program_stacks();
/// Whether a runtime may have found the agent's stacks by a direct system call, and relies on them.
bool is_signal_stack_borrowed();

/// The program's sigaction and signal.
int exchange_program_action(int number, const struct sigaction* action, struct sigaction* old);
sighandler_t exchange_program_handler(int number, sighandler_t handler);

}  // namespace memprof::agent::sampling
