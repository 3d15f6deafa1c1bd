#pragma once

#include "arch/architecture.h"

namespace memprof::arch::x86 {

/// x86-64 with the System V ABI. It disassembles to Intel's syntax.
extern const Architecture architecture;

}  // namespace memprof::arch::x86
