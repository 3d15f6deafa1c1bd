#pragma once

#include <string>

#include "cli/reading.h"
#include "render/wording/source_text.h"

namespace memprof::cli {

/// Reads the source files that a recording names, each once.
render::SourceLookup source_lookup(const Reading& reading, std::string recording);

}  // namespace memprof::cli
