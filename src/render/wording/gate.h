#pragma once

// The sentences for what the gate has found.

#include <string>
#include <vector>

#include "gate/verdict.h"

namespace memprof::render {

/// Why a finding cannot be judged, or its remedy. Empty if it has no detail.
std::string detail_sentence(const gate::Detail& detail);

/// What was assumed or left out on the way to the verdict.
std::vector<std::string> caveat_sentences(const gate::Verdict& verdict);

}  // namespace memprof::render
