#include "analysis/waiting/bound.h"

#include <algorithm>
#include <array>

#include "base/share.h"

namespace memprof::analysis {
namespace {

constexpr uint64_t kSamplesForAVerdict = 20;
/// A program that loses this share of its time is bound by memory.
constexpr double kBoundShare = 0.25;
/// It is called free of that only if the unjudged time could not take it beyond this.
constexpr double kDoubtfulShare = 0.4;

Bottleneck largest_cause(const query::Table& table) {
  const auto& by_cause = table.waiting_by_cause;
  const auto* largest = std::ranges::max_element(by_cause);
  if (table.totals.fault_cost > table.totals.waiting_cost) return Bottleneck::kPageFaults;
  return static_cast<Bottleneck>(largest - by_cause.begin());
}

}  // namespace

std::string_view bottleneck_name(Bottleneck bottleneck) {
  constexpr std::array<std::string_view, 6> kNames = {"latency",     "bandwidth",  "sharing",
                                                      "page-faults", "not-memory", "unknown"};
  return kNames.at(static_cast<size_t>(bottleneck));
}

TimeSplit split_time(const query::Report& report, const query::Table& table) {
  const query::Totals& totals = table.totals;
  const bool is_time = samples_time(table.event.source);
  const bool has_all_time = is_time && !table.event.has_kernel && report.query.filter.empty();
  const uint64_t kernel_ns = std::max(totals.fault_cost, has_all_time ? table.unsampled_ns : 0);
  const uint64_t whole = totals.cost - table.coverage.own_cost + kernel_ns;
  TimeSplit split = {share_of(totals.waiting_cost, whole), share_of(totals.fault_cost, whole),
                     share_of(totals.unjudged_cost, whole),
                     share_of(kernel_ns - totals.fault_cost, whole), whole};
  const double lost = split.waiting + split.faults;
  split.has_few_samples = totals.samples < kSamplesForAVerdict && split.faults < 0.5;
  split.has_one_operation = is_time && table.event.operation != Operation::kUnknown;
  split.is_beside_time = !is_time && report.has_time();
  if (split.has_few_samples || split.has_one_operation || split.is_beside_time || whole == 0)
    return split;
  if (!is_time) {
    // A PMU's samples do not say how much of the program's time they stand for. But contended
    // lines that outweigh all other misses are a finding by themselves.
    if (split.waiting > 0 && largest_cause(table) == Bottleneck::kSharing) {
      split.bottleneck = Bottleneck::kSharing;
    }
  } else if (lost >= kBoundShare) {
    split.bottleneck = largest_cause(table);
  } else if (lost + split.unjudged + (table.lacks_faults ? split.kernel : 0) < kDoubtfulShare) {
    split.bottleneck = Bottleneck::kNotMemory;
  }
  return split;
}

}  // namespace memprof::analysis
