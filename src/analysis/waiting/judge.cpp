// The pass takes the samples in time order, and gathers each thread's visits to each object into a
// window. A full window gives each of its samples a footprint and a pace, to which the probe's
// trace of the instruction is added. The estimates are then averaged for each AccessGroup, so that
// memory follows the number of instructions and objects, not of samples.

#include "analysis/waiting/judge.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/sharing/sharing.h"
#include "analysis/waiting/estimate.h"
#include "analysis/waiting/hold_ups.h"
#include "analysis/waiting/traces.h"
#include "base/clock.h"
#include "query/keys/scan.h"

namespace memprof::analysis {
namespace {

using profile::AccessGroup;

constexpr size_t kWindowVisits = 2048;
/// An instruction with this many visits in a window has a pace of its own.
constexpr size_t kVisitsOfACursor = 12;
/// Blocks of fewer bits than this may lie scattered, and are pooled whatever their size.
constexpr uint8_t kLargeSizeClass = 13;
/// A breakpoint's address serves all the samples that waited for it, for about this long.
constexpr uint64_t kBorrowedAddressNs = 30 * kMillisecondNs;

struct TimedAccess {
  AccessGroup group;
  uint64_t time_ns = 0;
  uint64_t period_ns = 0;
  std::optional<uint64_t> address;
  std::optional<double> object_bytes;
  double probed_ns = 0;
  bool is_inferred = false;
  bool loads = true;
};

/// The judgements of a group's samples, weighted by their time.
class GroupTally {
 public:
  explicit GroupTally(const JudgedGroup& subject) : subject_(subject) {}

  void add(const WaitingEstimate& estimate, double time_ns) {
    const Judgement& one = estimate.judgement;
    time_ns_ += time_ns;
    loop_ns_ += estimate.of_loop * time_ns;
    if (one.waiting) {
      judged_ns_ += time_ns;
      waiting_ns_ += *one.waiting * time_ns;
    }
    // Boyer and Moore's vote finds the usual pattern.
    const bool agrees = one.pattern == usual_.pattern && one.stride == usual_.stride;
    lead_ns_ += agrees ? time_ns : -time_ns;
    if (lead_ns_ < 0 || agrees) {
      const float footprint = std::max(one.footprint, agrees ? usual_.footprint : 0);
      usual_ = one;
      usual_.footprint = footprint;
      lead_ns_ = std::abs(lead_ns_);
    }
  }

  JudgedGroup result() const {
    JudgedGroup judged = subject_;
    judged.time_ns = time_ns_;
    judged.judgement = usual_;
    judged.judgement.waiting.reset();
    if (2 * judged_ns_ > time_ns_) {
      judged.judgement.waiting = waiting_ns_ / judged_ns_;
      judged.of_loop = loop_ns_ / judged_ns_;
    }
    return judged;
  }

 private:
  JudgedGroup subject_;
  Judgement usual_;
  double lead_ns_ = 0;
  double time_ns_ = 0;
  double judged_ns_ = 0;
  double waiting_ns_ = 0;
  double loop_ns_ = 0;
};

/// The most that the sample's object can be.
std::optional<double> object_bytes(profile::View& view, size_t i) {
  constexpr double kUsualStackBytes = 4096;
  if ((view.batch()[Column::kFlags][i] & kOnStack) != 0) return kUsualStackBytes;
  if (const Symbol* symbol = view.data_symbol_of(i).symbol) return symbol->size;
  const Site* site = view.site_of(i);
  if (site != nullptr && site->kind == Site::Kind::kThreadLocal) return kUsualStackBytes;
  if (site != nullptr && site->bytes != 0) return site->bytes;
  return std::nullopt;
}

class TimeJudge {
 public:
  explicit TimeJudge(const profile::Profile& profile)
      : machine_(profile.run().machine), model_(machine_), traces_(profile.metadata().traces) {}

  void add(profile::View& view) {
    const Batch& batch = view.batch();
    for (size_t i = 0; i < view.size(); ++i) {
      const Event& event = view.event_of(i);
      const uint64_t flags = batch[Column::kFlags][i];
      if (!is_judged(event) || (flags & kOwnTime) != 0) continue;
      const AccessGroup group = AccessGroup::of(view, i);
      GroupTally& tally = tally_of(group, view, i);
      if ((flags & kNoAccess) != 0) {
        tally.add({{.waiting = 0}}, static_cast<double>(batch[Column::kPeriod][i]));
        continue;
      }
      TimedAccess access = {
          .group = group,
          .time_ns = batch[Column::kTime][i],
          .period_ns = batch[Column::kPeriod][i],
          .object_bytes = object_bytes(view, i),
          .probed_ns = static_cast<double>(batch[Column::kLatency][i]),
          .is_inferred = (flags & kInferred) != 0,
          .loads = DataSource(batch[Column::kDataSrc][i]).operation() != Operation::kStore};
      if ((flags & (kHasAddress | kBaseOnly)) == kHasAddress)
        access.address = batch[Column::kAddr][i];
      const uint8_t size_class = std::max(access.group.size_class, uint8_t{kLargeSizeClass - 1});
      auto& window = windows_[{batch[Column::kTid][i], access.group.object, size_class}];
      window.push_back(access);
      threads_.insert(batch[Column::kTid][i]);
      // The later half stays, so that the last window of a run is never a small one.
      if (window.size() < 2 * kWindowVisits) continue;
      std::ranges::stable_sort(window, {}, &TimedAccess::time_ns);
      judge_window(std::span(window).first(kWindowVisits));
      window.erase(window.begin(), window.begin() + kWindowVisits);
    }
  }

