#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/recording.h"

namespace memprof::query {

/// A loss that is large enough to mislead: over 1% of an event's samples, or any other records.
struct Shortfall {
  enum class Kind : uint8_t {
    kRing,
    kHardware,
    kThrottled,
    kGaps,
    kCollisions,
    kSideBand,
    kHeapEvents
  };

  Kind kind = Kind::kRing;
  uint64_t count = 0;
  // For the kinds that lose samples:
  const Event* event = nullptr;
  double share = 0;  ///< Of those that were due.
};

/// `samples` says how many of each event's the run kept. The result points into `run`.
std::vector<Shortfall> shortfalls(const Run& run, std::span<const uint64_t> samples);
std::vector<Shortfall> shortfalls(const Recording& recording);

}  // namespace memprof::query
