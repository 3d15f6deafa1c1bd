#pragma once

#include <optional>
#include <string>

#include "model/timed_run.h"
#include "record/options.h"

namespace memprof::record {

/// Runs the command of `options` to its end, without sampling it, and keeps its output from the
/// terminal. After `limit_ns` it is killed. Throws StartError (system/program.h) or Error.
TimedRun time_run(const Options& options, const Treatment& treatment,
                  std::optional<double> limit_ns);

}  // namespace memprof::record
