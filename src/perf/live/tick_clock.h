#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "perf/plan/kernel.h"

namespace memprof::perf {

/// Puts SPE's timestamps on CLOCK_MONOTONIC. The factors that the kernel publishes lead to another
/// clock, so the two are read side by side, and moments in between are interpolated.
class TickClock {
 public:
  explicit TickClock(Kernel& kernel) : kernel_(kernel) { read(); }

  void read();
  /// Frees the readings that moments from that one on do not need.
  void forget_before(uint64_t time_ns);
  /// Empty unless the moment lies between two readings.
  std::optional<uint64_t> ns(uint64_t ticks) const;

 private:
  struct Reading {
    uint64_t ticks = 0;
    uint64_t ns = 0;
  };

  Kernel& kernel_;
  std::deque<Reading> readings_;
};

}  // namespace memprof::perf
