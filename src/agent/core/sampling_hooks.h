#pragma once

// What the core tells agent/sampling. Each is called on the thread concerned, and only if a
// recorder was found. The core keeps errno.

#include <cstdint>
#include <span>

#include "agent/core/agent.h"

namespace memprof::agent::sampling {

/// Once in each program image, before its first heap event and its first `on_thread_start`.
void on_process_start();
/// In every thread, the first included, before its own code runs.
void on_thread_start(Thread& thread);
/// After the thread's destructors; current_thread() is already null. Not called by exit().
void on_thread_exit(Thread& thread);
/// In the only thread of a new process. `fork_ns` is from just before the fork.
void on_fork_child(Thread& thread, uint32_t parent_pid, uint32_t parent_tid, uint64_t fork_ns);
/// The range has been mapped, unmapped or moved. `fd` is -1 unless a file was mapped there.
void on_remapped(uintptr_t start, uintptr_t end, int fd);
/// The recorder is about to look these return addresses up in the process's mappings.
void before_new_stack(std::span<const uint64_t> stack);
/// dlclose has unloaded something.
void on_unloaded();

}  // namespace memprof::agent::sampling
