#pragma once

#include "perf/plan/plan.h"

namespace memprof::perf {

/// Plans PEBS, IBS or SPE from what sysfs offers, giving up what the kernel refuses. Throws
/// Unavailable if none works, and UsageError for options that this PMU cannot honour.
Plan plan_hardware(Kernel& kernel, const Request& request, const Target& target,
                   const perf_event_attr& tracker);

}  // namespace memprof::perf
