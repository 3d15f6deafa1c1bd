#pragma once

#include "arch/architecture.h"

namespace memprof::arch::arm64 {

/// As Architecture::word_move.
std::optional<WordMove> word_move(std::string_view code);

}  // namespace memprof::arch::arm64
