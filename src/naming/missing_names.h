#pragma once

#include <cstdint>

#include "base/hash.h"
#include "binary/elf_file.h"
#include "model/names.h"

namespace memprof::naming {

/// Says in a module why sampled code has no names, and how much of `whole_cost` that code has.
/// `costs` are by address. Ask once the module's debug information has been read.
void add_missing_names(binary::ElfFile* elf, const HashMap<uint64_t, uint64_t>& costs,
                       uint64_t whole_cost, Module& module);

}  // namespace memprof::naming
