#pragma once

#include <cstdint>
#include <string>

#include "model/recording.h"
#include "record/options.h"
#include "record/sources/proc_source.h"

namespace memprof::record {

/// Why a recording that has ended has no samples, supposing that its sources delivered none.
/// `executable` is the file of Options::command.
EmptyCause find_empty_cause(const Options& options, const std::string& executable, const Run& run,
                            const ProcSource::Usage& usage);

}  // namespace memprof::record
