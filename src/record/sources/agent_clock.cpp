#include "record/sources/agent_clock.h"

#include "agent/wire/wire.h"
#include "base/file.h"

namespace memprof::record {

AgentClock::AgentClock()
    : counts_cycles_(
          read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc\n"),
      first_tick_(wire::read_ticks(counts_cycles_, true)) {}

uint64_t AgentClock::now_ticks() const {
  return wire::read_ticks(counts_cycles_, true) - first_tick_;
}

ClockReading AgentClock::read() const {
  // An interrupt between the two clocks would skew the pair, so take the tightest of a few.
  ClockReading best;
  uint64_t best_gap = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = now_ticks();
    const uint64_t ns = monotonic_ns();
    const uint64_t gap = now_ticks() - before;
    if (gap >= best_gap) continue;
    best_gap = gap;
    best = {ns, before + gap / 2};
  }
  return best;
}

}  // namespace memprof::record
