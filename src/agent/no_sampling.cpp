#include "agent/sampling_hooks.h"

#ifndef MEMPROF_HAS_SAMPLING
namespace memprof::agent::sampling {
void on_process_start() {}
void on_thread_start(Thread&) {}
void on_thread_exit(Thread&) {}
void on_fork_child(Thread&, uint32_t, uint32_t, uint64_t) {}
void on_remapped(uintptr_t, uintptr_t, int) {}
void before_new_stack(std::span<const uint64_t>) {}
void on_unloaded() {}
}  // namespace memprof::agent::sampling
#endif
