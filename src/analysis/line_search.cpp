#include "analysis/line_search.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "analysis/line_history.h"
#include "analysis/line_verdict.h"
#include "analysis/sample_ids.h"
#include "analysis/scan.h"
#include "base/parallel.h"
#include "base/progress.h"

namespace memprof::analysis {
namespace {

constexpr uint64_t kMostLines = 4096;
// What a line needs before samples of time may call it contended.
constexpr uint64_t kLeastClashes = 4;
constexpr uint64_t kLeastLineSamples = 8;
constexpr uint64_t kLeastShareDivisor = 200;

/// The memory that a line is part of, and its number there.
using LineKey = std::pair<uint64_t, uint64_t>;

constexpr ColumnSet kLineColumns = resolve::kDataColumns | resolve::kCostColumns |
                                   ColumnSet{Column::kTid, Column::kCpu, Column::kDataSrc};

bool names_a_line(const Batch& batch, size_t i) {
  return (batch[Column::kFlags][i] & (kHasAddress | kBaseOnly)) == kHasAddress;
}

LineKey line_key(View& view, size_t i, uint32_t line_bytes) {
  const uint64_t address = view.batch()[Column::kAddr][i];
  if (resolve::is_kernel_address(address)) return {0, address / line_bytes};
  const resolve::Region& region = view.region_at(i, address);
  if (region.kind != resolve::Region::Kind::kUnmapped) {
    const Mapping& mapping = view.profile().metadata().mappings[region.mapping];
    if (mapping.shared && region.kind != resolve::Region::Kind::kBss) {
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
  bool reaches(const LineKey& key, uint64_t count) const {
    return std::ranges::all_of(slots(key), [&](size_t slot) { return counts_[slot] >= count; });
  }

 private:
  static constexpr size_t kRowSlots = 1 << 19;

  static std::array<size_t, 2> slots(const LineKey& key) {
    const uint64_t hash = mix(key.first * 0x9e3779b97f4a7c15 + key.second);
    return {hash % kRowSlots, kRowSlots + (hash >> 32) % kRowSlots};
  }

  std::vector<std::atomic<uint32_t>> counts_ = std::vector<std::atomic<uint32_t>>(2 * kRowSlots);
};

/// Two passes over one recording: the first finds the busy lines, and the second follows them.
class LineSearch {
 public:
  LineSearch(const resolve::Profile& profile, const SharingQuery& query)
      : profile_(profile), query_(query), by_snoops_(is_hardware(profile.run().source())) {}

  Census take_census() {
    std::vector<Census> parts(worker_count());
    scan(profile_, query_.filter, kLineColumns, parts.size(),
         [&](size_t worker, View& view) { parts[worker].add(count(view)); });
    for (const Census& part : parts) census_.add(part);
    return census_;
  }

  std::vector<ContendedLine> contended_lines() {
    if (census_.candidates == 0 || (!by_snoops_ && !census_.threads.several)) return {};
    const ColumnSet columns = kLineColumns | resolve::kEvidenceColumns |
                              ColumnSet{Column::kWidth, Column::kBlockSerial, Column::kDepth};
    Progress progress("following cache lines", profile_.recording().chunk_count());
    scan_in_time_order(profile_, query_.filter, columns, [&](View& view, uint64_t settled_ns) {
      follow(view, settled_ns);
      progress.step();
      return true;
    });
    std::vector<ContendedLine> lines;
    for (const auto& [key, history] : histories_) {
      if (history.clashes() < (by_snoops_ ? 1 : kLeastClashes)) continue;
      ContendedLine line = history.describe(profile_, by_snoops_);
      if (!by_snoops_ &&
          (line.samples < kLeastLineSamples || line.cost < census_.cost / kLeastShareDivisor))
        continue;
      judge_line(line, query_.line_bytes);
      lines.push_back(std::move(line));
    }
    return lines;
  }

 private:
  bool is_relevant(const Event& event) const {
    return by_snoops_ ? is_hardware(event.source) : samples_time(event.source);
  }

  Census count(View& view) {
    const Batch& batch = view.batch();
    const auto costs = view.costs();
    Census census;
    for (size_t i = 0; i < view.size(); ++i) {
      const Event& event = view.event_of(i);
      if (event.role != Event::Role::kCost || !is_relevant(event)) continue;
      const DataSource source(batch[Column::kDataSrc][i]);
      ++census.samples;
      census.cost += !by_snoops_ || source.loads() ? costs[i] : 0;
      census.threads.add(batch[Column::kTid][i]);
      census.cpus.add(batch[Column::kCpu][i]);
      if (by_snoops_ && !shows_contention(source)) continue;
      census.hitm += hitm_of(source);
      if (!names_a_line(batch, i)) continue;
      ++census.candidates;
      sketch_.add(line_key(view, i, query_.line_bytes));
    }
    return census;
  }

  void follow(View& view, uint64_t settled_ns) {
    const uint64_t least = std::max(by_snoops_ ? 1 : kLeastLineSamples,
                                    (census_.candidates + kMostLines - 1) / kMostLines);
    for (size_t i = 0; i < view.size(); ++i) {
      if (!names_a_line(view.batch(), i) || !is_relevant(view.event_of(i))) continue;
      const LineKey key = line_key(view, i, query_.line_bytes);
      if (sketch_.reaches(key, least)) held_.emplace_back(key, access_of(view, i));
    }
    const auto time_of = [](const auto& entry) { return entry.second.time_ns; };
    if (!std::ranges::is_sorted(held_, {}, time_of)) std::ranges::stable_sort(held_, {}, time_of);
    const auto unsettled = std::ranges::upper_bound(held_, settled_ns, {}, time_of);
    for (auto entry = held_.begin(); entry != unsettled; ++entry) {
      histories_[entry->first].add(entry->second, by_snoops_);
    }
    held_.erase(held_.begin(), unsettled);
  }

  LineAccess access_of(View& view, size_t i) const {
    const Sample sample = view.batch().at(i);
    const DataSource source(sample.data_src);
    const bool from_watchpoint = view.event_of(i).role == Event::Role::kEvidence;
    const bool costs = by_snoops_ ? shows_contention(source) : !from_watchpoint;
    const auto offset = static_cast<uint32_t>(sample.addr % query_.line_bytes);
    return {.time_ns = sample.time_ns,
            .key = {.offset = offset,
                    .tid = static_cast<uint32_t>(sample.tid),
                    .width = static_cast<uint32_t>(
                        std::min<uint64_t>(sample.width, query_.line_bytes - offset)),
                    .locked = source.locked(),
                    .ip = sample.ip,
                    .object = object_id(view, i),
                    .field = field_id(view, i),
                    .source_line = source_line_id(view, i),
                    .function = function_id(view, i),
                    .caller = caller_id(view, i)},
            .address = sample.addr,
            .cpu = sample.cpu,
            .block_serial = sample.block_serial,
            .period_ns = by_snoops_ ? 0 : sample.period,
            .cost = costs ? view.costs()[i] : 0,
            .source = source,
            .from_watchpoint = from_watchpoint};
  }

  const resolve::Profile& profile_;
  const SharingQuery& query_;
  bool by_snoops_;
  LineSketch sketch_;
  Census census_;
  std::vector<std::pair<LineKey, LineAccess>> held_;
  std::map<LineKey, LineHistory> histories_;
};

}  // namespace

FoundLines search_lines(const resolve::Profile& profile, const SharingQuery& query) {
  LineSearch search(profile, query);
  const Census census = search.take_census();
  return {census, search.contended_lines()};
}

}  // namespace memprof::analysis
