#pragma once

#include <string>

#include "perf/abi/spe_packets.h"

namespace memprof::test {

inline constexpr uint64_t kSpeL1Hit = 0x16;  ///< The events of a load that retired.
inline constexpr uint64_t kSpeRamLoad = 0x31e;

/// The record as a Neoverse writes it: 64 bytes, with padding before its last packet.
std::string spe_bytes(const perf::SpeRecord& record);

}  // namespace memprof::test
