#include "record/sources/agent_clock.h"

#include "agent/wire/wire.h"
#include "base/file.h"

namespace memprof::record {

AgentClock::AgentClock()
    : counts_cycles_(
          read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc\n"),
      first_tick_(wire::read_ticks(counts_cycles_, true)) {
  synchronize();
}

uint64_t AgentClock::now_ticks() const {
  return wire::read_ticks(counts_cycles_, true) - first_tick_;
}

void AgentClock::synchronize() {
  // An interrupt between the two clocks would skew the pair, so take the tightest of a few.
  Reading best;
  uint64_t best_gap = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = now_ticks();
    const uint64_t ns = monotonic_ns();
    const uint64_t gap = now_ticks() - before;
    if (gap >= best_gap) continue;
    best_gap = gap;
    best = {ns, before + gap / 2};
  }
  readings_.push_back(best);
}

uint64_t AgentClock::ticks_at(uint64_t time_ns) {
  while (readings_.size() > 1 && readings_[1].ns <= time_ns) readings_.pop_front();
  const Reading& from = readings_[0];
  if (readings_.size() == 1 || time_ns <= from.ns) return from.ticks;
  const Reading& to = readings_[1];
  const double part = static_cast<double>(time_ns - from.ns) / static_cast<double>(to.ns - from.ns);
  return from.ticks + static_cast<uint64_t>(part * static_cast<double>(to.ticks - from.ticks));
}

}  // namespace memprof::record
