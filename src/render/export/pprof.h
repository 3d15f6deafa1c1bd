#pragma once

#include <string>

#include "analysis/stacks/stacks.h"

namespace memprof::render {

/// A gzipped profile.proto. Each event has two sample types, its samples and its cost, and the
/// stacks' keys become labels.
std::string pprof_bytes(const analysis::Stacks& stacks);

}  // namespace memprof::render
