#pragma once

#include "analysis/sharing/sharing.h"

namespace memprof::analysis {

/// Sets the verdict, the remedies and the fields to separate, from the line's uses.
void judge_line(ContendedLine& line);

/// Uses come by offset, then thread.
SharingVerdict verdict_on(std::span<const BareUse> uses);

}  // namespace memprof::analysis
