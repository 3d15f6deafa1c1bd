#pragma once

#include "model/recording.h"

namespace memprof::system {

/// What a dependent load takes at each level of this machine. The first call on a machine measures
/// it, in about 20 ms, and keeps the result under $XDG_CACHE_HOME if it can. All 0 on a CPU
/// that has no probe.
LevelLatencies calibrate_latencies();

}  // namespace memprof::system
