#include "perf/live/tick_clock.h"

#include <algorithm>

#include "base/clock.h"

namespace memprof::perf {

void TickClock::read() {
  // Of a few tries, the quickest is the one that nothing interrupted.
  Reading reading;
  uint64_t least_ns = UINT64_MAX;
  for (int tries = 0; tries < 4; ++tries) {
    const uint64_t before_ns = monotonic_ns();
    const uint64_t ticks = kernel_.counter_ticks();
    const uint64_t took_ns = monotonic_ns() - before_ns;
    if (took_ns < least_ns) reading = {ticks, before_ns + took_ns / 2};
    least_ns = std::min(least_ns, took_ns);
  }
  if (readings_.empty() || reading.ticks > readings_.back().ticks) readings_.push_back(reading);
}

void TickClock::forget_before(uint64_t time_ns) {
  while (readings_.size() > 2 && readings_[1].ns < time_ns) readings_.pop_front();
}

std::optional<uint64_t> TickClock::ns(uint64_t ticks) const {
  const auto to = std::ranges::lower_bound(readings_, ticks, {}, &Reading::ticks);
  if (to == readings_.end()) return std::nullopt;
  if (to->ticks == ticks) return to->ns;
  if (to == readings_.begin()) return std::nullopt;
  const Reading& from = to[-1];
  const double rate =
      static_cast<double>(to->ns - from.ns) / static_cast<double>(to->ticks - from.ticks);
  return from.ns + static_cast<uint64_t>(rate * static_cast<double>(ticks - from.ticks));
}

}  // namespace memprof::perf
