#pragma once

// The moments from which the recorder makes regions.

#include <cstdint>
#include <string_view>

#include "agent/wire/wire.h"

namespace memprof::agent {

void send_mark(wire::MarkMessage::Kind kind, uint64_t value, std::string_view name = {});

/// From now on, each reading of a CPU-time clock is a mark. Google Benchmark takes one as it starts
/// and stops its timer, whether it is linked statically or not.
void follow_cpu_clocks();

}  // namespace memprof::agent
