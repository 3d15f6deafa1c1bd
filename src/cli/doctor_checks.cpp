#include "cli/doctor_checks.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include <fmt/core.h>

#include "analysis/sharing/sharing.h"
#include "base/share.h"
#include "base/text.h"
#include "cli/doctor_workload.h"
#include "query/keys/scan.h"
#include "render/wording/numbers.h"
#include "render/wording/sharing.h"

namespace memprof::cli {
namespace {

using enum SelfCheck::Outcome;

constexpr uint64_t kTellingSamples = 20;
constexpr double kRightShare = 0.8;

/// One event's samples of accesses, in user mode.
struct PartSamples {
  uint64_t samples = 0;
  uint64_t cost = 0;
  uint64_t loads = 0;  ///< That are not stores as well, and the reverse.
  uint64_t stores = 0;
  uint64_t hits = 0;  ///< Of the first cache.
  uint64_t misses = 0;
  std::vector<uint64_t> latencies;
  std::map<std::string, uint64_t> levels;
};

query::Filter part_filter(const WorkloadPart& part, bool on_its_data) {
  query::Filter filter = {{{&query::key_named("comm"), part.thread}}};
  if (on_its_data)
    filter.conditions.push_back(
        {&query::key_named("dso_daddr"), fmt::format("*{}*", part.mapping)});
  return filter;
}

/// By event.
std::vector<PartSamples> samples_of(const profile::Profile& profile, const WorkloadPart& part,
                                    bool on_its_data = true) {
  std::vector<PartSamples> by_event(profile.run().events.size());
  query::scan(profile, part_filter(part, on_its_data),
              profile::kCostColumns | ColumnSet{Column::kDataSrc}, 1,
              [&](size_t /*worker*/, profile::View& view) {
                const Batch& batch = view.batch();
                for (size_t i = 0; i < view.size(); ++i) {
                  if ((batch[Column::kFlags][i] & (kNoAccess | kKernelMode)) != 0) continue;
                  const DataSource source(batch[Column::kDataSrc][i]);
                  PartSamples& seen = by_event[batch[Column::kEvent][i]];
                  ++seen.samples;
                  seen.cost += view.costs()[i];
                  seen.loads += source.operation() == Operation::kLoad ? 1 : 0;
                  seen.stores += source.operation() == Operation::kStore ? 1 : 0;
                  if (const auto hit = source.hit_first_level()) ++(*hit ? seen.hits : seen.misses);
                  seen.latencies.push_back(batch[Column::kLatency][i]);
                  ++seen.levels[source.level_label()];
                }
              });
  return by_event;
}

struct PartAnswer {
  bool is_right = false;
  std::string evidence;
};

PartAnswer share_answer(uint64_t part, uint64_t whole, std::string_view of_what) {
  const double share = share_of(part, whole);
  return {share >= kRightShare, fmt::format("{} of {}", format_percent(share), of_what)};
}

PartAnswer latency_answer(PartSamples seen) {
  // No cache that is faster holds the chain, and no memory is slower.
  constexpr uint64_t kLeastCycles = 30;
  constexpr uint64_t kMostCycles = 5000;
  std::ranges::sort(seen.latencies);
  const uint64_t median = seen.latencies[seen.latencies.size() / 2];
  return {median >= kLeastCycles && median <= kMostCycles,
          fmt::format("the far chase's median load takes {} cycles, of {} to {} expected", median,
                      kLeastCycles, kMostCycles)};
}

PartAnswer level_answer(const PartSamples& seen, uint64_t right, std::string_view what) {
  PartAnswer answer = share_answer(right, seen.samples, what);
  const auto usual =
      std::ranges::max_element(seen.levels, {}, [](const auto& level) { return level.second; });
  answer.evidence += fmt::format(", most as \"{}\"", usual->first);
  return answer;
}

class WorkloadChecks {
 public:
  explicit WorkloadChecks(const profile::Profile& profile)
      : profile_(profile), events_(profile.run().events) {}

  std::vector<SelfCheck> run() {
    const Source source = profile_.run().source();
    if (source == Source::kOther) return {{"addresses", kFailed, "no event samples memory"}};
    if (source == Source::kFaults) {
      check_addresses(source, kFilling);
      return checks_;
    }
    if (is_hardware(source) && has_time(events_)) check_source(Source::kTimer);
    check_source(source);
    check_sharing();
    return checks_;
  }

 private:
  static bool is_of(const Event& event, Source source, Operation operation) {
    return event.role == Event::Role::kCost && event.source == source &&
           (event.operation == operation || event.operation == Operation::kUnknown);
  }

