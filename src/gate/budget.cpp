#include "gate/budget.h"

#include <algorithm>

#include "analysis/compare/kinship.h"

namespace memprof::gate {
namespace {

using query::Keys;

void add_groupings(std::vector<Keys>& groupings, const Keys& keys) {
  const auto add = [&](const Keys& one) {
    if (std::ranges::find(groupings, one) == groupings.end()) groupings.push_back(one);
  };
  add(keys);
  for (const query::Key* key : blame_keys()) add(with_key(keys, *key));
}

}  // namespace

bool Limit::selects(const Keys& row_keys, std::span<const query::Identity> identities) const {
  for (size_t k = 0; k < keys.size(); ++k) {
    const size_t at = std::ranges::find(row_keys, keys[k]) - row_keys.begin();
    if (at >= identities.size() || !query::matches(patterns[k], identities[at])) return false;
  }
  return true;
}

bool Limit::selects_region(const std::string& region) const {
  const size_t at = std::ranges::find(keys, &query::key_named("region")) - keys.begin();
  return region.empty() || at == keys.size() ||
         query::matches(patterns[at], query::Identity::of_text(region));
}

Keys Limit::keys_for(const Bound& bound) const {
  if (bound.kind == Bound::Kind::kLocked) return with_key(keys, query::key_named("locked"));
  if (bound.kind == Bound::Kind::kRemote) {
    // numa says which loads count, and mem whether the event knows levels at all.
    return with_key(with_key(keys, query::key_named("mem")), query::key_named("numa"));
  }
  return keys.empty() ? Keys{blame_keys().front()} : keys;
}

std::vector<query::Condition> Limit::conditions() const {
  std::vector<query::Condition> all;
  all.reserve(keys.size());
  for (size_t k = 0; k < keys.size(); ++k) all.push_back({keys[k], patterns[k]});
  return all;
}

std::vector<Keys> Budget::growth_groupings() const {
  std::vector<Keys> all;
  add_groupings(all, sort);
  for (const Keys& keys : analysis::with_kinship_groupings(sort)) {
    if (std::ranges::count(all, keys) == 0) all.push_back(keys);
  }
  for (const Limit& limit : limits) {
    for (const Bound& bound : limit.bounds) {
      if (bound.kind == Bound::Kind::kGrowth) add_groupings(all, limit.keys_for(bound));
    }
  }
  return all;
}

std::vector<Keys> Budget::groupings() const {
  std::vector<Keys> all = growth_groupings();
  for (const Limit& limit : limits) {
    if (!limit.keys.empty()) add_groupings(all, limit.keys);
    for (const Bound& bound : limit.bounds) add_groupings(all, limit.keys_for(bound));
  }
  return all;
}

bool Budget::needs_hardware() const {
  return gate::needs_hardware(sort) || std::ranges::any_of(limits, [](const Limit& limit) {
           return std::ranges::any_of(limit.bounds, [&](const Bound& bound) {
             return gate::needs_hardware(limit.keys_for(bound), bound);
           });
         });
}

bool needs_hardware(const Keys& keys, const Bound& bound) {
  return bound.unit.empty() ? std::ranges::any_of(keys, &query::Key::is_for_hardware)
                            : bound.unit != "ns";
}

const Keys& blame_keys() {
  static const Keys keys = query::parse_keys("object,field,srcline");
  return keys;
}

Keys with_key(Keys keys, const query::Key& key) {
  if (std::ranges::find(keys, &key) == keys.end()) keys.push_back(&key);
  return keys;
}

}  // namespace memprof::gate
