#pragma once

// The rules. Each appends what it finds, with `at_most` still in the unit of the costs.

#include <span>
#include <vector>

#include "analysis/advice/advice.h"

namespace memprof::analysis {

struct Findings {
  std::span<const profile::Profile> profiles;
  const query::Filter& filter;
  std::span<const DataUse> uses;
  const TimeSplit& split;
  std::vector<Advice> items;
};

void advise_on_sharing(Findings& findings);     ///< pad, unshare
void advise_on_placement(Findings& findings);   ///< numa
void advise_on_allocation(Findings& findings);  ///< reuse, pool, huge-pages
void advise_on_loops(Findings& findings);       ///< walk-order, prefetch
void advise_on_structs(Findings& findings);     ///< reorder, split, shrink

/// Whether a strided access moves over by a little after each pass, as a walk down columns does.
bool crosses_rows(const AccessUse& access);

/// The stakes of those of the data's accesses that pass a test, and the heaviest of them.
struct Stake {
  double cost = 0;
  double waiting = 0;
  const AccessUse* heaviest = nullptr;

  void add(const AccessUse& access) {
    cost += access.stake;
    waiting += access.waiting;
    if (heaviest == nullptr || access.stake > heaviest->stake) heaviest = &access;
  }
  template <class Test>
  static Stake in(const DataUse& data, const Test& passes) {
    Stake stake;
    for (const AccessUse& access : data.accesses) {
      if (access.stake > 0 && passes(access)) stake.add(access);
    }
    return stake;
  }
};

}  // namespace memprof::analysis
