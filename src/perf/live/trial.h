#pragma once

#include "perf/plan/plan.h"

namespace memprof::perf {

/// Samples a few accesses of this thread with the plan's PEBS, IBS or SPE, since kernels and
/// hypervisors accept events whose samples they then leave empty. Throws Unavailable if those have
/// no addresses, and adds a note if there are none.
void take_trial_samples(Kernel& kernel, const Request& request, Plan& plan);

}  // namespace memprof::perf
