#pragma once

// The interpreter with which the agent runs ahead of an interrupted thread. It is of use only where
// arch::kHasProbe holds.

#include "arch/x86/run_ahead/interpreter.h"

namespace memprof::arch {

using x86::DecoderLibrary;
using x86::Interpreter;

}  // namespace memprof::arch
