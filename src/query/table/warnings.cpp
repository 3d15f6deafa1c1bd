#include "query/table/warnings.h"

#include <mutex>

#include <fmt/core.h>

#include "base/parallel.h"
#include "base/text.h"

namespace memprof::query {

std::vector<std::string> loss_warnings(const Run& run, std::span<const uint64_t> samples) {
  std::vector<std::string> warnings;
  for (size_t i = 0; i < run.events.size(); ++i) {
    const Event& event = run.events[i];
    if (event.role != Event::Role::kCost) continue;
    const double due = static_cast<double>(samples[i]) + static_cast<double>(event.lost.ring) +
                       static_cast<double>(event.lost.hardware);
    const auto percent = [due](uint64_t lost) { return 100 * static_cast<double>(lost) / due; };
    const auto heavy = [due](uint64_t lost) { return 100 * static_cast<double>(lost) > due; };
    const std::string_view slower = "sample less often with -F or -c";
    if (heavy(event.lost.ring)) {
      warnings.push_back(
          fmt::format("{} lost {:.1f}% of its samples to a full ring; {}{}", event.name,
                      percent(event.lost.ring),
                      event.source == Source::kSignal ? "" : "enlarge it with -m, or ", slower));
    }
    if (heavy(event.lost.hardware)) {
      warnings.push_back(fmt::format(
          "{} lost {:.1f}% of its samples before they reached the ring; {}{}", event.name,
          percent(event.lost.hardware),
          event.source == Source::kPebs ? "record loads and stores apart with -t, or " : "",
          slower));
    }
    // A span has no count of samples, but it stands for one at least.
    if (heavy(event.lost.throttled)) {
      warnings.push_back(fmt::format("the kernel throttled {} {} times, so samples are missing; {}",
                                     event.name, format_count(event.lost.throttled), slower));
    }
  }
  if (run.lost_side_band != 0) {
    warnings.push_back(fmt::format(
        "{} mapping or task records were lost, so some addresses may have no name or a stale one; "
        "enlarge the ring with -m",
        format_count(run.lost_side_band)));
  }
  if (run.lost_heap_events != 0) {
    warnings.push_back(
        fmt::format("{} heap events were lost, so blocks in doubt are shown under their mapping; "
                    "leave a CPU free for the recorder",
                    format_count(run.lost_heap_events)));
  }
  return warnings;
}

std::vector<std::string> loss_warnings(const Recording& recording) {
  const Run& run = recording.metadata.run;
  std::vector<uint64_t> samples(run.events.size());
  if (run.losses() == Losses{}) return loss_warnings(run, samples);
  std::vector<Batch> batches(worker_count());
  std::mutex mutex;
  parallel_for(recording.chunk_count(), batches.size(), [&](size_t worker, size_t chunk) {
    recording.read_chunk(chunk, {Column::kEvent}, batches[worker]);
    const std::scoped_lock lock(mutex);
    for (const uint64_t event : batches[worker][Column::kEvent]) ++samples[event];
  });
  return loss_warnings(run, samples);
}

}  // namespace memprof::query
