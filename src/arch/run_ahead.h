#pragma once

// The interpreter with which the agent runs ahead of an interrupted thread. It is of use only where
// arch::kHasProbe holds.

#include "arch/x86/run_ahead/core_model.h"
#include "arch/x86/run_ahead/interpreter.h"

namespace memprof::arch {

using x86::CoreModel;
using x86::DecoderLibrary;
using x86::Interpreter;
/// An instruction that the interpreter has run.
using Step = x86::Instruction;

}  // namespace memprof::arch
