#include "query/table/latency_log.h"

#include <algorithm>
#include <numeric>

namespace memprof::query {

void LatencyLog::retire(const Entry& entry) {
  if (entry.samples == 0) return;
  if (entries_.size() >= combine_at_) {
    combine_equals();
    combine_at_ = std::max(kLeastToCombine, 2 * entries_.size());
  }
  entries_.push_back(entry);
}

void LatencyLog::absorb(LatencyLog other, std::span<const uint32_t> rows) {
  for (const std::span<const Entry> part :
       {std::span<Entry>(other.recent_), std::span<Entry>(other.entries_)}) {
    for (const Entry& entry : part) {
      if (entry.samples != 0) retire({rows[entry.row], entry.rank, entry.samples, entry.weight});
    }
  }
}

void LatencyLog::seal(size_t row_count) {
  for (const Entry& recent : std::exchange(recent_, {})) retire(recent);
  group_by_row(row_count);
}

void LatencyLog::read(uint32_t row, Latencies& out) const {
  out.assign(std::span(entries_).subspan(starts_[row], starts_[row + 1] - starts_[row]));
}

void LatencyLog::group_by_row(size_t row_count) {
  // Each row's counter starts at the end of its entries, which are then filled backwards.
  starts_ = LargeVector<size_t>(row_count + 1);
  for (const Entry& entry : entries_) ++starts_[entry.row];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  LargeVector<Entry> grouped(entries_.size());
  for (const Entry& entry : entries_) grouped[--starts_[entry.row]] = entry;
  entries_ = std::move(grouped);
}

void LatencyLog::combine_equals() {
  group_by_row(size_t{std::ranges::max(entries_, {}, &Entry::row).row} + 1);
  std::vector<size_t> places(Latencies::kRoundedValues);  // One more than an index.
  size_t kept = 0;
  for (const Entry& entry : entries_) {
    size_t& place = places[entry.rank];
    Entry* equal = place != 0 ? &entries_[place - 1] : nullptr;
    if (equal != nullptr && equal->row == entry.row &&
        equal->samples + entry.samples <= UINT16_MAX) {
      equal->samples = static_cast<uint16_t>(equal->samples + entry.samples);
      equal->weight += entry.weight;
    } else {
      entries_[kept] = entry;
      place = ++kept;
    }
  }
  entries_.resize(kept);
}

}  // namespace memprof::query
