#include "analysis/advice/advice.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "analysis/advice/rules.h"
#include "model/remedies.h"

namespace memprof::analysis {
namespace {

/// Several recordings give the same advice several times.
void merge_repeats(std::vector<Advice>& items) {
  std::ranges::stable_sort(items, std::greater(), &Advice::at_most);
  std::vector<Advice> merged;
  for (Advice& item : items) {
    const auto known = std::ranges::find_if(merged, [&](const Advice& other) {
      return std::tie(other.kind, other.object, other.variable, other.line, other.field) ==
             std::tie(item.kind, item.object, item.variable, item.line, item.field);
    });
    if (known == merged.end()) {
      merged.push_back(std::move(item));
    } else {
      known->at_most += item.at_most;
    }
  }
  items = std::move(merged);
}

}  // namespace

std::string_view advice_name(AdviceKind kind) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"pad", "reuse", "walk-order", "pool", "reorder", "split",
                                       "shrink", "prefetch", "huge-pages", "unshare", "numa"});
  return kNames.at(static_cast<size_t>(kind));
}

Advice Advice::about(AdviceKind kind, const DataUse& data, const AccessUse* access) {
  Advice advice = {
      .kind = kind, .object = data.object, .variable = data.variable, .storage = Storage::of(data)};
  if (access == nullptr && !data.accesses.empty()) access = &data.accesses.front();
  if (access != nullptr)
    std::tie(advice.field, advice.line) = std::tie(access->field, access->line);
  return advice;
}

bool Advice::can_try() const {
  const bool is_heap = storage.kind == Storage::Kind::kHeap;
  if (storage.has_blocks() ? storage.stacks.empty() : storage.kind != Storage::Kind::kGlobal)
    return false;
  const auto* contention = std::get_if<Contention>(&evidence);
  switch (kind) {
    case AdviceKind::kPad:
      return is_heap &&
             (contention == nullptr || contention->remedy.kind == Remedy::Kind::kPadBlocks);
    case AdviceKind::kPool:
      return is_heap && storage.most_bytes <= kMostPooledBytes;
    case AdviceKind::kReuse:
      return storage.has_blocks();
    case AdviceKind::kHugePages:
      return is_heap || storage.most_bytes >= kHugePageBytes;
    default:
      return false;
  }
}

Advising advise(std::span<const profile::Profile> profiles, const query::Report& report,
                std::span<const DataUse> uses) {
  const Event* event = telling_event(profiles.front().run());
  const auto table = std::ranges::find_if(report.tables, [&](const query::Table& one) {
    return event != nullptr && one.event.name == event->name;
  });
  if (table == report.tables.end()) return {};
  Advising advising = {table - report.tables.begin(), split_time(report, *table)};
  const TimeSplit& split = advising.split;
  if (split.has_few_samples || split.bottleneck == Bottleneck::kNotMemory) return advising;

  Findings findings = {profiles, report.query.filter, uses, split};
  if (table->waiting_by_cause[static_cast<size_t>(WaitCause::kSharing)] != 0)
    advise_on_sharing(findings);
  advise_on_placement(findings);
  // A PMU's samples show no patterns, nor what their latencies cost in time.
  if (samples_time(event->source)) {
    advise_on_allocation(findings);
    advise_on_loops(findings);
    advise_on_structs(findings);
  }
  const auto whole = static_cast<double>(split.whole);
  std::erase_if(findings.items, [&](const Advice& item) {
    return !(item.at_most >= kLeastAdvisedGain * whole / static_cast<double>(4 * profiles.size()));
  });
  merge_repeats(findings.items);
  for (Advice& item : findings.items) {
    item.at_most = std::min(item.at_most / whole, 1.0);
    if (item.at_most >= kLeastAdvisedGain) advising.items.push_back(std::move(item));
  }
  std::ranges::stable_sort(advising.items, {},
                           [](const Advice& item) { return std::pair(-item.at_most, item.kind); });
  return advising;
}

Consultation::Consultation(std::span<const profile::Profile> profiles, const query::Filter& filter)
    : report(query::build_report(
          profiles, {.keys = query::parse_keys("sym"), .filter = filter, .with_waiting = true})),
      uses(gather_data_uses(profiles, filter)),
      advising(advise(profiles, report, uses)) {}

}  // namespace memprof::analysis
