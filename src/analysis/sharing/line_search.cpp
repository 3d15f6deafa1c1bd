#include "analysis/sharing/line_search.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "analysis/sharing/line_history.h"
#include "analysis/sharing/line_verdict.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "query/keys/call_path.h"
#include "query/keys/sample_ids.h"
#include "query/keys/scan.h"
#include "query/keys/variable_ids.h"

namespace memprof::analysis {
namespace {

constexpr uint64_t kMostLines = 4096;
// What a line needs before samples of time may call it contended.
constexpr uint64_t kLeastClashes = 4;
constexpr uint64_t kLeastLineSamples = 8;
constexpr uint64_t kLeastShareDivisor = 200;

/// The memory that a line is part of, and its number there.
using LineKey = std::pair<uint64_t, uint64_t>;

constexpr ColumnSet kLineColumns = profile::kDataColumns | profile::kCostColumns |
                                   ColumnSet{Column::kTid, Column::kCpu, Column::kDataSrc};

bool names_a_line(const Batch& batch, size_t i) {
  return (batch[Column::kFlags][i] & (kHasAddress | kBaseOnly)) == kHasAddress;
}

LineKey line_key(query::View& view, size_t i, uint32_t line_bytes) {
  const uint64_t address = view.batch()[Column::kAddr][i];
  if (spaces::is_kernel_address(address)) return {0, address / line_bytes};
  const spaces::Region& region = view.region_at(i, address);
  if (region.kind != spaces::Region::Kind::kUnmapped) {
    const Mapping& mapping = view.profile().metadata().mappings[region.mapping];
    if (mapping.shared && region.kind != spaces::Region::Kind::kBss) {
      const uint64_t file =
          mapping.file.inode != 0 ? mix(mapping.file.device) + mapping.file.inode : region.mapping;
      return {mix(file) | uint64_t{1} << 63,
              (address - mapping.start + mapping.file_offset) / line_bytes};
    }
  }
  return {uint64_t{view.space_of(i)} << 32 | static_cast<uint32_t>(view.batch()[Column::kPid][i]),
          address / line_bytes};
}

/// An upper bound on each line's samples, in fixed memory: the lesser of two hashed counters.
class LineSketch {
 public:
  void add(const LineKey& key) {
    for (const size_t slot : slots(key)) counts_[slot].fetch_add(1, std::memory_order_relaxed);
  }
  /// Ends the counting. A bit for each counter is all that is left, and that stays in the cache.
  void settle(uint64_t least_samples) {
    busy_.resize(counts_.size());
    for (size_t slot = 0; slot < counts_.size(); ++slot) {
      if (counts_[slot].load(std::memory_order_relaxed) >= least_samples) busy_[slot] = true;
    }
  }
  bool is_busy(const LineKey& key) const {
    const auto [first, second] = slots(key);
    return busy_[first] && busy_[second];
  }

 private:
  static constexpr size_t kRowSlots = 1 << 19;

  static std::array<size_t, 2> slots(const LineKey& key) {
    const uint64_t hash = mix(key.first * 0x9e3779b97f4a7c15 + key.second);
    return {hash % kRowSlots, kRowSlots + (hash >> 32) % kRowSlots};
  }

  std::vector<std::atomic<uint32_t>> counts_ = std::vector<std::atomic<uint32_t>>(2 * kRowSlots);
  std::vector<bool> busy_;
};

/// Two passes over one recording: the first finds the busy lines, and the second follows them.
class LineSearch {
 public:
  LineSearch(const profile::Profile& profile, const query::Directory& directory,
             const SharingQuery& query)
      : profile_(profile),
        directory_(directory),
        query_(query),
        by_snoops_(goes_by_snoops(profile.run())) {}

  Census take_census() {
    std::vector<Census> parts(worker_count());
    query::scan(profile_, query_.filter, kLineColumns, parts.size(),
                [&](size_t worker, query::View& view) { parts[worker].add(count(view)); });
    for (const Census& part : parts) census_.add(part);
    return census_;
  }

