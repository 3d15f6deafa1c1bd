#pragma once

#include <span>
#include <vector>

#include "analysis/keys.h"
#include "analysis/totals.h"
#include "base/hash.h"

namespace memprof::analysis {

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

  /// Calls `visit(row, latency, samples)`, in no order.
  template <class Visit>
  void for_each_latency(const Visit& visit) const {
    for (const auto& [cell, samples] : latency_counts_) {
      visit(static_cast<size_t>(cell >> 32), static_cast<uint32_t>(cell), samples);
    }
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t row = UINT32_MAX;
  };

  /// The row of the `width_` ids that start at `ids`, `stride` apart. It is added if it is new.
  uint32_t row_of(const LabelId* ids, size_t stride);
  void grow();

  Keys keys_;
  size_t width_;
  std::vector<Slot> slots_ = std::vector<Slot>(1 << 10);
  std::vector<LabelId> ids_;
  std::vector<Totals> totals_;
  HashMap<uint64_t, uint64_t> latency_counts_;  ///< By row << 32 | rounded latency.
  std::vector<LabelId> batch_ids_;              ///< A column for the event, and one for each key.
};

}  // namespace memprof::analysis
