#pragma once

#include "arch/architecture.h"

namespace memprof::arch::arm64 {

/// AArch64 with its standard procedure call ABI.
extern const Architecture architecture;

}  // namespace memprof::arch::arm64
