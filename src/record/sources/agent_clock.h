#pragma once

#include <cstdint>
#include <deque>

namespace memprof::record {

/// The clock of heap events. Where the kernel keeps time by the time-stamp counter, that is the
/// bare counter, which is half the cost of CLOCK_MONOTONIC to read. The two are read side by side
/// every few milliseconds, and moments in between are interpolated.
class AgentClock {
 public:
  AgentClock();

  bool counts_cycles() const { return counts_cycles_; }
  uint64_t first_tick() const { return first_tick_; }
  /// Since `first_tick`.
  uint64_t now_ticks() const;

  void synchronize();
  /// No later than the last `synchronize`. Moments do not go back.
  uint64_t ticks_at(uint64_t time_ns);

 private:
  struct Reading {
    uint64_t ns = 0;
    uint64_t ticks = 0;
  };

  bool counts_cycles_ = false;
  uint64_t first_tick_ = 0;
  std::deque<Reading> readings_;
};

}  // namespace memprof::record
