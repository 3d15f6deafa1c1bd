#pragma once

#include <array>
#include <cstdint>

#include "model/recording.h"

namespace memprof::analysis {

enum class CacheLevel : uint8_t { kL1, kL2, kL3, kMemory };

/// What the caches of a recording's machine hold and deliver. Where the recording does not say, as
/// in a perf.data, the figures are those of a usual server.
class MemoryModel {
 public:
  /// The misses that a core can have in flight at once.
  static constexpr double kMostMisses = 15;

  explicit MemoryModel(const Machine& machine);

  double line_bytes() const { return line_bytes_; }
  double hit_ns() const { return latency_ns_[0]; }
  double cycle_ns() const { return hit_ns() / 4; }
  double latency_ns(CacheLevel level) const { return latency_ns_.at(static_cast<size_t>(level)); }
  /// Not for CacheLevel::kMemory.
  double capacity(CacheLevel level) const { return capacity_.at(static_cast<size_t>(level)); }
  /// The bytes that the TLB covers with small pages.
  double tlb_reach() const { return tlb_reach_; }

  /// The first level that holds a footprint of that many bytes.
  CacheLevel level_of(double bytes) const;
  /// The mean latency of random loads over such a footprint.
  double latency_over(double bytes) const;
  /// The time in which a sweep over it gets each line.
  double sweep_line_ns(double bytes) const;
  /// The time in which independent loads of that latency get each line.
  double scattered_line_ns(double latency_ns) const;

 private:
  double line_bytes_;
  double tlb_reach_;
  std::array<double, 3> capacity_;
  std::array<double, 4> latency_ns_;
  std::array<double, 4> sweep_line_ns_;
  std::array<double, 3> scattered_line_ns_;
};

}  // namespace memprof::analysis
