#pragma once

#include "analysis/stacks/stacks.h"
#include "render/writers/result.h"

namespace memprof::render {

/// The stacks of one event for flame graph tools: "label;frame;frame COST" on each line.
void write_folded(const analysis::Stacks& stacks, size_t event, const Emit& emit);

}  // namespace memprof::render
