#pragma once

#include <string>

#include "perf/plan/plan.h"

namespace memprof::perf {

/// The attributes of each event that a plan opens, a line for each that is not 0.
std::string describe_plan(const Kernel& kernel, const Plan& plan, const Target& target);

}  // namespace memprof::perf
