#pragma once

// What a recording keeps about the code that samples hit. The work is bounded, so it goes to the
// costliest functions first.

#include <span>
#include <vector>

#include "naming/frame_source.h"
#include "naming/typing/typer.h"

namespace memprof::naming {

struct HotFunction {
  ModuleId module = 0;
  binary::AddressRange code;  ///< Empty if its bounds are unknown.
  uint64_t cost = 0;
  std::vector<uint64_t> instructions;  ///< Those that were sampled, in order.
};

/// Groups the sampled instructions of an ELF module, with their costs, and appends the functions.
void group_by_function(Binaries& binaries, ModuleId module,
                       const HashMap<uint64_t, uint64_t>& costs,
                       std::vector<HotFunction>& functions);

/// Adds code points, and at kCode machine code, to `modules`, which is indexed by ModuleId. The
/// costliest functions must come first.
void describe_hot_code(std::span<const HotFunction> functions, Detail detail,
                       const FrameSource& source, Typer& typer, std::span<Module> modules);
/// The same for functions whose instructions are the calls on samples' paths. It comes second.
void describe_calls(std::span<const HotFunction> functions, Detail detail,
                    const FrameSource& source, std::span<Module> modules);

}  // namespace memprof::naming
