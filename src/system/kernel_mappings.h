#pragma once

#include <vector>

#include "model/process.h"

namespace memprof::system {

/// The kernel image and its modules, if this user may see their addresses.
std::vector<Mapping> read_kernel_mappings();

}  // namespace memprof::system
