#pragma once

#include <cstddef>

#include "naming/user_code.h"

namespace memprof::naming {

/// Names each site that is in one of the wrappers after its caller, as if they had been given to
/// the recorder. Returns how many sites it could not, since their stacks do not reach that far.
size_t see_through_wrappers(Names& names, const AllocationWrappers& wrappers);

}  // namespace memprof::naming
