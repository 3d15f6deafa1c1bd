#pragma once

// A piece of advice as code, in the program's own language and names.

#include <string>
#include <vector>

#include "analysis/advice/advice.h"
#include "render/wording/source_text.h"

namespace memprof::render {

/// Empty where the change is better said than shown.
std::vector<std::string> advice_snippet(const analysis::Advice& advice, const SourceLookup& source);

}  // namespace memprof::render
