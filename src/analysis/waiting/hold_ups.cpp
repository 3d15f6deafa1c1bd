#include "analysis/waiting/hold_ups.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

namespace memprof::analysis {
namespace {

/// The estimate for a whole loop is too rough to matter below this.
constexpr double kLeastMissingShare = 0.08;

void spread_in_loop(std::span<JudgedGroup* const> groups) {
  using enum JudgedGroup::Does;
  const JudgedGroup& culprit = **std::ranges::max_element(groups, {}, &JudgedGroup::of_loop);
  const auto can_be_held_up = [&](const JudgedGroup& one) {
    return one.does == kNoAccess || (one.does == kStore && culprit.does == kStore &&
                                     one.judgement.pattern == AccessPattern::kFixed);
  };
  double whole_ns = 0;
  double found_ns = 0;
  double room_ns = 0;
  for (const JudgedGroup* one : groups) {
    whole_ns += one->time_ns;
    if (can_be_held_up(*one)) {
      room_ns += one->time_ns;
    } else {
      found_ns += one->time_ns * one->judgement.waiting.value_or(1);
    }
  }
  const double missing_ns = culprit.of_loop * whole_ns - found_ns;
  if (missing_ns < kLeastMissingShare * whole_ns || room_ns == 0) return;
  for (JudgedGroup* one : groups) {
    if (!can_be_held_up(*one)) continue;
    one->judgement.waiting = std::min(missing_ns / room_ns, 1.0);
    one->judgement.cause = culprit.judgement.cause;
    one->judgement.is_held_up = true;
  }
}

}  // namespace

void spread_hold_ups(std::span<JudgedGroup> groups, const Machine& machine) {
  Loops loops(machine);
  std::map<std::tuple<uint32_t, uint8_t, const Loop*>, std::vector<JudgedGroup*>> by_loop;
  for (JudgedGroup& one : groups) {
    const std::vector<const Loop*> nest = loops.around(one.code);
    if (nest.empty() || !nest[0]->is_tight()) continue;
    by_loop[{one.group.pid, one.group.phase, nest[0]}].push_back(&one);
  }
  for (const auto& [loop, members] : by_loop) spread_in_loop(members);
}

}  // namespace memprof::analysis
