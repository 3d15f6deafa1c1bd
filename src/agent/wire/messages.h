#pragma once

// What the sampling half of the agent tells the recorder.

#include <array>
#include <cstdint>

#include "agent/wire/wire.h"
#include "model/registers.h"

namespace memprof::wire {

enum SamplingMessage : uint32_t {
  kSampleMessage = kFirstSamplingMessage,
  kForkMessage,  ///< This and the next three are a TaskMessage.
  kExecMessage,
  kRenameMessage,
  kExitMessage,
  kProbeMessage,
  kTraceMessage,
};

inline constexpr size_t kMaxCallers = 127;
inline constexpr size_t kMaxProbedLoads = 640;
inline constexpr size_t kMaxTracedAccesses = 320;

/// Followed by the return addresses.
struct SampleMessage {
  uint64_t time_ns = 0;
  uint64_t cost_ns = 0;
  uint64_t ip = 0;
  uint32_t cpu = 0;
  uint32_t lost_before = 0;  ///< The thread's samples since the last one that got through.
  Registers registers;
  uint64_t thread_pointer = 0;
  // Only where there is a probe:
  uint64_t later_ip = 0;
  uint64_t later_addr = 0;
};

using TaskName = std::array<char, 16>;

struct TaskMessage {
  uint64_t time_ns = 0;
  uint32_t parent_pid = 0;
  uint32_t parent_tid = 0;
  TaskName name = {};
};

/// Followed by TimedLoads, in the order in which they ran.
struct ProbeMessage {
  uint64_t time_ns = 0;
  uint64_t end_ns = 0;
  float cycle_ns = 0;    ///< One count of the time-stamp counter.
  float hit_cycles = 0;  ///< The mean reading for a load that hits the first-level cache.
};

struct TimedLoad {
  uint64_t ip = 0;
  uint64_t addr = 0;
  uint32_t cycles = 0;
  uint32_t is_hop = 0;  ///< As in ProbedLoad.
};

/// Followed by TracedAccesses. A probe may send several.
struct TraceMessage {
  uint64_t time_ns = 0;
};

/// An AccessTrace of one probe.
struct TracedAccess {
  uint64_t ip = 0;
  uint64_t addr = 0;  ///< Of its last execution.
  int64_t stride = 0;
  uint32_t core_cycles = 0;
  uint32_t stall_cycles = 0;
  uint16_t executions = 0;
  uint16_t new_lines = 0;
  uint16_t steps = 0;
  uint16_t mispredictions = 0;
  uint16_t loop_lines = 0;
  uint16_t hops = 0;
  uint16_t strided = 0;
};
static_assert(sizeof(TraceMessage) + kMaxTracedAccesses * sizeof(TracedAccess) <= kMaxMessageBytes);

}  // namespace memprof::wire
