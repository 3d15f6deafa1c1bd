#pragma once

#include <cstdint>

#include "record/heap/heaps.h"

namespace memprof::record {

/// The clock of heap events. Where the kernel keeps time by the time-stamp counter, that is the
/// bare counter, which is half the cost of CLOCK_MONOTONIC to read.
class AgentClock {
 public:
  AgentClock();

  bool counts_cycles() const { return counts_cycles_; }
  uint64_t first_tick() const { return first_tick_; }
  /// Since `first_tick`.
  uint64_t now_ticks() const;
  /// The present, on this clock and on CLOCK_MONOTONIC.
  ClockReading read() const;

 private:
  bool counts_cycles_ = false;
  uint64_t first_tick_ = 0;
};

}  // namespace memprof::record