  std::vector<ContendedLine> contended_lines() {
    if (census_.candidates == 0 || !census_.threads.several) return {};
    follow_busy_lines();
    std::vector<std::pair<LineKey, const LineHistory*>> contended;
    for (const Shard& shard : shards_) {
      for (const auto& [key, history] : shard.histories) {
        if (is_contended(*history)) contended.emplace_back(key, history.get());
      }
    }
    std::ranges::sort(contended, {}, [](const auto& entry) {
      return std::pair(~entry.second->figures().cost, entry.first);
    });
    std::vector<ContendedLine> lines(contended.size());
    parallel_for(lines.size(), shards_.size(), [&](size_t /*worker*/, size_t rank) {
      const LineHistory& history = *contended[rank].second;
      if (rank < query_.named_lines) {
        lines[rank] = history.describe(profile_, directory_);
        judge_line(lines[rank]);
      } else {
        lines[rank] = history.figures();
        lines[rank].verdict = verdict_on(history.nameless_uses(profile_));
      }
    });
    return lines;
  }

 private:
  using Accesses = std::vector<std::pair<LineKey, LineAccess>>;

  /// Each is filled by another thread, so it has a cache line of its own.
  struct alignas(64) Arrivals {
    Accesses accesses;
  };

  /// The lines that one worker follows.
  struct Shard {
    std::vector<Arrivals> arrivals;  ///< By the batch's place in its round.
    Accesses held;
    HashMap<LineKey, std::unique_ptr<LineHistory>> histories;
  };

  bool is_contended(const LineHistory& history) const {
    if (by_snoops_) return history.clashes() != 0;
    const ContendedLine& line = history.figures();
    if (line.hitm.local + line.hitm.remote + line.hitm.peer >= kLeastLineSamples) return true;
    return history.clashes() >= kLeastClashes && line.samples >= kLeastLineSamples &&
           line.cost >= census_.cost / kLeastShareDivisor;
  }

  static bool is_relevant(const Event& event) {
    return is_hardware(event.source) || samples_time(event.source);
  }

  Census count(query::View& view) {
    const Batch& batch = view.batch();
    const auto costs = view.costs();
    Census census;
    for (size_t i = 0; i < view.size(); ++i) {
      const Event& event = view.event_of(i);
      if (event.role != Event::Role::kCost || !is_relevant(event)) continue;
      const DataSource source(batch[Column::kDataSrc][i]);
      const bool from_pmu = is_hardware(event.source);
      census.remote_samples += source.remote() ? 1 : 0;
      census.has_snoops = census.has_snoops || source.knows_snoop();
      if (from_pmu == by_snoops_) {
        ++census.samples;
        census.cost += !by_snoops_ || source.loads() ? costs[i] : 0;
      }
      census.threads.add(batch[Column::kTid][i]);
      census.cpus.add(batch[Column::kCpu][i]);
      if (from_pmu && !shows_contention(source)) continue;
      census.hitm += hitm_of(source);
      if (!names_a_line(batch, i)) continue;
      ++census.candidates;
      sketch_.add(line_key(view, i, query_.line_bytes));
    }
    return census;
  }

  void follow_busy_lines() {
    const ColumnSet columns = kLineColumns | profile::kEvidenceColumns |
                              ColumnSet{Column::kWidth, Column::kBlockSerial, Column::kDepth};
    sketch_.settle(std::max(by_snoops_ ? 1 : kLeastLineSamples,
                            (census_.candidates + kMostLines - 1) / kMostLines));
    shards_.resize(worker_count());
    const size_t round_size = 4 * shards_.size();
    for (Shard& shard : shards_) shard.arrivals.resize(round_size);
    Progress progress("following cache lines", profile_.recording().chunk_count());
    query::scan_in_rounds(
        profile_, query_.filter, columns, round_size,
        [&](size_t place, query::View& view) {
          gather(view, place);
          progress.step();
        },
        [&](size_t batches, uint64_t settled_ns) {
          parallel_for(shards_.size(), shards_.size(), [&](size_t /*worker*/, size_t shard) {
            follow(shards_[shard], batches, settled_ns);
          });
        });
  }

  void gather(query::View& view, size_t place) {
    std::vector<query::LabelId> own_lines;
    std::vector<query::LabelId> own_functions;
    for (size_t i = 0; i < view.size(); ++i) {
      if (!names_a_line(view.batch(), i) || !is_relevant(view.event_of(i))) continue;
      const LineKey key = line_key(view, i, query_.line_bytes);
      if (!sketch_.is_busy(key)) continue;
      Shard& shard = shards_[(Hash{}(key) >> 32) * shards_.size() >> 32];
      UseKey& use = shard.arrivals[place].accesses.emplace_back(key, access_of(view, i)).second.key;
      if (!query_.with_source || !is_outlined_atomic(use.function)) continue;
      if (own_lines.empty()) {
        own_lines.resize(view.size());
        own_functions.resize(view.size());
        query::own_line_ids(view, own_lines);
        query::own_function_ids(view, own_functions);
      }
      use.source_line = own_lines[i];
      use.function = own_functions[i];
    }
  }

