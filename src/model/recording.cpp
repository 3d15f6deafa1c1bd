#include "model/recording.h"

#include <algorithm>

namespace memprof {

Source Run::source() const {
  Source first = Source::kOther;
  for (const Event& event : events) {
    if (event.role != Event::Role::kCost) continue;
    if (is_hardware(event.source)) return event.source;
    if (first == Source::kOther) first = event.source;
  }
  return first;
}

bool Run::has_fault_costs() const {
  return std::ranges::count(events, Event::Role::kFaultCost, &Event::role) != 0;
}

bool Run::has_work() const {
  return work > 0 ||
         std::ranges::any_of(regions, [](const WorkRegion& one) { return one.work > 0; });
}

Losses Run::losses() const {
  Losses sum;
  for (const Event& event : events) {
    if (event.role == Event::Role::kCost) sum += event.lost;
  }
  return sum;
}

uint64_t Recording::earliest_ns(size_t index) const {
  Batch batch;
  read_chunk(index, {Column::kTime}, batch);
  return batch.empty() ? 0 : std::ranges::min(batch[Column::kTime]);
}

}  // namespace memprof
