#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "model/access_trace.h"
#include "model/process.h"
#include "model/registers.h"
#include "model/sample.h"

namespace memprof {

/// The top of a thread's stack in user mode, from which the recorder finds its callers.
struct StackCopy {
  uint64_t ip =
      0;  ///< Where the thread was interrupted, which hardware does after the sample's IP.
  Registers registers;
  std::string bytes;  ///< From the stack pointer up.
};

/// A sample as its source delivers it, before the recorder has decoded and attributed it.
struct RawSample {
  Sample sample;
  std::vector<uint64_t> callers;  ///< Return addresses, innermost first.
  /// From `timer` and `signal`: the state at sample.ip. Hardware samples, which come far faster,
  /// are the smaller for its being apart.
  std::shared_ptr<const Registers> registers;
  std::shared_ptr<const StackCopy> stack;
  uint64_t thread_pointer = 0;  ///< The fs base, if the source knows it.
  /// The address that the instruction at `later_ip` uses when it next runs, if the source ran
  /// ahead to find it.
  uint64_t later_ip = 0;
  uint64_t later_addr = 0;
  uint64_t page_bytes = 0;  ///< Of the page at the address, if the source knows it.
};

struct ProbedLoad {
  uint64_t ip = 0;
  uint64_t addr = 0;
  float extra_ns = 0;   ///< Beyond a first-level hit. It is noisy, and may be negative.
  bool is_hop = false;  ///< Its address came from the value that the same instruction last loaded.
};

/// The loads that the agent timed, while it had a thread from `time_ns` to `end_ns`.
struct Probe {
  uint64_t time_ns = 0;
  uint64_t end_ns = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::vector<ProbedLoad> loads;
};

/// Traces from one probe. Each comes with one of its addresses, and does not know its size class.
struct ProbeTraces {
  uint64_t time_ns = 0;
  std::vector<std::pair<AccessTrace, uint64_t>> traces;
};

/// A thread was about to execute the instruction at `ip`, on which the recorder had a breakpoint.
struct BreakpointHit {
  uint64_t time_ns = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t ip = 0;
  std::shared_ptr<const Registers> registers;
};

/// What a source tells the recorder.
using Observation = std::variant<RawSample, Mapping, TaskEvent, Probe, ProbeTraces, BreakpointHit>;

inline uint64_t time_of(const Observation& observation) {
  if (const auto* raw = std::get_if<RawSample>(&observation)) return raw->sample.time_ns;
  if (const auto* mapping = std::get_if<Mapping>(&observation)) return mapping->time_ns;
  if (const auto* probe = std::get_if<Probe>(&observation)) return probe->time_ns;
  if (const auto* traced = std::get_if<ProbeTraces>(&observation)) return traced->time_ns;
  if (const auto* hit = std::get_if<BreakpointHit>(&observation)) return hit->time_ns;
  return std::get<TaskEvent>(observation).time_ns;
}

}  // namespace memprof
