#pragma once

// What sampled addresses alone say about an object's use.
//
// A few hundred samples cannot list the lines that a loop touches, but they show how thinly the
// accesses are spread. Neighbouring samples lie 7 lines apart in a table of 256 KiB that has 600
// samples, and 7,000 apart in one of 256 MiB. So each sample stands for the lines between it and
// its neighbours, and a sample's footprint is the sum of those lines over all the samples that lie
// about as densely as it does, or more densely. A hot corner of a huge table thus gets a small
// footprint, and the rest of the table a large one.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace memprof::analysis {

struct Visit {
  uint64_t time_ns = 0;
  uint64_t address = 0;
};

/// For each of one thread's visits to one object, in time order: the bytes that compete with its
/// line for a cache. `scattered` says that the object may be small blocks with other data between
/// them. Empty if the visits are too few to tell.
std::vector<double> footprints(std::span<const Visit> visits, uint64_t line_bytes, bool scattered);

/// A steady advance through memory.
struct Sweep {
  double pace = 0;      ///< Bytes a nanosecond.
  uint64_t stride = 0;  ///< The greatest divisor of its moves.
  uint64_t extent = 0;  ///< From its lowest address to its highest.
};

/// Nothing unless most moves between the visits, which are in time order, are at one speed.
std::optional<Sweep> find_sweep(std::span<const Visit> visits);

}  // namespace memprof::analysis
