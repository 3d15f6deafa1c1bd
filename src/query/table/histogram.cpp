#include "query/table/histogram.h"

#include <algorithm>
#include <array>

#include "base/hash.h"

namespace memprof::query {
namespace {

// With many rows, each look-up would wait for memory, so what it needs is fetched this far ahead.
constexpr size_t kLookAhead = 24;
constexpr size_t kRowsInCache = 1024;

/// For the totals of one sample that has a latency, which is then their `weight_sum`.
uint64_t lone_weight(const SampleTotals& totals) {
  return totals.latency_sum / Totals::capped(totals.weight_sum);
}

}  // namespace

void Histogram::add(std::span<const LabelId> ids, std::span<const uint64_t> costs,
                    std::span<const uint64_t> latencies, std::span<const uint64_t> periods) {
  find_rows(ids.data(), costs.size(), 1, costs.size());
  for (size_t i = 0; i < costs.size(); ++i) {
    if (const size_t soon = i + kLookAhead; soon < costs.size()) {
      __builtin_prefetch(&totals_[batch_rows_[soon]]);
      latencies_.prefetch(batch_rows_[soon], latencies[soon]);
    }
    const uint32_t row = batch_rows_[i];
    SampleTotals& totals = totals_[row];
    log_lone_latency(row, totals);
    const uint64_t weight = Totals::latency_weight(periods[i]);
    if (totals.samples != 0 && latencies[i] != 0) latencies_.count(row, latencies[i], weight);
    totals.add(costs[i], latencies[i], weight);
  }
}

void Histogram::add_fault_cost(std::span<const LabelId> ids, uint64_t cost_ns) {
  find_rows(ids.data(), 1, width_, 1);
  fault_cost_of(batch_rows_[0]) += cost_ns;
}

uint64_t& Histogram::fault_cost_of(uint32_t row) {
  if (row >= fault_costs_.size()) fault_costs_.resize(row + size_t{1});
  return fault_costs_[row];
}

void Histogram::absorb(Histogram other) {
  find_rows(other.ids_.begin(), other.size(), width_, 1);
  for (uint32_t theirs = 0; theirs < other.size(); ++theirs) {
    __builtin_prefetch(totals_.begin() + batch_rows_[theirs + kLookAhead]);
    const uint32_t row = batch_rows_[theirs];
    if (totals_[row].samples != 0 && other.totals_[theirs].samples != 0) {
      log_lone_latency(row, totals_[row]);
      log_lone_latency(row, other.totals_[theirs]);
    }
    totals_[row] += other.totals_[theirs];
    if (theirs < other.fault_costs_.size()) fault_cost_of(row) += other.fault_costs_[theirs];
  }
  latencies_.absorb(std::move(other.latencies_), batch_rows_);
}

void Histogram::seal() {
  slots_ = LargeVector<Slot>();
  batch_rows_ = std::vector<uint32_t>();
  latencies_.seal(size());
}

void Histogram::read_latencies(uint32_t row, Latencies& out) const {
  const SampleTotals& totals = totals_[row];
  if (totals.samples != 1 || totals.latency_sum == 0) return latencies_.read(row, out);
  out.assign(
      std::array{Latencies::Count{Latencies::round(totals.weight_sum), 1, lone_weight(totals)}});
}

inline void Histogram::log_lone_latency(uint32_t row, const SampleTotals& totals) {
  if (totals.samples == 1 && totals.latency_sum != 0) {
    latencies_.count(row, totals.weight_sum, lone_weight(totals));
  }
}

void Histogram::find_rows(const LabelId* ids, size_t count, size_t row_stride, size_t key_stride) {
  // The loops over a row's ids are unrolled for the usual widths.
  constexpr std::array kByWidth = {&Histogram::find_rows_of<0>, &Histogram::find_rows_of<1>,
                                   &Histogram::find_rows_of<2>, &Histogram::find_rows_of<3>,
                                   &Histogram::find_rows_of<4>};
  (this->*kByWidth[width_ < kByWidth.size() ? width_ : 0])(ids, count, row_stride, key_stride);
}

template <size_t Width>
void Histogram::find_rows_of(const LabelId* ids, size_t count, size_t row_stride,
                             size_t key_stride) {
  const size_t width = Width != 0 ? Width : width_;
  batch_rows_.assign(count + kLookAhead, 0);
  uint32_t* const rows = batch_rows_.data();
  // Each place holds the row's hash until the row is found.
  for (size_t i = 0; i < count; ++i) {
    uint64_t sum = 0;
#pragma GCC unroll 4
    for (size_t k = 0; k < width; ++k) {
      sum = sum * 0x9e3779b97f4a7c15 + ids[i * row_stride + k * key_stride];
    }
    rows[i] = static_cast<uint32_t>(mix(sum));
  }
  for (size_t i = 0; i < count; ++i) {
    const size_t mask = slots_.size() - 1;
    if (size() > kRowsInCache) {
      __builtin_prefetch(&slots_[rows[i + kLookAhead] & mask]);
      const Slot& soon = slots_[rows[i + kLookAhead / 2] & mask];
      __builtin_prefetch(ids_.begin() + (soon.row != UINT32_MAX ? soon.row * width : 0));
    }
    const LabelId* own = ids + i * row_stride;
    const auto is_own = [&](const Slot& slot) {
      uint64_t difference = 0;
#pragma GCC unroll 4
      for (size_t k = 0; k < width; ++k)
        difference |= ids_[slot.row * width + k] ^ own[k * key_stride];
      return difference == 0;
    };
    size_t at = rows[i] & mask;
    while (slots_[at].row != UINT32_MAX && (slots_[at].hash != rows[i] || !is_own(slots_[at]))) {
      at = (at + 1) & mask;
    }
    rows[i] = slots_[at].row != UINT32_MAX ? slots_[at].row : add_row(own, key_stride, at, rows[i]);
  }
}

uint32_t Histogram::add_row(const LabelId* ids, size_t stride, size_t slot, uint32_t hash) {
  const uint32_t row = size();
  slots_[slot] = {hash, row};
  for (size_t k = 0; k < width_; ++k) ids_.push_back(ids[k * stride]);
  totals_.push_back({});
  if (3 * totals_.size() > 2 * slots_.size()) grow();
  return row;
}

void Histogram::grow() {
  const LargeVector<Slot> old = std::exchange(slots_, LargeVector<Slot>(2 * slots_.size()));
  const size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.row == UINT32_MAX) continue;
    size_t at = slot.hash & mask;
    while (slots_[at].row != UINT32_MAX) at = (at + 1) & mask;
    slots_[at] = slot;
  }
}

}  // namespace memprof::query
