#include "analysis/waiting/data_use.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <iterator>
#include <ranges>

#include "analysis/waiting/traces.h"
#include "base/share.h"
#include "query/keys/call_path.h"
#include "query/keys/directory.h"
#include "query/keys/sample_ids.h"
#include "query/keys/scan.h"
#include "query/keys/variable_ids.h"

namespace memprof::analysis {
namespace {

constexpr size_t kVisitsOfAnAccess = 256;
/// An instruction's first samples are not kept, so that the many cold ones take no memory.
constexpr uint64_t kUnkeptSamples = 2;
constexpr unsigned kSpanGranuleBits = 24;
constexpr unsigned kFaultGranuleBits = 18;
/// An access that waits for less of its time is not worth curing.
constexpr double kLeastWaitingShare = 0.2;
constexpr double kEstimateMargin = 1.5;
/// Without its misses, the work after an access overlaps with more of the work before it.
constexpr double kRoomBeyondAnAccess = 1.15;

struct LastFault {
  uint64_t serial = 0;
  uint64_t ordinal = 0;
};

struct OpenUse {
  DataUse use;
  HashMap<uint64_t, size_t> by_ip;
  std::vector<double> longest_waits;                       ///< For each access.
  HashMap<uint64_t, std::pair<uint64_t, uint64_t>> spans;  ///< The ends within each granule.
};

class UseGatherer {
 public:
  UseGatherer(const profile::Profile& profile, const query::Directory& directory)
      : profile_(profile),
        directory_(directory),
        event_(telling_event(profile.run())),
        traces_(profile.metadata().traces) {
    for (const HugeRange& range : profile.metadata().huge_ranges)
      huge_ranges_[{range.pid, range.end}] = &range;
  }

  void add(profile::View& view) {
    own_lines_.resize(view.size());
    query::own_line_ids(view, own_lines_);
    for (size_t i = 0; i < view.size(); ++i) {
      const bool is_located = query::is_located(view.batch(), i);
      if (&view.event_of(i) == event_) {
        note_time(view, i);
        if (is_located) add_access(use_of(view, i), view, i);
      } else if (is_located && view.event_of(i).role == Event::Role::kFaultCost) {
        add_fault(use_of(view, i).use, view, i);
      }
    }
  }

  void finish(std::vector<DataUse>& out) {
    set_stakes();
    for (OpenUse& open : uses_) {
      for (const auto& [granule, ends] : open.spans)
        open.use.span_bytes += ends.second - ends.first;
      for (AccessUse& access : open.use.accesses)
        std::ranges::stable_sort(access.visits, {}, &BlockVisit::time_ns);
      std::ranges::stable_sort(open.use.accesses, std::greater(), &AccessUse::weight);
      out.push_back(std::move(open.use));
    }
  }

 private:
  struct CodeTime {
    CodeAddress code;
    double cost = 0;
    double held_up = 0;
  };

  void note_time(profile::View& view, size_t i) {
    const Batch& batch = view.batch();
    const auto [entry, is_new] =
        times_.try_emplace({batch[Column::kPid][i], batch[Column::kIp][i]});
    CodeTime& time = entry.value();
    if (is_new) time.code = CodeAddress::of(view, i);
    const Judgement& judgement = view.judgements()[i];
    time.cost += static_cast<double>(view.costs()[i]);
    if (judgement.is_held_up)
      time.held_up += static_cast<double>(judgement.waiting_part(view.costs()[i]));
  }

  OpenUse& use_of(profile::View& view, size_t i) {
    const query::LabelId object = query::object_id(view, i);
    const query::LabelId variable = query::variable_id(view, i);
    const uint64_t block_bytes = view.batch()[Column::kBlockSize][i];
    const bool is_small = block_bytes != 0 && block_bytes <= kSmallBlockBytes;
    OpenUse*& open = by_id_[{{object, variable}, is_small}];
    if (open == nullptr) {
      const DataUse fresh = {directory_.of(profile_, object), directory_.of(profile_, variable),
                             &profile_};
      OpenUse*& known = by_identity_[{{fresh.object, fresh.variable}, is_small}];
      if (known == nullptr) known = &uses_.emplace_back(OpenUse{fresh});
      open = known;
    }
    DataUse& use = open->use;
    if (const Site* site = view.site_of(i); site != nullptr && block_bytes != 0) {
      use.sites.insert(site->id);
      use.least_block_bytes = std::min(use.least_block_bytes, block_bytes);
      use.most_block_bytes = std::max(use.most_block_bytes, block_bytes);
    } else if (query::kind_of(object) == query::NameKind::kSymbol) {
      use.global = view.data_symbol_of(i);
    }
    return *open;
  }

