#include "query/table/totals.h"

#include <algorithm>

namespace memprof::query {

SampleTotals& SampleTotals::operator+=(const SampleTotals& other) {
  cost_squares += other.cost_squares;
  samples += other.samples;
  cost += other.cost;
  weight_sum += other.weight_sum;
  latency_sum += other.latency_sum;
  waiting_cost += other.waiting_cost;
  unjudged_cost += other.unjudged_cost;
  return *this;
}

Totals& Totals::operator+=(const Totals& other) {
  SampleTotals::operator+=(other);
  fault_cost += other.fault_cost;
  return *this;
}

Totals& Totals::operator-=(const Totals& other) {
  cost_squares -= other.cost_squares;
  samples -= other.samples;
  cost -= other.cost;
  weight_sum -= other.weight_sum;
  latency_sum -= other.latency_sum;
  waiting_cost -= other.waiting_cost;
  unjudged_cost -= other.unjudged_cost;
  fault_cost -= other.fault_cost;
  return *this;
}

Latencies& Latencies::operator+=(const Latencies& other) {
  const auto middle = counts_.insert(counts_.end(), other.counts_.begin(), other.counts_.end());
  std::ranges::inplace_merge(counts_, middle, {}, &Count::latency);
  combine_equals();
  return *this;
}

void Latencies::combine_equals() {
  size_t kept = 0;
  for (const Count& count : counts_) {
    if (kept != 0 && counts_[kept - 1].latency == count.latency) {
      counts_[kept - 1].samples += count.samples;
      counts_[kept - 1].weight += count.weight;
    } else {
      counts_[kept++] = count;
    }
  }
  counts_.resize(kept);
}

uint64_t Latencies::samples() const {
  uint64_t total = 0;
  for (const Count& count : counts_) total += count.samples;
  return total;
}

uint64_t Latencies::weight() const {
  uint64_t total = 0;
  for (const Count& count : counts_) total += count.weight;
  return total;
}

double Latencies::effective_samples() const {
  // The samples of one latency are taken to have equal weights.
  double squares = 0;
  for (const Count& count : counts_) {
    const auto its_weight = static_cast<double>(count.weight);
    squares += its_weight * its_weight / static_cast<double>(count.samples);
  }
  const auto total = static_cast<double>(weight());
  return squares > 0 ? total * total / squares : 0;
}

uint32_t Latencies::percentile(double percent) const {
  const double needed = static_cast<double>(weight()) * percent;
  uint64_t seen = 0;
  for (const Count& count : counts_) {
    seen += count.weight;
    if (static_cast<double>(seen) * 100 >= needed) return count.latency;
  }
  return counts_.back().latency;
}

}  // namespace memprof::query
