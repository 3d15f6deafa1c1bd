#pragma once

// A timer does not always find a loop at the access that it waits for. A load that feeds long
// arithmetic leaves the loop standing in that arithmetic, and a store that misses fills the queue
// in which every other store then waits. So where the estimate for a small loop as a whole is more
// than was found at its accesses, the rest goes to the instructions that they hold up.

#include <span>

#include "analysis/code/loops.h"
#include "profile/judgements.h"

namespace memprof::analysis {

struct JudgedGroup {
  enum class Does : uint8_t { kNoAccess, kLoad, kStore };

  profile::AccessGroup group;
  CodeAddress code;
  Does does = Does::kLoad;
  double time_ns = 0;
  Judgement judgement;
  double of_loop = 0;  ///< As in WaitingEstimate.
};

/// Raises the waiting of the groups that are held up, and marks them.
void spread_hold_ups(std::span<JudgedGroup> groups, const Machine& machine);

}  // namespace memprof::analysis
