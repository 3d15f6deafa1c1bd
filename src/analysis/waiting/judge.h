#pragma once

#include "profile/profile.h"

namespace memprof::analysis {

/// Works out which of the profile's samples of time were waiting for memory, and keeps that in the
/// profile. Until then, those at an access are unjudged. It needs naming::Detail::kSymbols.
void judge_waiting(profile::Profile& profile);

}  // namespace memprof::analysis
