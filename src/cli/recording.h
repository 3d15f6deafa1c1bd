#pragma once

#include "cli/arguments.h"
#include "record/options.h"

namespace memprof::cli {

/// Declares the options that say how to sample a command, for every command that records one.
void add_sampling_options(Arguments& arguments, record::Options& options);
void add_work_option(Arguments& arguments, record::Options& options);
/// Throws if --work was given, and found none in the run.
void require_work(const record::Options& options, const Run& run);
/// Those that say whom to sample instead of a command, and whether with callers.
void add_target_options(Arguments& arguments, record::Options& options);
/// Throws UsageError unless they name someone.
void check_targets(const record::Options& options, std::string_view example);

}  // namespace memprof::cli
