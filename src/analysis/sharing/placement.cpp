#include "analysis/sharing/placement.h"

#include <map>

namespace memprof::analysis {

std::vector<ObjectLocality> object_localities(std::span<const profile::Profile> profiles,
                                              const query::Filter& filter) {
  if (!is_hardware(profiles.front().run().source())) return {};
  std::map<query::Identity, ObjectLocality, query::ShownOrder> by_object;
  for (const query::Table& table :
       query::build_report(profiles, {query::parse_keys("object,numa"), filter}).tables) {
    for (const query::Row& row : table.rows.all()) {
      if (!cost_includes_latency(table.event) || row.identities[1].is_blank()) continue;
      ObjectLocality& entry = by_object[row.identities[0]];
      entry.object = row.identities[0];
      (row.identities[1].is(query::Word::kRemote) ? entry.remote_cost : entry.local_cost) +=
          row.totals.cost;
    }
  }
  std::vector<ObjectLocality> objects;
  objects.reserve(by_object.size());
  for (auto& [name, entry] : by_object) objects.push_back(std::move(entry));
  std::ranges::stable_sort(objects, std::greater(), [](const ObjectLocality& entry) {
    return std::pair(entry.remote_cost, entry.local_cost);
  });
  return objects;
}

std::optional<query::Report> first_touches(std::span<const profile::Profile> profiles,
                                           const query::Filter& filter) {
  if (profiles.front().run().source() != Source::kFaults) return std::nullopt;
  return query::build_report(profiles, {query::parse_keys("object,srcline,sym,tid,node"), filter});
}

}  // namespace memprof::analysis
