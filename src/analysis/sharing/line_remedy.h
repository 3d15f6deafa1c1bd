#pragma once

// Chooses the remedy for a line's sharing.

#include <string_view>

#include "analysis/sharing/sharing.h"

namespace memprof::analysis {

/// For false sharing: how to keep one thread's writes away from the bytes that another uses.
Remedy separation_remedy(const LineUse& writer, const LineUse& victim);

/// For true sharing: what is fought over, and by whom.
Remedy contention_remedy(const ContendedLine& line, const LineUse& contended);

/// Whether the function may be one of the C library's for locks, semaphores and the like. A
/// stripped C library does part of their work in functions without names.
bool is_lock_function(std::string_view function);

}  // namespace memprof::analysis
