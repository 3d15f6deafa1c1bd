#include "query/table/coverage.h"

#include <algorithm>

#include "query/keys/sample_ids.h"

namespace memprof::query {

Coverage& Coverage::operator+=(const Coverage& other) {
  exact += other.exact;
  inferred += other.inferred;
  none += other.none;
  no_access += other.no_access;
  exact_ip += other.exact_ip;
  with_latency += other.with_latency;
  access_cost += other.access_cost;
  own_cost += other.own_cost;
  load_cost += other.load_cost;
  measured_cost += other.measured_cost;
  return *this;
}

ColumnSet coverage_columns(const Run& run) {
  const bool probed =
      std::ranges::count(run.events, LatencyUnit::kProbedNs, &Event::latency_unit) != 0;
  return profile::kCostColumns | ColumnSet{Column::kSite} |
         (probed ? ColumnSet{Column::kDataSrc} : ColumnSet{});
}

void count_coverage(profile::View& view, std::vector<Coverage>& by_event) {
  const Batch& batch = view.batch();
  const auto costs = view.costs();
  const auto events = batch[Column::kEvent];
  const auto latencies = batch[Column::kLatency];
  const auto flags = batch[Column::kFlags];
  // Sums stay in registers through each run of one event's samples.
  for (size_t i = 0; i < costs.size();) {
    const uint64_t event = events[i];
    const bool is_probed = view.event_of(i).latency_unit == LatencyUnit::kProbedNs;
    Coverage coverage;
    for (; i < costs.size() && events[i] == event; ++i) {
      const bool touches = (flags[i] & kNoAccess) == 0;
      const bool located = touches && is_located(batch, i);
      const bool inferred = (flags[i] & kInferred) != 0;
      coverage.no_access += touches ? 0 : 1;
      coverage.none += touches && !located ? 1 : 0;
      coverage.inferred += located && inferred ? 1 : 0;
      coverage.exact += located && !inferred ? 1 : 0;
      coverage.exact_ip += (flags[i] & kExactIp) != 0 ? 1 : 0;
      coverage.with_latency += latencies[i] != 0 ? 1 : 0;
      coverage.access_cost += touches ? costs[i] : 0;
      coverage.own_cost += (flags[i] & kOwnTime) != 0 ? costs[i] : 0;
      if (is_probed && DataSource(batch[Column::kDataSrc][i]).loads()) {
        coverage.load_cost += costs[i];
        coverage.measured_cost += latencies[i] != 0 ? costs[i] : 0;
      }
    }
    by_event[event] += coverage;
  }
}

}  // namespace memprof::query
