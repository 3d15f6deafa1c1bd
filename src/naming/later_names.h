#pragma once

// Brings what a recording stored up to what this memprof can name.

#include "model/names.h"

namespace memprof::naming {

/// Demangles the symbols that release 0.1 stored as they are in the binary.
void make_symbols_readable(Names& names);

/// Whether enough of the module's cost lacks names only because reading them would have taken long.
bool is_worth_finishing(const Module& module);

/// Takes the code points, machine code and globals' types of the modules that `more` found.
void adopt_finished(Names& names, Names more);

}  // namespace memprof::naming
