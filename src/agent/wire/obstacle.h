#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace memprof::wire {

/// Why the agent does less than it was asked to. record/sources/agent_obstacles.cpp words them.
enum class Obstacle : uint8_t {
  // It stays out of a program.
  kSetuid,
  kSetgid,
  kCapabilities,
  k32Bit,
  kOtherCpu,
  kStatic,
  kOtherLibc,
  kSanitizer,
  kUnreachable,  ///< The library or the shared memory is out of the new program's reach.
  // It stands down in a running process.
  kSandbox,
  kNoClock,
  kMemoryLimit,
  kLockedMemory,
  // It does part of its work.
  kHeapEscapes,
  kNoTimer,
  kNoDecoder,
  kUsuallyBrief,
};
inline constexpr size_t kObstacleCount = static_cast<size_t>(Obstacle::kUsuallyBrief) + 1;

/// The first process to meet an obstacle writes this. That takes no system call and no chunk, which
/// may be just what the process lacks.
struct ObstacleReport {
  enum State : uint8_t { kUnmet, kBeingWritten, kMet };
  std::atomic<State> state;
  std::array<char, 63> program;  ///< Its file's base name, padded with zeros.
};

}  // namespace memprof::wire
