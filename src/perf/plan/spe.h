#pragma once

#include <vector>

#include "perf/plan/plan.h"
#include "perf/plan/pmu.h"

namespace memprof::perf {

/// What an Arm core says that it is, or 0 if it is none.
uint64_t read_midr(const Kernel& kernel, uint32_t cpu);

/// Adds SPE's event and its counters to a plan that has its tracker, giving up what the kernel
/// refuses. `pmus` has one for each kind of core. Throws as plan_hardware does.
void plan_spe(Kernel& kernel, const Request& request, const Target& target,
              const std::vector<Pmu>& pmus, Plan& plan);

}  // namespace memprof::perf
