#include "analysis/histogram.h"

#include <algorithm>

namespace memprof::analysis {

void Histogram::add(resolve::View& view) {
  const size_t size = view.size();
  batch_ids_.resize(width_ * size);
  std::ranges::copy(view.batch()[Column::kEvent], batch_ids_.begin());
  for (size_t k = 0; k < keys_.size(); ++k) {
    keys_[k]->ids(view, std::span(batch_ids_).subspan((k + 1) * size, size));
  }
  const auto costs = view.costs();
  const auto latencies = view.batch()[Column::kLatency];
  for (size_t i = 0; i < size; ++i) {
    const uint32_t row = row_of(&batch_ids_[i], size);
    totals_[row].add(costs[i], latencies[i]);
    if (latencies[i] != 0) ++latency_counts_[uint64_t{row} << 32 | Latencies::round(latencies[i])];
  }
}

void Histogram::absorb(Histogram other) {
  std::vector<uint64_t> rows(other.size());
  for (size_t theirs = 0; theirs < rows.size(); ++theirs) {
    rows[theirs] = row_of(&other.ids_[theirs * width_], 1);
    totals_[rows[theirs]] += other.totals_[theirs];
  }
  latency_counts_.reserve(std::max(latency_counts_.size(), other.latency_counts_.size()));
  other.for_each_latency([&](size_t theirs, uint32_t latency, uint64_t samples) {
    latency_counts_[rows[theirs] << 32 | latency] += samples;
  });
}

uint32_t Histogram::row_of(const LabelId* ids, size_t stride) {
  uint64_t sum = 0;
  for (size_t k = 0; k < width_; ++k) sum = sum * 0x9e3779b97f4a7c15 + ids[k * stride];
  const auto hash = static_cast<uint32_t>(mix(sum));
  const size_t mask = slots_.size() - 1;
  size_t at = hash & mask;
  for (; slots_[at].row != UINT32_MAX; at = (at + 1) & mask) {
    if (slots_[at].hash != hash) continue;
    const LabelId* known = &ids_[slots_[at].row * width_];
    uint64_t difference = 0;
    for (size_t k = 0; k < width_; ++k) difference |= known[k] ^ ids[k * stride];
    if (difference == 0) return slots_[at].row;
  }
  const auto row = static_cast<uint32_t>(size());
  slots_[at] = {hash, row};
  for (size_t k = 0; k < width_; ++k) ids_.push_back(ids[k * stride]);
  totals_.emplace_back();
  if (2 * size() > slots_.size()) grow();
  return row;
}

void Histogram::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
  const size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.row == UINT32_MAX) continue;
    size_t at = slot.hash & mask;
    while (slots_[at].row != UINT32_MAX) at = (at + 1) & mask;
    slots_[at] = slot;
  }
}

}  // namespace memprof::analysis