  AccessUse describe_access(profile::View& view, size_t i) const {
    const DataSource source(view.batch()[Column::kDataSrc][i]);
    return {.code = CodeAddress::of(view, i),
            .function = view.function_of(i).symbol,
            .field = directory_.of(profile_, query::field_id(view, i)),
            .place = {&profile_.names(), view.field_of(i)},
            .trace = traces_.find(profile::AccessGroup::of(view, i)),
            .width = view.batch()[Column::kWidth][i],
            .is_prefetch = source.prefetches(),
            .loads = source.loads()};
  }

  void add_access(OpenUse& open, profile::View& view, size_t i) {
    const Batch& batch = view.batch();
    const auto [index, is_new] =
        open.by_ip.try_emplace(batch[Column::kIp][i], open.use.accesses.size());
    if (is_new) {
      open.use.accesses.push_back(describe_access(view, i));
      open.longest_waits.push_back(-1);
    }
    AccessUse& access = open.use.accesses[index->second];
    const Judgement& judgement = view.judgements()[i];
    const auto cost = static_cast<double>(view.costs()[i]);
    const double waiting = cost * judgement.waiting.value_or(0);
    ++access.samples;
    access.cost += cost;
    if (!judgement.is_held_up && judgement.cause != WaitCause::kSharing) access.waiting += waiting;
    if (double& longest = open.longest_waits[index->second]; waiting > longest) {
      longest = waiting;
      access.usual = judgement;
      access.line = directory_.of(profile_, own_lines_[i]);
    }
    add_traits(open.use, view, i, AccessUse{.cost = cost, .waiting = waiting}.weight());
    if ((batch[Column::kFlags][i] & (kHasAddress | kBaseOnly)) != kHasAddress) return;

    const uint64_t address = batch[Column::kAddr][i];
    auto& [lowest, highest] =
        open.spans.try_emplace(address >> kSpanGranuleBits, address, address).first.value();
    lowest = std::min(lowest, address);
    highest = std::max(highest, address);
    const uint32_t line_bytes = profile_.run().machine.line_bytes();
    open.use.straddling.add(address % line_bytes + access.width > line_bytes ? 1 : 0, cost);
    if (access.samples <= kUnkeptSamples || access.visits.size() == kVisitsOfAnAccess) return;
    const uint64_t serial = batch[Column::kBlockSerial][i];
    const uint64_t offset = serial != 0                         ? batch[Column::kBlockOffset][i]
                            : open.use.global.symbol != nullptr ? open.use.global.offset
                                                                : address;
    access.visits.push_back(
        {batch[Column::kTime][i], address, offset, serial, batch[Column::kTid][i]});
  }

  void add_traits(DataUse& use, profile::View& view, size_t i, double weight) const {
    const Judgement& judgement = view.judgements()[i];
    use.patterns[{judgement.pattern, judgement.stride}] += weight;
    use.contended.add(judgement.cause == WaitCause::kSharing ? 1 : 0, weight);
    use.held_up.add(judgement.is_held_up ? 1 : 0, weight);
    if (judgement.footprint > 0) use.log_footprint.add(std::log(judgement.footprint), weight);
    const uint64_t pid = view.batch()[Column::kPid][i];
    const uint64_t address = view.batch()[Column::kAddr][i];
    const auto next = huge_ranges_.upper_bound({pid, address});
    if (next == huge_ranges_.end()) return;
    if (const HugeRange& range = *next->second; range.pid == pid && address >= range.start) {
      use.huge.add(std::min(share_of(range.huge_bytes, range.resident_bytes), 1.0), weight);
    }
  }