  /// On AArch64, compilers call a small routine for each atomic operation. It stands for its
  /// caller.
  bool is_outlined_atomic(query::LabelId function) const {
    return query::kind_of(function) == query::NameKind::kSymbol &&
           profile_.names()
               .modules[query::high_of(function)]
               .symbols[query::low_of(function)]
               .name.starts_with("__aarch64_");
  }

  void follow(Shard& shard, size_t batches, uint64_t settled_ns) const {
    Accesses& held = shard.held;
    for (auto& [arrived] : std::span(shard.arrivals).first(batches)) {
      held.insert(held.end(), arrived.begin(), arrived.end());
      arrived.clear();
    }
    const auto time_of = [](const auto& entry) { return entry.second.time_ns; };
    if (!std::ranges::is_sorted(held, {}, time_of)) std::ranges::stable_sort(held, {}, time_of);
    const auto unsettled = std::ranges::upper_bound(held, settled_ns, {}, time_of);
    for (auto entry = held.begin(); entry != unsettled; ++entry) {
      std::unique_ptr<LineHistory>& history = shard.histories[entry->first];
      if (history == nullptr) history = std::make_unique<LineHistory>();
      history->add(entry->second);
    }
    held.erase(held.begin(), unsettled);
  }

  size_t slice_of(uint64_t time_ns) const {
    const uint64_t since_ns = time_ns - std::min(time_ns, profile_.run().start_ns);
    const double part = static_cast<double>(std::min(since_ns, query_.duration_ns)) /
                        (static_cast<double>(query_.duration_ns) + 1);
    return std::min(static_cast<size_t>(part * static_cast<double>(query_.slices)),
                    query_.slices - 1);
  }

  LineAccess access_of(query::View& view, size_t i) const {
    const Batch& batch = view.batch();
    const DataSource source(batch[Column::kDataSrc][i]);
    const bool from_watchpoint = view.event_of(i).role == Event::Role::kEvidence;
    const bool from_pmu = is_hardware(view.event_of(i).source);
    const bool costs = by_snoops_ ? shows_contention(source) : !from_watchpoint && !from_pmu;
    const auto offset = static_cast<uint32_t>(batch[Column::kAddr][i] % query_.line_bytes);
    const query::LabelId function = query::function_id(view, i);
    return {
        .time_ns = batch[Column::kTime][i],
        .slice = slice_of(batch[Column::kTime][i]),
        .key = {.offset = offset,
                .tid = static_cast<uint32_t>(batch[Column::kTid][i]),
                .width = static_cast<uint32_t>(
                    std::min<uint64_t>(batch[Column::kWidth][i], query_.line_bytes - offset)),
                .locked = source.locked(),
                .ip = batch[Column::kIp][i],
                .object = query::object_id(view, i),
                .field = query_.with_source ? query::field_id(view, i)
                                            : query::word_id(query::Word::kUnknown),
                .source_line = query_.with_source ? query::source_line_id(view, i) : function,
                .function = function,
                .caller = query::caller_id(view, i)},
        .address = batch[Column::kAddr][i],
        .cpu = batch[Column::kCpu][i],
        .block_serial = batch[Column::kBlockSerial][i],
        .variable = query_.with_source ? query::variable_id(view, i) : query::object_id(view, i),
        .period_ns = from_pmu ? 0 : batch[Column::kPeriod][i],
        .cost = costs ? view.costs()[i] : 0,
        .source = source,
        .from_watchpoint = from_watchpoint,
        .from_pmu = from_pmu};
  }

  const profile::Profile& profile_;
  const query::Directory& directory_;
  const SharingQuery& query_;
  bool by_snoops_;
  LineSketch sketch_;
  Census census_;
  std::vector<Shard> shards_;
};

}  // namespace

bool goes_by_snoops(const Run& run) {
  return is_hardware(run.source()) && std::ranges::none_of(run.events, [](const Event& event) {
           return samples_time(event.source) && can_show_sharing(event);
         });
}

FoundLines search_lines(const profile::Profile& profile, const query::Directory& directory,
                        const SharingQuery& query) {
  LineSearch search(profile, directory, query);
  const Census census = search.take_census();
  return {census, search.contended_lines()};
}

}  // namespace memprof::analysis
