#pragma once

#include <string>
#include <vector>

#include "perf/plan/event_spec.h"
#include "perf/plan/plan.h"

namespace memprof::perf {

/// Gives up the fewest and least features of `counter` with which the kernel accepts it, never one
/// that `spec` insists on, and adds a note for each. Throws Unavailable if nothing helps.
void step_down(Kernel& kernel, const EventSpec& spec, const Target& target, Counter& counter,
               std::vector<std::string>& notes);

/// Samples user mode alone.
void exclude_kernel(const Pmu& pmu, perf_event_attr& attr);

}  // namespace memprof::perf
