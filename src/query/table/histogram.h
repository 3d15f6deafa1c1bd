#pragma once

#include <span>
#include <vector>

#include "query/keys/label_id.h"
#include "query/table/latency_log.h"

namespace memprof::query {

/// Totals and latencies for each combination of `width` ids. Each worker fills its own.
class Histogram {
 public:
  explicit Histogram(size_t width) : width_(width) {}

  /// `ids` has `width` columns, one after the other, each as long as `costs`.
  void add(std::span<const LabelId> ids, std::span<const uint64_t> costs,
           std::span<const uint64_t> latencies, std::span<const uint64_t> periods);
  /// After `add`: the totals of the row that one of its samples went to.
  SampleTotals& totals_of_sample(size_t sample) { return totals_[batch_rows_[sample]]; }
  /// To the row with those `width` ids, which is made if need be.
  void add_fault_cost(std::span<const LabelId> ids, uint64_t cost_ns);
  void absorb(Histogram other);
  /// Ends the adding, so that latencies can be read. It does not touch ids or totals.
  void seal();

  uint32_t size() const { return static_cast<uint32_t>(totals_.size()); }
  std::span<LabelId> ids(uint32_t row) { return std::span(ids_).subspan(row * width_, width_); }
  std::span<const LabelId> ids(uint32_t row) const {
    return std::span(ids_).subspan(row * width_, width_);
  }
  Totals totals(uint32_t row) const {
    return {totals_[row], row < fault_costs_.size() ? fault_costs_[row] : 0};
  }
  void prefetch_totals(uint32_t row) const { __builtin_prefetch(&totals_[row]); }
  void read_latencies(uint32_t row, Latencies& out) const;

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t row = UINT32_MAX;
  };

  /// Finds or adds `count` rows, and leaves them in `batch_rows_`. The ids of one are `key_stride`
  /// apart, and those of the next start `row_stride` later.
  void find_rows(const LabelId* ids, size_t count, size_t row_stride, size_t key_stride);
  /// A `Width` of 0 stands for any.
  template <size_t Width>
  void find_rows_of(const LabelId* ids, size_t count, size_t row_stride, size_t key_stride);
  uint32_t add_row(const LabelId* ids, size_t stride, size_t slot, uint32_t hash);
  void grow();
  uint64_t& fault_cost_of(uint32_t row);
  /// Call before a row with one sample gets more. Until then its totals tell its latency.
  void log_lone_latency(uint32_t row, const SampleTotals& totals);

  size_t width_;
  LargeVector<Slot> slots_ = LargeVector<Slot>(1 << 12);
  LargeVector<LabelId> ids_;
  LargeVector<SampleTotals> totals_;
  std::vector<uint64_t> fault_costs_;  ///< Up to the last row that has any.
  LatencyLog latencies_;
  std::vector<uint32_t> batch_rows_;
};

}  // namespace memprof::query
