#pragma once

// What a thread does when its timer interrupts it: take a sample, probe, or both.

#include <ucontext.h>

#include <cstdint>

#include "agent/core/agent.h"

namespace memprof::agent::sampling {

/// Loads what running ahead needs. Not for a signal handler.
void prepare_for_ticks();
/// As the process ends.
void note_if_brief();

/// A TickHandler. It uses almost none of the stack that it is called on.
void on_tick(Thread& thread, const ucontext_t& context, uint64_t user_ns);

/// Unmaps those that no thread is using.
void release_workspaces();

/// In the child of a fork, which may have come while other threads were handling ticks.
void reset_workspaces();

}  // namespace memprof::agent::sampling
