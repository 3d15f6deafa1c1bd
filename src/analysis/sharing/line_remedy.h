#pragma once

#include <string>

#include "analysis/sharing/sharing.h"

namespace memprof::analysis {

/// For false sharing: how to keep one thread's writes away from the bytes that another uses.
std::string separation_remedy(const LineUse& writer, const LineUse& victim, uint32_t line_bytes);

/// For true sharing: what is fought over, by whom, and what would help.
std::string contention_remedy(const ContendedLine& line, const LineUse& contended);

}  // namespace memprof::analysis
