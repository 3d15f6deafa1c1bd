#include "analysis/waiting/memory_model.h"

#include <algorithm>
#include <cmath>

namespace memprof::analysis {
namespace {

/// A figure from a file is not trusted to be sane.
template <class Number>
double stated_or(Number stated, double usual) {
  const auto figure = static_cast<double>(stated);
  return figure >= usual / 100 && figure <= usual * 100 ? figure : usual;
}

}  // namespace

MemoryModel::MemoryModel(const Machine& machine) : line_bytes_(machine.line_bytes()) {
  constexpr double kMiB = 1 << 20;
  // The last level is shared with other cores and, in a cloud, with other tenants.
  constexpr double kMostOfLastLevel = 16 * kMiB;
  const CacheSizes& caches = machine.caches;
  const LevelLatencies& levels = machine.latencies;
  tlb_reach_ = stated_or(caches.tlb_pages, 1536) * machine.page_bytes();
  capacity_ = {stated_or(caches.l1_bytes, kMiB / 32), stated_or(caches.l2_bytes, kMiB),
               std::min(stated_or(caches.l3_bytes, 32 * kMiB), kMostOfLastLevel)};
  latency_ns_ = {stated_or(levels.l1_ns, 1.4), stated_or(levels.l2_ns, 4.5),
                 stated_or(levels.l3_ns, 20), stated_or(levels.memory_ns, 110)};
  // Every core hits three times as fast as its second level answers. Less means a disturbed timing.
  latency_ns_[0] = std::min(latency_ns_[0], latency_ns_[1] / 3);
  // A usual second level gives a line every other cycle.
  scattered_line_ns_ = {0, stated_or(levels.l2_scattered_ns, 2 * cycle_ns()),
                        stated_or(levels.l3_scattered_ns, latency_ns_[2] / kMostMisses)};
  sweep_line_ns_ = {0, stated_or(levels.l2_sweep_ns, scattered_line_ns_[1]),
                    stated_or(levels.l3_sweep_ns, scattered_line_ns_[2]),
                    stated_or(levels.memory_line_ns, latency_ns_[3] / 25)};
}

CacheLevel MemoryModel::level_of(double bytes) const {
  const auto holds = [bytes](double capacity) { return bytes <= capacity; };
  return static_cast<CacheLevel>(std::ranges::find_if(capacity_, holds) - capacity_.begin());
}

double MemoryModel::latency_over(double bytes) const {
  double mean_ns = latency_ns_[0];
  for (size_t level = 0; level < capacity_.size(); ++level) {
    if (bytes <= capacity_[level]) break;
    mean_ns += (1 - capacity_[level] / bytes) * (latency_ns_[level + 1] - latency_ns_[level]);
  }
  return mean_ns;
}

double MemoryModel::sweep_line_ns(double bytes) const {
  // A sweep pushes out each line before it comes round again, so one level serves all of it.
  return sweep_line_ns_.at(static_cast<size_t>(level_of(bytes)));
}

double MemoryModel::scattered_line_ns(double latency_ns) const {
  for (size_t level = 1; level < scattered_line_ns_.size(); ++level) {
    if (latency_ns >= latency_ns_[level] || latency_ns_[level] <= latency_ns_[level - 1]) continue;
    const double part =
        (latency_ns - latency_ns_[level - 1]) / (latency_ns_[level] - latency_ns_[level - 1]);
    return std::lerp(scattered_line_ns_[level - 1], scattered_line_ns_[level], std::max(part, 0.0));
  }
  return scattered_line_ns_[2] + (latency_ns - latency_ns_[2]) / kMostMisses;
}

}  // namespace memprof::analysis