  /// Judges each such event that has enough samples: on a hybrid CPU, not every one need have.
  void check(const char* subject, Source source, Operation operation,
             const std::vector<PartSamples>& seen,
             const std::function<PartAnswer(size_t event)>& judge) {
    const size_t earlier = checks_.size();
    std::optional<uint64_t> most;
    for (size_t event = 0; event < events_.size(); ++event) {
      if (!is_of(events_[event], source, operation)) continue;
      most = std::max(most.value_or(0), seen[event].samples);
      if (seen[event].samples < kTellingSamples) continue;
      const PartAnswer answer = judge(event);
      checks_.push_back({subject, answer.is_right ? kPassed : kFailed,
                         fmt::format("{}: {}", events_[event].name, answer.evidence)});
    }
    if (checks_.size() != earlier) return;
    checks_.push_back({subject, most ? kFailed : kUntested,
                       most ? fmt::format("{} has only {} of these accesses", source_name(source),
                                          render::counted(*most, "sample"))
                            : fmt::format("{} has no event for them here", source_name(source))});
  }

  void check_addresses(Source source, const WorkloadPart& part) {
    const auto all = samples_of(profile_, part, false);
    const auto placed = samples_of(profile_, part);
    check("addresses", source, Operation::kLoad, all, [&](size_t event) {
      return share_answer(placed[event].cost, all[event].cost,
                          fmt::format("the cost of {} is on the chain",
                                      render::counted(all[event].samples, "sample")));
    });
  }

  void check_source(Source source) {
    if (samples_time(source) && !events_.front().has_addresses) {
      checks_.push_back({"addresses", kUntested,
                         fmt::format("{} tells only code on this CPU", source_name(source))});
      return;
    }
    check_addresses(source, kFarChase);
    const auto far = samples_of(profile_, kFarChase);
    const auto scatter = samples_of(profile_, kScatter);
    check("loads", source, Operation::kLoad, far, [&](size_t event) {
      return share_answer(far[event].loads, far[event].samples, "the chase's accesses are loads");
    });
    check("stores", source, Operation::kStore, scatter, [&](size_t event) {
      return share_answer(scatter[event].stores, scatter[event].samples,
                          "the scatter's accesses are stores");
    });
    if (!is_hardware(source)) return;
    check("latencies", source, Operation::kLoad, far,
          [&](size_t event) { return latency_answer(far[event]); });
    check("levels", source, Operation::kLoad, far, [&](size_t event) {
      return level_answer(far[event], far[event].misses, "the far chase misses L1");
    });
    // A threshold leaves out the hits.
    if (std::ranges::any_of(events_,
                            [](const Event& event) { return event.latency_threshold != 0; }))
      return;
    const auto near = samples_of(profile_, kNearChase);
    check("levels", source, Operation::kLoad, near, [&](size_t event) {
      return level_answer(near[event], near[event].hits, "the near chase hits L1");
    });
  }

  void check_sharing() {
    const analysis::Sharing sharing = analysis::find_sharing(
        {&profile_, 1}, {.filter = part_filter(kCounting, true), .with_source = false});
    if (sharing.samples == 0) {
      checks_.push_back(
          {"sharing", kUntested, "the counters have no samples; it takes two CPUs, and addresses"});
      return;
    }
    const bool found = std::ranges::count(sharing.lines, analysis::SharingVerdict::kFalseSharing,
                                          &analysis::ContendedLine::verdict) != 0;
    checks_.push_back({"sharing", found ? kPassed : (sharing.conclusive() ? kFailed : kUntested),
                       found ? "two threads' counters are found to share a line falsely"
                             : render::summary_sentences(sharing)});
    if (!is_hardware(sharing.source)) return;
    if (!sharing.hitm) {
      checks_.push_back(
          {"snoops", kUntested, "no sample has a snoop state, which is normal on Zen 3"});
      return;
    }
    const uint64_t taken = sharing.hitm->local + sharing.hitm->remote + sharing.hitm->peer;
    checks_.push_back({"snoops", taken != 0 ? kPassed : kFailed,
                       fmt::format("{} of the counters found the line in another core",
                                   render::counted(taken, "load"))});
  }

  const profile::Profile& profile_;
  const std::vector<Event>& events_;
  std::vector<SelfCheck> checks_;
};

}  // namespace

std::vector<SelfCheck> check_workload(const profile::Profile& profile) {
  return WorkloadChecks(profile).run();
}

}  // namespace memprof::cli
