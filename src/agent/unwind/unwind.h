#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "agent/core/agent.h"
#include "agent/unwind/stack_memo.h"

namespace memprof::agent {

/// The state to which the current function returns. It must be expanded in the exported function.
#define MEMPROF_CALLER() ::memprof::arch::caller_of(__builtin_frame_address(0))

// These are safe in a signal handler. They stop at code without unwind information, and read
// nothing outside the thread's stack unless the kernel says that it is readable.

/// Fills `out` with the return addresses above an interrupted instruction, and returns how many.
size_t unwind(const arch::FrameRegisters& interrupted, const Thread& thread,
              std::span<uint64_t> out);

/// The same from a return address, which comes first, and only as deep as a site's name needs.
size_t unwind_call(const arch::FrameRegisters& call, const Thread& thread,
                   std::span<uint64_t, wire::kMaxFrames> out, Trail& trail);

/// A hash of a call's innermost frames, for the memo.
uint64_t key_of_call(const arch::FrameRegisters& call, const Thread& thread, const StackMemo& memo);

/// Makes `unwind_call` stop at this return address, as long as its rule stays in the cache.
void end_walks_at(uint64_t return_address);

/// After code was unloaded.
void forget_frame_rules();

}  // namespace memprof::agent
