#include "analysis/histogram.h"

#include <algorithm>

#include "base/hash.h"

namespace memprof::analysis {

void append_counts(std::vector<Latencies::Count>& to, std::vector<Latencies::Count> from) {
  if (to.size() < from.size()) to.swap(from);
  to.insert(to.end(), from.begin(), from.end());
}

void Histogram::add(resolve::View& view) {
  const size_t size = view.size();
  batch_ids_.resize(width_ * size);
  std::ranges::copy(view.batch()[Column::kEvent], batch_ids_.begin());
  for (size_t k = 0; k < keys_.size(); ++k) {
    keys_[k]->ids(view, std::span(batch_ids_).subspan((k + 1) * size, size));
  }
  const auto costs = view.costs();
  const auto latencies = view.batch()[Column::kLatency];
  // With many rows, each look-up would wait for memory, so slots are fetched some samples ahead.
  constexpr size_t kLookAhead = 8;
  batch_hashes_.resize(size + kLookAhead);
  for (size_t i = 0; i < size; ++i) batch_hashes_[i] = hash_of(&batch_ids_[i], size);
  for (size_t i = 0; i < size; ++i) {
    __builtin_prefetch(&slots_[batch_hashes_[i + kLookAhead] & (slots_.size() - 1)]);
    const uint32_t row = row_of(&batch_ids_[i], size, batch_hashes_[i]);
    totals_[row].add(costs[i], latencies[i]);
    if (latencies[i] != 0) count_latency(row, Latencies::round(latencies[i]));
  }
}

void Histogram::absorb(Histogram other) {
  auto latencies = other.take_latencies();
  for (size_t theirs = 0; theirs < other.size(); ++theirs) {
    const LabelId* ids = &other.ids_[theirs * width_];
    const uint32_t row = row_of(ids, 1, hash_of(ids, 1));
    totals_[row] += other.totals_[theirs];
    append_counts(latencies_[row], std::move(latencies[theirs]));
  }
}

std::vector<std::vector<Latencies::Count>> Histogram::take_latencies() {
  for (const RecentLatency& recent : std::exchange(recent_latencies_, {})) retire(recent);
  return std::move(latencies_);
}

inline void Histogram::count_latency(uint32_t row, uint32_t latency) {
  RecentLatency& recent =
      recent_latencies_[mix(uint64_t{row} << 32 | latency) & (recent_latencies_.size() - 1)];
  if (recent.row != row || recent.latency != latency) retire(std::exchange(recent, {row, latency}));
  ++recent.samples;
}

void Histogram::retire(const RecentLatency& recent) {
  constexpr size_t kLeastToCombine = 1024;
  if (recent.samples == 0) return;
  std::vector<Latencies::Count>& counts = latencies_[recent.row];
  // Combining whenever a list has doubled keeps its length in step with its distinct latencies.
  if (counts.size() == counts.capacity() && counts.size() >= kLeastToCombine) {
    counts = Latencies(std::move(counts)).counts();
    counts.reserve(std::max(2 * counts.size(), kLeastToCombine));
  }
  counts.emplace_back(recent.latency, recent.samples);
}

inline uint32_t Histogram::hash_of(const LabelId* ids, size_t stride) const {
  uint64_t sum = 0;
  for (size_t k = 0; k < width_; ++k) sum = sum * 0x9e3779b97f4a7c15 + ids[k * stride];
  return static_cast<uint32_t>(mix(sum));
}

inline uint32_t Histogram::row_of(const LabelId* ids, size_t stride, uint32_t hash) {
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
  latencies_.emplace_back();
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