  bool saw_several_threads() const { return threads_.size() > 1; }

  HashMap<AccessGroup, Judgement> finish() {
    for (auto& [key, window] : windows_) {
      std::ranges::stable_sort(window, {}, &TimedAccess::time_ns);
      judge_window(window);
    }
    std::vector<JudgedGroup> judged;
    for (const auto& [group, tally] : tallies_) judged.push_back(tally.result());
    spread_hold_ups(judged, machine_);
    HashMap<AccessGroup, Judgement> groups;
    for (const JudgedGroup& one : judged) {
      if (one.does != JudgedGroup::Does::kNoAccess || one.judgement.is_held_up)
        groups.emplace(one.group, one.judgement);
    }
    return groups;
  }

  static bool is_judged(const Event& event) {
    return event.role == Event::Role::kCost && samples_time(event.source) && event.has_addresses;
  }

 private:
  GroupTally& tally_of(const AccessGroup& group, profile::View& view, size_t i) {
    using enum JudgedGroup::Does;
    if (const auto known = tallies_.find(group); known != tallies_.end()) return known.value();
    const bool stores = DataSource(view.batch()[Column::kDataSrc][i]).stores();
    const bool accesses = (view.batch()[Column::kFlags][i] & SampleFlag::kNoAccess) == 0;
    const JudgedGroup subject = {group, CodeAddress::of(view, i),
                                 !accesses ? kNoAccess
                                 : stores  ? kStore
                                           : kLoad};
    return tallies_.emplace(group, subject).first.value();
  }

  void judge_window(std::span<const TimedAccess> window) {
    std::vector<Visit> visits;
    std::vector<size_t> visit_of(window.size());  // For one without a visit, the nearest before.
    HashMap<uint64_t, std::vector<Visit>> visits_by_ip;
    HashMap<uint64_t, uint64_t> borrowed_at_ns;
    for (size_t i = 0; i < window.size(); ++i) {
      const TimedAccess& access = window[i];
      if (access.address && !is_borrowed_again(access, borrowed_at_ns)) {
        visits.push_back({access.time_ns, *access.address});
        visits_by_ip[access.group.ip].push_back(visits.back());
      }
      visit_of[i] = std::max<size_t>(visits.size(), 1) - 1;
    }
    const bool scattered = window.front().group.size_class < kLargeSizeClass;
    const std::vector<double> bytes =
        footprints(visits, static_cast<uint64_t>(model_.line_bytes()), scattered);
    const std::optional<Sweep> common_sweep = find_sweep(visits);
    HashMap<uint64_t, std::optional<Sweep>> own_sweeps;
    for (const auto& [ip, own] : visits_by_ip) {
      if (own.size() >= kVisitsOfACursor) own_sweeps[ip] = find_sweep(own);
    }

    for (size_t i = 0; i < window.size(); ++i) {
      const TimedAccess& access = window[i];
      const auto own_sweep = own_sweeps.find(access.group.ip);
      AccessEvidence evidence = {
          .sweep = own_sweep != own_sweeps.end() ? own_sweep->second : common_sweep,
          .trace = traces_.find(access.group),
          .probed_ns = access.probed_ns,
          .period_ns = static_cast<double>(access.period_ns),
          .loads = access.loads};
      if (!bytes.empty()) {
        evidence.footprint = bytes[visit_of[i]];
      } else if (access.object_bytes && model_.level_of(*access.object_bytes) == CacheLevel::kL1) {
        evidence.footprint = access.object_bytes;
      }
      // The size of a stack is only a guess.
      if (evidence.footprint && access.object_bytes && access.group.object != 0) {
        evidence.footprint = std::min(*evidence.footprint, *access.object_bytes);
      }
      tallies_.at(access.group).add(estimate_waiting(evidence, model_), evidence.period_ns);
    }
  }

  /// Counting one recovered address several times would make its line look hot.
  static bool is_borrowed_again(const TimedAccess& access, HashMap<uint64_t, uint64_t>& seen_ns) {
    if (!access.is_inferred) return false;
    const auto [seen, is_new] = seen_ns.try_emplace(*access.address, access.time_ns);
    if (is_new) return false;
    if (access.time_ns - seen->second < kBorrowedAddressNs) return true;
    seen.value() = access.time_ns;
    return false;
  }

  const Machine& machine_;
  MemoryModel model_;
  Traces traces_;
  /// By thread, object and size class.
  std::map<std::tuple<uint64_t, uint64_t, uint8_t>, std::vector<TimedAccess>> windows_;
  HashMap<AccessGroup, GroupTally> tallies_;
  HashSet<uint64_t> threads_;
};

}  // namespace

void judge_waiting(profile::Profile& profile) {
  if (std::ranges::none_of(profile.run().events, TimeJudge::is_judged)) return;
  TimeJudge judge(profile);
  query::scan_in_time_order(profile, {}, profile::kJudgementColumns,
                            [&](profile::View& view, uint64_t /*settled_ns*/) {
                              judge.add(view);
                              return true;
                            });
  profile::TimeJudgements judgements = {judge.finish()};
  if (judge.saw_several_threads()) {
    const SharingQuery query = {.line_bytes = profile.run().machine.line_bytes(),
                                .with_source = false};
    for (const ContendedLine& line : find_sharing({&profile, 1}, query).lines) {
      if (line.verdict == SharingVerdict::kUnclear) continue;
      for (const LineUse& use : line.uses)
        judgements.contended_lines.insert({use.tid, line.address});
    }
  }
  profile.keep(std::move(judgements));
}

}  // namespace memprof::analysis
