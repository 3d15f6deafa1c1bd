#include "analysis/sharing/line_history.h"

#include <algorithm>
#include <array>
#include <map>

#include "analysis/sharing/line_remedy.h"
#include "base/clock.h"
#include "query/table/grouping.h"

namespace memprof::analysis {
namespace {

constexpr uint64_t kStretchNs = 100 * kMillisecondNs;
constexpr uint64_t kShortestPeriodNs = kMillisecondNs / 4;
constexpr size_t kMostRecentThreads = 32;
constexpr size_t kMostPending = 128;
constexpr size_t kMostUses = 4096;

query::Identity unless_blank(query::Identity identity) {
  return identity.is_blank() ? query::Identity() : std::move(identity);
}

bool is_in_lock_library(const Names& names, query::LabelId function) {
  return query::kind_of(function) == query::NameKind::kSymbol &&
         is_lock_function(
             names.modules[query::high_of(function)].symbols[query::low_of(function)].name);
}

}  // namespace

HitmCounts hitm_of(DataSource source) {
  return {source.local_hitm() ? 1U : 0U, source.remote_hitm() ? 1U : 0U, source.peer() ? 1U : 0U};
}

void LineHistory::add(const LineAccess& access) {
  if (access.from_pmu ? shows_contention(access.source) : clashes_by_order(access)) {
    was_snooped_ = was_snooped_ || access.from_pmu;
    ++clashes_;
    contended_until_ns_ = access.time_ns + kStretchNs;
    for (const LineAccess& earlier : pending_) {
      if (access.time_ns - earlier.time_ns <= kStretchNs) count(earlier);
    }
    pending_.clear();
  }
  if (clashes_ != 0 && access.time_ns <= contended_until_ns_) {
    count(access);
    return;
  }
  if (pending_.size() == kMostPending)
    pending_.erase(pending_.begin(), pending_.begin() + kMostPending / 2);
  pending_.push_back(access);
}

bool LineHistory::clashes_by_order(const LineAccess& access) {
  // `latest_` is in time order, so what follows this thread's entry came between its two accesses.
  const auto own =
      std::ranges::find(latest_, access.key.tid, [](const LineAccess& one) { return one.key.tid; });
  bool clashed = false;
  uint64_t block_since_ns = access.time_ns;
  if (own != latest_.end()) {
    const uint64_t period_ns = std::max({access.period_ns, own->period_ns, kShortestPeriodNs});
    const bool continued = 2 * (access.time_ns - own->time_ns) <= 7 * period_ns &&
                           own->block_serial == access.block_serial;
    for (auto other = own + 1; continued && other != latest_.end(); ++other) {
      const bool same_cpu =
          access.cpu != kUnknownCpu && (other->cpu == access.cpu || other->cpu == own->cpu);
      if (same_cpu || !(other->writes() || own->writes() || access.writes())) continue;
      // The allocator is on the line before and after a block's life, without meeting its user.
      if (access.block_serial == 0 && other->block_serial != 0 &&
          other->block_since_ns > own->time_ns)
        continue;
      rivals_.insert({access.key.tid, other->key.tid});
      clashed = true;
    }
    if (own->block_serial == access.block_serial) block_since_ns = own->block_since_ns;
    latest_.erase(own);
  }
  if (latest_.size() == kMostRecentThreads) latest_.erase(latest_.begin());
  latest_.push_back({access, block_since_ns});
  return clashed;
}

void LineHistory::count(const LineAccess& access) {
  if (line_.samples + line_.watchpoint_hits == 0)
    line_.address = access.address - access.key.offset;
  ++(access.from_watchpoint ? line_.watchpoint_hits : line_.samples);
  line_.cost += access.cost;
  if (line_.cost_by_slice.size() <= access.slice) line_.cost_by_slice.resize(access.slice + 1);
  line_.cost_by_slice[access.slice] += access.cost;
  line_.hitm += hitm_of(access.source);
  const UseKey& key = access.key;
  uint64_t hash = query::IdsHash{}(
      std::array{key.offset | uint64_t{key.tid} << 32, key.ip, key.object, key.field, key.caller});
  auto known = uses_by_hash_.find(hash);
  while (known != uses_by_hash_.end() && uses_[known->second].key != key) {
    known = uses_by_hash_.find(++hash);
  }
  if (known == uses_by_hash_.end()) {
    if (uses_.size() == kMostUses) return;
    known = uses_by_hash_.emplace(hash, uses_.size()).first;
    uses_.push_back({key});
  }
  Use& use = uses_[known->second];
  use.loads += access.source.loads() ? 1 : 0;
  use.stores += access.source.stores() ? 1 : 0;
  ++use.seen;
  use.watched += access.from_watchpoint ? 1 : 0;
  use.cost += access.cost;
  use.block_serial = access.block_serial;
  use.variable = access.variable;
}

std::vector<const LineHistory::Use*> LineHistory::evidence() const {
  std::vector<const Use*> uses;
  for (const Use& use : uses_) {
    // A thread that only set the line up, or read the result, was never in a clash.
    if (was_snooped_ || rivals_.contains(use.key.tid)) uses.push_back(&use);
  }
  std::ranges::sort(uses, {}, &Use::key);
  return uses;
}

BareUse LineHistory::bare(const profile::Profile& profile, const Use& use) {
  const UseKey& key = use.key;
  return {.tid = key.tid,
          .offset = key.offset,
          .width = key.width,
          .locked = key.locked,
          .in_lock_library = is_in_lock_library(profile.names(), key.function),
          .loads = use.loads,
          .stores = use.stores,
          .seen = use.seen,
          .watched = use.watched,
          .cost = use.cost};
}

std::vector<BareUse> LineHistory::nameless_uses(const profile::Profile& profile) const {
  std::vector<BareUse> uses;
  for (const Use* use : evidence()) uses.push_back(bare(profile, *use));
  return uses;
}

ContendedLine LineHistory::describe(const profile::Profile& profile,
                                    const query::Directory& directory) const {
  ContendedLine line = line_;
  std::map<query::Identity, uint64_t, query::ShownOrder> object_costs;
  for (const Use* counted : evidence()) {
    const UseKey& key = counted->key;
    LineUse use = {bare(profile, *counted)};
    use.block_serial = counted->block_serial;
    use.object = directory.of(profile, key.object);
    use.variable = directory.of(profile, counted->variable);
    use.field = unless_blank(directory.of(profile, key.field));
    use.source_line = directory.of(profile, key.source_line);
    use.function = directory.of(profile, key.function);
    use.caller = unless_blank(directory.of(profile, key.caller));
    if (query::kind_of(key.field) == query::NameKind::kField) {
      const naming::TypedOffset place = query::field_of(key.field);
      use.place = {&profile.names(), place};
      use.type = directory.of(profile, query::name_id(query::NameKind::kType, place.type));
      if (place.offset != naming::TypedOffset::kAnywhere)
        use.element_offset = int64_t{key.offset} - place.offset;
    }
    object_costs[use.object] += use.cost;
    line.uses.push_back(std::move(use));
  }
  if (!object_costs.empty()) {
    line.object = std::ranges::max_element(object_costs, {}, [](const auto& entry) {
                    return entry.second;
                  })->first;
  }
  return line;
}

}  // namespace memprof::analysis