  void add_fault(DataUse& use, profile::View& view, size_t i) {
    // Small blocks that fill one stretch for the first time follow one another closely.
    constexpr uint64_t kFaultsOfOnePass = 16;
    const Batch& batch = view.batch();
    const auto cost = static_cast<double>(batch[Column::kPeriod][i]);
    const LastFault now = {batch[Column::kBlockSerial][i],
                           ++faults_by_thread_[batch[Column::kTid][i]]};
    const auto [last, is_new] = last_faults_.try_emplace(
        {batch[Column::kPid][i], batch[Column::kAddr][i] >> kFaultGranuleBits}, now);
    const bool is_large = batch[Column::kBlockSize][i] >> kFaultGranuleBits > 4;
    use.fault_ns += cost;
    if (!is_new && last->second.serial != now.serial &&
        (is_large || now.ordinal > last->second.ordinal + kFaultsOfOnePass)) {
      use.refault_ns += cost;
    }
    last.value() = now;
  }

  /// The accesses of a tight loop share its time, by how long each waits.
  void set_stakes() {
    struct LoopTime {
      double cost = 0;
      double held_up = 0;
      double waiting = 0;
    };
    Loops loops(profile_.run().machine);
    std::map<const Loop*, LoopTime> by_loop;
    const auto time_around = [&](CodeAddress code) {
      const std::vector<const Loop*> nest = loops.around(code);
      return nest.empty() || !nest[0]->is_tight() ? nullptr : &by_loop[nest[0]];
    };
    for (const auto& [ip, time] : times_) {
      LoopTime* loop = time_around(time.code);
      if (loop != nullptr) *loop = {loop->cost + time.cost, loop->held_up + time.held_up};
    }
    auto accesses =
        uses_ | std::views::transform([](OpenUse& open) { return std::span(open.use.accesses); });
    for (const std::span<AccessUse> some : accesses) {
      for (const AccessUse& access : some) {
        if (LoopTime* loop = time_around(access.code)) loop->waiting += access.waiting;
      }
    }
    for (const std::span<AccessUse> some : accesses) {
      for (AccessUse& access : some) {
        double room = kRoomBeyondAnAccess * access.cost;
        if (const LoopTime* loop = time_around(access.code);
            loop != nullptr && access.waiting > 0) {
          const double part = access.waiting / loop->waiting;
          access.waiting += part * loop->held_up;
          room = part * loop->cost;
        }
        if (access.waiting >= kLeastWaitingShare * access.cost)
          access.stake = std::min(room, kEstimateMargin * access.waiting);
      }
    }
  }

  const profile::Profile& profile_;
  const query::Directory& directory_;
  std::vector<query::LabelId> own_lines_;  ///< Of the batch.
  const Event* event_;
  Traces traces_;
  std::map<std::pair<uint64_t, uint64_t>, const HugeRange*> huge_ranges_;  ///< By process and end.
  std::deque<OpenUse> uses_;
  // By object and variable, and by whether the blocks are small.
  HashMap<std::pair<std::pair<query::LabelId, query::LabelId>, bool>, OpenUse*> by_id_;
  HashMap<std::pair<std::pair<query::Identity, query::Identity>, bool>, OpenUse*> by_identity_;
  HashMap<std::pair<uint64_t, uint64_t>, CodeTime> times_;         ///< By process and instruction.
  HashMap<std::pair<uint64_t, uint64_t>, LastFault> last_faults_;  ///< By process and granule.
  HashMap<uint64_t, uint64_t> faults_by_thread_;
};

}  // namespace

const Event* telling_event(const Run& run) {
  const Event* best = nullptr;
  for (const Event& event : run.events) {
    if (event.role != Event::Role::kCost) continue;
    if (samples_time(event.source)) return &event;
    if (best == nullptr && cost_includes_latency(event) && event.has_addresses) best = &event;
  }
  return best;
}

std::vector<DataUse> gather_data_uses(std::span<const profile::Profile> profiles,
                                      const query::Filter& filter) {
  const query::Directory directory(profiles);
  std::vector<DataUse> uses;
  for (const profile::Profile& profile : profiles) {
    if (telling_event(profile.run()) == nullptr) continue;
    UseGatherer gatherer(profile, directory);
    const ColumnSet columns = profile::kFieldColumns | profile::kJudgementColumns |
                              query::kPathColumns | ColumnSet{Column::kBlockSerial};
    query::scan_in_time_order(profile, filter, columns,
                              [&](profile::View& view, uint64_t /*settled_ns*/) {
                                gatherer.add(view);
                                return true;
                              });
    gatherer.finish(uses);
  }
  return uses;
}

}  // namespace memprof::analysis
