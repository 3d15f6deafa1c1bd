#pragma once

#include <string>

#include "gate/verdict.h"

namespace memprof::render {

/// Why it has failed or is open, and what would cure it. Either may be empty.
std::string finding_cause(const gate::Finding& finding);
std::string finding_advice(const gate::Finding& finding);

}  // namespace memprof::render
