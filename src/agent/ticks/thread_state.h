#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>

#include "agent/core/agent.h"
#include "agent/wire/messages.h"

namespace memprof::agent::sampling {

struct ThreadTimes {
  uint64_t user_ticks_ns;
  uint64_t all_ticks_ns;
  uint64_t exact_ns;
};

/// See signal_stack.h.
struct SignalStacks {
  stack_t agents;    ///< Its size is 0 if there is none, and likewise for the next.
  stack_t programs;  ///< What the program believes that the kernel has.
};

/// What sampling keeps for a thread. It starts as zeros.
struct ThreadState {
  std::atomic<int>* timer;  ///< Its place in the table of timers, or null.
  SignalStacks stacks;
  bool has_ticked;
  ThreadTimes times;  ///< At the last tick.
  uint32_t lost_samples;
  wire::TaskName name;
  void** fault_exit;  ///< Where a fault jumps to, while the thread is guarded.

  int64_t probe_credit_ns;  ///< The time that probes may still take.
  // As of the last tick:
  uint64_t away_ns;  ///< The time spent off the CPU.
  long preemptions;
  long switches;  ///< Voluntary ones too.
};

inline ThreadState& state_of(Thread& thread) {
  static_assert(sizeof(ThreadState) <= sizeof thread.sampling);
  return *reinterpret_cast<ThreadState*>(thread.sampling);
}

template <class Message>
bool send_message(wire::SamplingMessage kind, const Message& message,
                  std::span<const std::byte> tail = {}) {
  return send(kind, std::as_bytes(std::span(&message, 1)), tail);
}

}  // namespace memprof::agent::sampling
