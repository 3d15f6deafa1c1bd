#pragma once

#include <span>
#include <vector>

#include "analysis/keys.h"
#include "analysis/totals.h"

namespace memprof::analysis {

void append_counts(std::vector<Latencies::Count>& to, std::vector<Latencies::Count> from);

/// Totals for each combination of an event and the keys' ids. Each worker fills its own.
class Histogram {
 public:
  explicit Histogram(Keys keys) : keys_(std::move(keys)), width_(keys_.size() + 1) {}

  /// The view has the keys' columns and kCostColumns.
  void add(resolve::View& view);
  void absorb(Histogram other);

  size_t size() const { return totals_.size(); }
  size_t event(size_t row) const { return ids_[row * width_]; }
  std::span<const LabelId> ids(size_t row) const {
    return std::span(ids_).subspan(row * width_ + 1, keys_.size());
  }
  const Totals& totals(size_t row) const { return totals_[row]; }

  /// By row: counts from which to make its Latencies. Call it last.
  std::vector<std::vector<Latencies::Count>> take_latencies();

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t row = UINT32_MAX;
  };

  /// Samples of one row and one latency, counted here while they keep coming.
  struct RecentLatency {
    uint32_t row = 0;
    uint32_t latency = 0;
    uint64_t samples = 0;
  };

  uint32_t hash_of(const LabelId* ids, size_t stride) const;
  /// The row of the `width_` ids that start at `ids`, `stride` apart. It is added if it is new.
  uint32_t row_of(const LabelId* ids, size_t stride, uint32_t hash);
  void grow();
  void count_latency(uint32_t row, uint32_t latency);
  void retire(const RecentLatency& recent);

  Keys keys_;
  size_t width_;
  std::vector<Slot> slots_ = std::vector<Slot>(1 << 10);
  std::vector<LabelId> ids_;
  std::vector<Totals> totals_;
  std::vector<RecentLatency> recent_latencies_ = std::vector<RecentLatency>(1 << 15);
  std::vector<std::vector<Latencies::Count>> latencies_;  ///< By row; a latency may recur.
  std::vector<uint32_t> batch_hashes_;
  std::vector<LabelId> batch_ids_;  ///< A column for the event, and one for each key.
};

}  // namespace memprof::analysis
