#pragma once

// Which fields of a struct are used together. The first access to a line takes all the samples, so
// the others are read from the machine code of the same loop.

#include <span>
#include <vector>

#include "analysis/layout/layout.h"

namespace memprof::analysis {

struct StructAccess {
  const DataUse* data = nullptr;
  const AccessUse* access = nullptr;
};

/// The accesses to known fields of `type`, at any depth, heaviest first.
std::vector<StructAccess> accesses_to(const Type& type, std::span<const DataUse> uses);

/// Sets the layout's usage from accesses to its type, unless there are none.
void find_usage(Layout& layout, const Type& type, std::span<const StructAccess> accesses);

}  // namespace memprof::analysis
