#include "analysis/waiting/object_use.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <unordered_map>

#include "analysis/waiting/traces.h"
#include "base/share.h"
#include "query/keys/directory.h"
#include "query/keys/sample_ids.h"
#include "query/keys/scan.h"

namespace memprof::analysis {
namespace {

/// A mean that may have no members.
struct WeightedMean {
  double sum = 0;
  double weight = 0;

  void add(double value, double its_weight) {
    sum += value * its_weight;
    weight += its_weight;
  }
  std::optional<double> value() const {
    return weight > 0 ? std::optional(sum / weight) : std::nullopt;
  }
};

struct UseTally {
  std::optional<MemoryModel> model;
  std::map<std::pair<AccessPattern, int64_t>, double> patterns;
  WeightedMean log_footprint;
  WeightedMean contended;
  WeightedMean huge;
  WeightedMean straddling;
  /// For each function: the weight of its samples, and the width of each traced instruction.
  std::map<const Symbol*, std::pair<double, std::map<const AccessTrace*, uint64_t>>> functions;
};

/// By process and end.
using HugeRanges = std::map<std::pair<uint64_t, uint64_t>, const HugeRange*>;

std::optional<double> huge_share_at(const HugeRanges& ranges, uint64_t pid, uint64_t address) {
  const auto next = ranges.upper_bound({pid, address});
  if (next == ranges.end() || next->second->pid != pid || address < next->second->start) {
    return std::nullopt;
  }
  return std::min(share_of(next->second->huge_bytes, next->second->resident_bytes), 1.0);
}

void add_sample(UseTally& tally, profile::View& view, size_t i, const Traces& traces,
                const HugeRanges& ranges) {
  // Time that does not wait counts a little, so that an object without any waiting has figures.
  constexpr double kLeastWeight = 1e-3;
  const Batch& batch = view.batch();
  const Judgement& judgement = view.judgements()[i];
  const auto cost = static_cast<double>(view.costs()[i]);
  const double weight = cost * (judgement.waiting.value_or(0) + kLeastWeight);
  const Machine& machine = view.profile().run().machine;
  if (!tally.model) tally.model.emplace(machine);
  tally.patterns[{judgement.pattern, judgement.stride}] += weight;
  tally.contended.add(judgement.cause == WaitCause::kSharing ? 1 : 0, weight);
  if (judgement.footprint > 0) tally.log_footprint.add(std::log(judgement.footprint), weight);

  const uint64_t address = batch[Column::kAddr][i];
  const uint64_t width = batch[Column::kWidth][i];
  if ((batch[Column::kFlags][i] & (kHasAddress | kBaseOnly)) == kHasAddress) {
    tally.straddling.add(address % machine.line_bytes() + width > machine.line_bytes() ? 1 : 0,
                         cost);
  }
  if (const auto huge = huge_share_at(ranges, batch[Column::kPid][i], address)) {
    tally.huge.add(*huge, weight);
  }
  if (const AccessTrace* trace = traces.find(profile::AccessGroup::of(view, i))) {
    auto& [function_weight, widths] = tally.functions[view.function_of(i).symbol];
    function_weight += weight;
    widths[trace] = width;
  }
}

std::optional<double> bytes_of_a_line(const UseTally& tally) {
  WeightedMean mean;
  for (const auto& [weight, widths] : tally.functions | std::views::values) {
    uint64_t bytes = 0;
    uint64_t lines = 0;
    for (const auto& [trace, width] : widths) {
      bytes += trace->executions * width;
      lines += trace->new_lines;
    }
    if (lines != 0) mean.add(std::min(share_of(bytes, lines), tally.model->line_bytes()), weight);
  }
  return mean.value();
}

ObjectUse describe_use(const UseTally& tally) {
  const MemoryModel& model = *tally.model;
  ObjectUse use = {.is_contended = tally.contended.value() > 0.5,
                   .tlb_reach = static_cast<uint64_t>(model.tlb_reach()),
                   .line_bytes = static_cast<uint32_t>(model.line_bytes()),
                   .huge_page_share = tally.huge.value(),
                   .straddling_share = tally.straddling.value().value_or(0)};
  const auto weight_of = [](const auto& entry) { return entry.second; };
  std::tie(use.pattern, use.stride) =
      std::ranges::max_element(tally.patterns, {}, weight_of)->first;
  if (const auto logarithm = tally.log_footprint.value()) {
    const double bytes = std::min(std::exp(*logarithm), 1e18);
    use.footprint = std::llround(bytes);
    use.level = model.level_of(static_cast<double>(*use.footprint));
    use.cache_bytes = static_cast<uint64_t>(model.capacity(std::min(use.level, CacheLevel::kL3)));
  }
  if (const auto bytes = bytes_of_a_line(tally)) use.bytes_of_a_line = std::lround(*bytes);
  return use;
}

}  // namespace

HashMap<query::Identity, ObjectUse> object_uses(std::span<const profile::Profile> profiles,
                                                const query::Filter& filter) {
  const query::Directory directory(profiles);
  const query::Key& key = query::key_named("object");
  std::unordered_map<query::Identity, UseTally> tallies;
  for (const profile::Profile& profile : profiles) {
    if (profile.time_judgements().groups.empty()) continue;
    const Traces traces(profile.metadata().traces);
    HugeRanges ranges;
    for (const HugeRange& range : profile.metadata().huge_ranges)
      ranges[{range.pid, range.end}] = &range;
    HashMap<query::LabelId, UseTally*> tallies_by_id;
    const ColumnSet columns = key.columns | profile::kJudgementColumns | ColumnSet{Column::kWidth};
    query::scan(profile, filter, columns, 1, [&](size_t /*worker*/, profile::View& view) {
      for (size_t i = 0; i < view.size(); ++i) {
        if (view.event_of(i).role != Event::Role::kCost || !query::is_located(view.batch(), i))
          continue;
        const query::LabelId id = query::object_id(view, i);
        UseTally*& tally = tallies_by_id[id];
        if (tally == nullptr) tally = &tallies[directory.of(profile, key, id)];
        add_sample(*tally, view, i, traces, ranges);
      }
    });
  }
  HashMap<query::Identity, ObjectUse> uses;
  for (const auto& [object, tally] : tallies) uses.emplace(object, describe_use(tally));
  return uses;
}

}  // namespace memprof::analysis
