#pragma once

#include "perf/plan/kernel.h"
#include "record/options.h"

namespace memprof::record {

/// Makes one recording, and returns when the program has ended; without a program, at Ctrl-C, at
/// the end of the duration, or when the attached processes have gone.
/// Throws UsageError, StartError (system/program.h) or Error. A failure after the program has
/// started leaves it alone, and is thrown when it ends.
Summary record(perf::Kernel& kernel, const Options& options);

}  // namespace memprof::record
