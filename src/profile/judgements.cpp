#include "profile/judgements.h"

#include <algorithm>
#include <bit>

#include "profile/view.h"

namespace memprof::profile {
namespace {

constexpr uint64_t kPhases = 16;
/// What a PMU reports for a load that hits the first-level cache, at most.
constexpr uint64_t kHitCycles = 9;
/// An access to a contended line takes about five times as long as it would alone.
constexpr float kContendedWaiting = 0.8F;

uint64_t object_number(View& view, size_t i) {
  const Batch& batch = view.batch();
  const auto tagged = [](uint64_t tag, uint64_t number) { return number << 2 | tag; };
  if ((batch[Column::kFlags][i] & (kOnStack | kNoAccess)) != 0) return 0;
  if (batch[Column::kSite][i] != 0) return tagged(1, batch[Column::kSite][i]);
  const FoundSymbol found = view.data_symbol_of(i);
  if (found.symbol != nullptr) return tagged(2, batch[Column::kAddr][i] - found.offset);
  return tagged(3, view.profile().spaces().index_of(*view.data_regions()[i]));
}

Judgement judge_by_pmu(const Event& event, DataSource source, uint64_t latency) {
  Judgement judgement;
  if (source.local_hitm() || source.remote_hitm() || source.peer()) {
    judgement.cause = WaitCause::kSharing;
  }
  const std::optional<bool> hit = source.hit_first_level();
  // SPE's latency of a store includes the wait for its operands, and not that for its line.
  if (event.source == Source::kSpe && source.stores()) return judgement;
  if (cost_includes_latency(event) && latency != 0) {
    // A slow hit waited for an earlier store or for the TLB, which the cache cannot cure.
    const uint64_t beyond = hit == true ? 0 : latency - std::min(latency, kHitCycles);
    judgement.waiting = static_cast<float>(beyond) / static_cast<float>(latency);
  } else if (hit) {
    judgement.waiting = *hit ? 0 : 1;
  }
  return judgement;
}

Judgement judge_time(View& view, size_t i) {
  const TimeJudgements& known = view.profile().time_judgements();
  const auto group = known.groups.find(AccessGroup::of(view, i));
  Judgement judgement = group != known.groups.end() ? group->second : Judgement();
  if ((view.batch()[Column::kFlags][i] & kNoAccess) != 0) {
    return judgement.is_held_up ? judgement : Judgement{.waiting = 0};
  }
  const uint64_t line_bytes = view.profile().run().machine.line_bytes();
  const uint64_t line = view.batch()[Column::kAddr][i] & ~(line_bytes - 1);
  if (known.contended_lines.contains({view.batch()[Column::kTid][i], line})) {
    judgement.waiting = kContendedWaiting;
    judgement.cause = WaitCause::kSharing;
  }
  return judgement;
}

}  // namespace

AccessGroup AccessGroup::of(View& view, size_t sample) {
  const Batch& batch = view.batch();
  const Run& run = view.profile().run();
  const uint64_t phase_ns = (run.end_ns - std::min(run.start_ns, run.end_ns)) / kPhases + 1;
  const uint64_t since_ns = batch[Column::kTime][sample] - run.start_ns;
  return {batch[Column::kIp][sample], object_number(view, sample),
          static_cast<uint32_t>(batch[Column::kPid][sample]),
          static_cast<uint8_t>(std::bit_width(batch[Column::kBlockSize][sample])),
          static_cast<uint8_t>(std::min(since_ns / phase_ns, kPhases))};
}

void judge_samples(View& view, std::vector<Judgement>& out) {
  const Batch& batch = view.batch();
  out.assign(view.size(), {});
  for (size_t i = 0; i < out.size(); ++i) {
    const Event& event = view.event_of(i);
    if (event.role != Event::Role::kCost) continue;
    if (samples_time(event.source) && event.has_addresses) {
      out[i] = judge_time(view, i);
    } else if ((batch[Column::kFlags][i] & kNoAccess) != 0) {
      out[i].waiting = 0;
    } else if (is_hardware(event.source)) {
      out[i] =
          judge_by_pmu(event, DataSource(batch[Column::kDataSrc][i]), batch[Column::kLatency][i]);
    }
  }
}

}  // namespace memprof::profile
