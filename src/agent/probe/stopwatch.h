#pragma once

// Times loads with the CPU's cycle counter. Any of them may fault.

#include <cstdint>

namespace memprof::agent::sampling {

/// A load of one byte on behalf of the instruction at `ip`, with the cost of reading the counter.
uint32_t time_load(uint64_t ip, uint64_t address);

/// The mean of `time_load` for a first-level hit.
float time_hits();

/// The mean time of loads `stride` apart, each of which waits for the one before. The first
/// `warm_up` are not counted.
uint32_t time_strides(uint64_t address, int64_t stride, uint32_t warm_up, uint32_t counted);

}  // namespace memprof::agent::sampling
