#pragma once

// What the core tells agent/ticks. Each is called on the thread concerned, and only if a
// recorder was found. The core keeps errno.

#include <csignal>
#include <cstdint>
#include <span>

#include "agent/core/agent.h"

namespace memprof::agent::sampling {

/// Once in each program image, before its first heap event and its first `on_thread_start`.
void on_process_start();
/// Not after _exit, a signal or exec.
void on_process_exit();
/// In every thread, the first included, before its own code runs.
void on_thread_start(Thread& thread);
/// After the thread's destructors; current_thread() is already null. Not called by exit().
void on_thread_exit(Thread& thread);
/// First of all in the child of a fork, whether or not it will be followed.
void forget_parent();
/// In the only thread of a new process. `fork_ns` is from just before the fork.
void on_fork_child(Thread& thread, uint32_t parent_pid, uint32_t parent_tid, uint64_t fork_ns);
/// The range has been mapped, unmapped or moved. `fd` is -1 unless a file was mapped there.
void on_remapped(uintptr_t start, uintptr_t end, int fd);
/// The recorder is about to look these return addresses up in the process's mappings.
void before_new_stack(std::span<const uint64_t> stack);
/// Some module has been unloaded.
void on_unloaded();
/// Ends all threads' ticks for good, and returns when none is being handled. `thread` may be null.
void on_stand_down(Thread* thread);
/// The limit on pending signals has changed.
void on_signal_limit();
/// The program's sigaltstack, with or without a recorder. Returns 0 or -errno.
long exchange_signal_stack(const stack_t* wanted, stack_t* old);

}  // namespace memprof::agent::sampling
