#pragma once

// The CPU that this build runs on. Everything here is safe in a signal handler and needs no C++
// library, because the agent uses it. To read the code of a file or a recording, which may be
// another CPU's, see arch/architecture.h.
//
// Each arch/NAME/host.h defines the same names:
//
//   page_bytes, line_bytes     the sizes of the smallest page and of a cache line
//   tlb_pages                  the small pages that the largest data TLB holds, or 0 if unknown
//   frame_of, registers_of     what a signal handler knows of the thread that it interrupted
//   kPerfRegisterMask, registers_from_perf      the same from a perf sample
//   read_cycles, wait_for_loads                 a clock that is cheaper than the kernel's
//   kKeepsFrameRecords, kDwarf*, without_signature      for walking a stack
//   without_tag                the address that a data pointer stands for
//   kLandingIsKnown            whether every core takes an interrupt right after the access
//   kWatchpointLanding, kBreakpointBytes        how its debug registers behave
//   kSignalRestorer            what a raw rt_sigaction must name to return from a handler, or null
//   MEMPROF_HAS_PROBE          1 if it also has what timing loads takes: time_load, flush_line,
//                              zero_after_load, vector_words_of and a constant line_bytes

#include <cstdint>

#include "arch/landing.h"

namespace memprof::arch {

/// The registers from which a stack is walked.
struct FrameRegisters {
  uint64_t ip = 0;
  uint64_t sp = 0;
  uint64_t bp = 0;  ///< The frame pointer's register, whatever it is being used for.
};

/// The state to which a function returns, given its `__builtin_frame_address(0)`. On x86-64 and
/// AArch64 alike, that points at the caller's frame pointer, with the return address above it.
inline FrameRegisters caller_of(const void* frame_record) {
  const auto* record = static_cast<const uint64_t*>(frame_record);
  return {record[1], reinterpret_cast<uintptr_t>(record + 2), record[0]};
}

/// Returns the result or -errno, and leaves errno alone.
extern "C" long memprof_system_call(long a, long b, long c, long d, long e, long f, long number);

/// The same for up to six integers or pointers. Those that are left out are 0.
template <class... Arguments>
long raw_system_call(long number, Arguments... arguments) {
  const long given[6] = {(long)arguments...};
  return memprof_system_call(given[0], given[1], given[2], given[3], given[4], given[5], number);
}

/// Calls `function(argument)` on the stack that ends at `top`.
extern "C" void memprof_call_on_stack(void* argument, void (*function)(void*), void* top);

/// Follows `hops` links, and returns the last. Its loop starts at the label below and has
/// kChaseInstructions of 4 bytes each. The one at kChaseLoad loads the link; then come some that
/// do not need it, and then some that do.
extern "C" const void* memprof_chase(const void* link, uint64_t hops);
extern "C" const char memprof_chase_loop[];
inline constexpr uint64_t kChaseInstructions = 24;
inline constexpr uint64_t kChaseLoad = 4;

}  // namespace memprof::arch

#if defined(__x86_64__)
#include "arch/x86/host.h"
#elif defined(__aarch64__)
#include "arch/arm64/host.h"
#else
#error "memprof runs on x86-64 and AArch64"
#endif

namespace memprof::arch {

/// Whether the agent can run ahead of a thread and time its loads.
inline constexpr bool kHasProbe = MEMPROF_HAS_PROBE;

}  // namespace memprof::arch
