#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <set>

#include "analysis/advice/rules.h"
#include "analysis/waiting/estimate.h"
#include "base/share.h"
#include "naming/user_code.h"

namespace memprof::analysis {
namespace {

std::optional<LineRow> line_of(const Loop* loop) {
  return loop != nullptr && loop->line != nullptr ? std::optional(*loop->line) : std::nullopt;
}

Strides strides_of(const AccessUse& access, Loops& loops) {
  Strides strides = {access.usual.stride, access.width};
  for (const Loop* loop : loops.around(access.code)) {
    const std::optional<LineRow> line = line_of(loop);
    if (!strides.inner_loop) {
      strides.inner_loop = line;
    } else if (line && line->file == strides.inner_loop->file &&
               line->line < strides.inner_loop->line) {
      strides.outer_loop = line;
      break;
    }
  }
  return strides;
}

/// One change of a loop cures all the arrays that it crosses.
void advise_walk_order(Findings& findings, Loops& loops) {
  std::map<std::pair<const Symbol*, const Loop*>, std::pair<const DataUse*, Stake>> by_loop;
  for (const DataUse& data : findings.uses) {
    for (const AccessUse& access : data.accesses) {
      if (access.stake == 0 || !crosses_rows(access)) continue;
      const std::vector<const Loop*> nest = loops.around(access.code);
      auto& [heaviest, stake] = by_loop[{access.function, nest.empty() ? nullptr : nest[0]}];
      stake.add(access);
      if (stake.heaviest == &access) heaviest = &data;
    }
  }
  for (const auto& [loop, found] : by_loop) {
    const auto& [data, stake] = found;
    Advice& advice =
        findings.items.emplace_back(Advice::about(AdviceKind::kWalkOrder, *data, stake.heaviest));
    advice.at_most = stake.cost;
    advice.evidence = strides_of(*stake.heaviest, loops);
  }
}

/// A standard container does not tell where an element will be.
bool is_users_own(const AccessUse& access) {
  const CodePoint* point =
      access.code.module != nullptr ? access.code.module->point_at(access.code.address) : nullptr;
  const Frame* frame = point != nullptr ? query::blamed_frame(*point) : nullptr;
  const Type* type = access.place.names->type(access.place.at.type);
  return frame != nullptr && !naming::is_library_frame(*frame) &&
         (type == nullptr || !naming::is_standard_name(type->name));
}

double misses_in_flight(const AccessTrace& trace) {
  return turns_in_flight(trace) * std::max(1.0, share_of(trace.loop_lines, trace.repeats));
}

void advise_prefetch(Findings& findings, const DataUse& data, Loops& loops) {
  constexpr uint64_t kLeastTurns = 16;
  constexpr double kEnoughInFlight = 7;
  // The address of a small block comes from a load that has only just missed.
  if (data.has_small_blocks() || std::ranges::any_of(data.accesses, &AccessUse::is_prefetch))
    return;
  const MemoryModel model(data.profile->run().machine);
  const Stake stake = Stake::in(data, [&](const AccessUse& access) {
    const std::vector<const Loop*> nest = loops.around(access.code);
    return access.usual.pattern == AccessPattern::kRandom && access.loads &&
           access.trace != nullptr && access.trace->repeats >= kLeastTurns &&
           model.level_of(access.usual.footprint) > CacheLevel::kL2 &&
           misses_in_flight(*access.trace) < kEnoughInFlight &&
           (nest.empty() || !nest[0]->has_prefetch) && is_users_own(access);
  });
  if (stake.heaviest == nullptr) return;
  const AccessTrace& trace = *stake.heaviest->trace;
  const double turn_ns =
      std::max(1.0, share_of(trace.core_cycles, trace.repeats)) * model.cycle_ns();
  const double turns = std::clamp(model.latency_ns(CacheLevel::kMemory) / turn_ns, 4.0, 32.0);
  const std::vector<const Loop*> nest = loops.around(stake.heaviest->code);
  Advice& advice =
      findings.items.emplace_back(Advice::about(AdviceKind::kPrefetch, data, stake.heaviest));
  advice.at_most =
      stake.cost * (1 - (misses_in_flight(trace) - 1) / (2 * MemoryModel::kMostMisses));
  advice.evidence = LateMisses{misses_in_flight(trace), std::bit_ceil(static_cast<uint64_t>(turns)),
                               line_of(nest.empty() ? nullptr : nest[0])};
}

}  // namespace

bool crosses_rows(const AccessUse& access) {
  constexpr size_t kLeastColumns = 4;
  if (access.usual.pattern != AccessPattern::kStrided || access.usual.stride == 0) return false;
  std::set<uint64_t> columns;
  for (const BlockVisit& one : access.visits)
    columns.insert(one.offset % static_cast<uint64_t>(std::abs(access.usual.stride)));
  return columns.size() >= kLeastColumns;
}

void advise_on_loops(Findings& findings) {
  Loops loops(findings.profiles.front().run().machine);
  advise_walk_order(findings, loops);
  for (const DataUse& data : findings.uses) advise_prefetch(findings, data, loops);
}

}  // namespace memprof::analysis
