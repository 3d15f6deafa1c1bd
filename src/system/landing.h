#pragma once

// Where a timer's interrupt lands is a property of the core. It is measured by interrupting a loop
// in which one known load does all the waiting.

#include <array>
#include <cstdint>
#include <optional>

#include "arch/host.h"

namespace memprof::system {

/// Interrupts, by how many instructions after the loop's load they landed.
using LandingCounts = std::array<uint32_t, arch::kChaseInstructions>;

/// Takes about 50 ms.
LandingCounts count_landings();
/// Nothing if the interrupts do not gather on the load or just after it.
std::optional<arch::Landing> judge_landings(const LandingCounts& counts);

/// That of this machine, which is measured once unless all of its kind are alike.
std::optional<arch::Landing> interrupt_landing();

}  // namespace memprof::system
