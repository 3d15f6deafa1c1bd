#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace memprof {

/// How an instruction moves through its data.
enum class AccessPattern : uint8_t {
  kUnknown,
  kFixed,  ///< It keeps to a few lines.
  kSequential,
  kStrided,
  kRandom,
  kChase,  ///< Each address comes from what it loaded before.
};

enum class WaitCause : uint8_t { kLatency, kBandwidth, kSharing };

/// Whether a sample's access was waiting for memory, and why.
struct Judgement {
  /// The share of its cost that would go if the data were in the first-level cache. Empty if there
  /// is no evidence either way.
  std::optional<float> waiting;
  WaitCause cause = WaitCause::kLatency;
  AccessPattern pattern = AccessPattern::kUnknown;
  /// Its waiting is for another access of its loop, which holds it up.
  bool is_held_up = false;
  int64_t stride = 0;   ///< Bytes, for kStrided.
  float footprint = 0;  ///< The bytes that compete with its line for a cache; 0 if unknown.

  uint64_t waiting_part(uint64_t cost) const {
    const double part = static_cast<double>(cost) * waiting.value_or(0);
    return part < static_cast<double>(cost) ? static_cast<uint64_t>(part) : cost;
  }
};

/// "chase", "stride 24000" and so on; "N/A" for kUnknown.
std::string pattern_label(AccessPattern pattern, int64_t stride);

}  // namespace memprof
