#include "analysis/waiting/object_use.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/share.h"

namespace memprof::analysis {
namespace {

std::optional<double> bytes_of_a_line(const DataUse& data, double line_bytes) {
  struct Sums {
    double weight = 0;
    uint64_t bytes = 0;
    uint64_t lines = 0;
  };
  std::map<const Symbol*, Sums> by_function;
  for (const AccessUse& access : data.accesses) {
    if (access.trace == nullptr) continue;
    Sums& sums = by_function[access.function];
    sums.weight += access.weight();
    sums.bytes += access.trace->executions * access.width;
    sums.lines += access.trace->new_lines;
  }
  WeightedMean mean;
  for (const auto& [weight, bytes, lines] : by_function | std::views::values) {
    if (lines != 0) mean.add(std::min(share_of(bytes, lines), line_bytes), weight);
  }
  return mean.value();
}

ObjectUse describe_use(const DataUse& data) {
  const MemoryModel model(data.profile->run().machine);
  ObjectUse use = {.is_contended = data.contended.value() > 0.5,
                   .is_held_up = data.held_up.value() > 0.5,
                   .tlb_reach = static_cast<uint64_t>(model.tlb_reach()),
                   .line_bytes = static_cast<uint32_t>(model.line_bytes()),
                   .huge_page_share = data.huge.value(),
                   .straddling_share = data.straddling.value().value_or(0)};
  const auto weight_of = [](const auto& entry) { return entry.second; };
  std::tie(use.pattern, use.stride) = std::ranges::max_element(data.patterns, {}, weight_of)->first;
  if (const auto logarithm = data.log_footprint.value()) {
    const double bytes = std::min(std::exp(*logarithm), 1e18);
    use.footprint = std::llround(bytes);
    use.level = model.level_of(static_cast<double>(*use.footprint));
    use.cache_bytes = static_cast<uint64_t>(model.capacity(std::min(use.level, CacheLevel::kL3)));
  }
  if (const auto bytes = bytes_of_a_line(data, model.line_bytes()))
    use.bytes_of_a_line = std::lround(*bytes);
  return use;
}

}  // namespace

HashMap<query::Identity, ObjectUse> object_uses(std::span<const DataUse> uses,
                                                query::Identity DataUse::* key) {
  // An object that is in several parts, or several recordings, is described by the heaviest.
  HashMap<query::Identity, const DataUse*> heaviest;
  for (const DataUse& data : uses) {
    if (data.accesses.empty()) continue;
    const DataUse*& known = heaviest[data.*key];
    if (known == nullptr || known->contended.weight < data.contended.weight) known = &data;
  }
  HashMap<query::Identity, ObjectUse> described;
  for (const auto& [object, data] : heaviest) described.emplace(object, describe_use(*data));
  return described;
}

}  // namespace memprof::analysis
