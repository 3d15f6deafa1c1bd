#pragma once

#include "cli/arguments.h"
#include "record/options.h"

namespace memprof::cli {

/// Declares the options that say how to sample a command, for every command that records one.
void add_sampling_options(Arguments& arguments, record::Options& options);

}  // namespace memprof::cli
