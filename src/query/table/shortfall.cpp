#include "query/table/shortfall.h"

#include <algorithm>
#include <mutex>

#include "base/parallel.h"

namespace memprof::query {

std::vector<Shortfall> shortfalls(const Run& run, std::span<const uint64_t> samples) {
  using enum Shortfall::Kind;
  std::vector<Shortfall> found;
  for (size_t i = 0; i < run.events.size(); ++i) {
    const Event& event = run.events[i];
    if (event.role != Event::Role::kCost) continue;
    const double due = static_cast<double>(samples[i]) + static_cast<double>(event.lost.ring) +
                       static_cast<double>(event.lost.hardware);
    const auto add_if_heavy = [&](Shortfall::Kind kind, uint64_t count) {
      const auto lost = static_cast<double>(count);
      if (100 * lost > due) found.push_back({kind, count, &event, lost / std::max(due, 1.0)});
    };
    add_if_heavy(kRing, event.lost.ring);
    add_if_heavy(kHardware, event.lost.hardware);
    // A throttled span has no count of samples, but it stands for one at least.
    add_if_heavy(kThrottled, event.lost.throttled);
    add_if_heavy(kCollisions, event.lost.collisions);
    // A gap may stand for any number of samples.
    if (event.lost.gaps != 0) found.push_back({kGaps, event.lost.gaps, &event});
  }
  if (run.lost_side_band != 0) found.push_back({kSideBand, run.lost_side_band});
  if (run.lost_heap_events != 0) found.push_back({kHeapEvents, run.lost_heap_events});
  return found;
}

std::vector<Shortfall> shortfalls(const Recording& recording) {
  const Run& run = recording.metadata.run;
  std::vector<uint64_t> samples(run.events.size());
  if (run.losses() == Losses{}) return shortfalls(run, samples);
  std::vector<Batch> batches(worker_count());
  std::mutex mutex;
  parallel_for(recording.chunk_count(), batches.size(), [&](size_t worker, size_t chunk) {
    recording.read_chunk(chunk, {Column::kEvent}, batches[worker]);
    const std::scoped_lock lock(mutex);
    for (const uint64_t event : batches[worker][Column::kEvent]) ++samples[event];
  });
  return shortfalls(run, samples);
}

}  // namespace memprof::query
