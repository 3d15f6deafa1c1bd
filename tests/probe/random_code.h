#pragma once

#include <cstdint>
#include <vector>

namespace memprof::test {

/// The bytes that random code may touch, from rbx on.
inline constexpr unsigned kScratchBytes = 512;

/// Random x86-64 code that this CPU can run. It keeps rbx, balances its stack, and ends by running
/// off its last byte. With `opaque`, some of it is beyond what the interpreter computes.
std::vector<uint8_t> random_code(uint64_t seed, unsigned pieces, bool opaque);

}  // namespace memprof::test
