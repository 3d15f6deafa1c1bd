#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/event.h"

namespace memprof::perf {

/// What the user asked to sample. An empty option leaves the choice to the source.
struct Request {
  std::optional<Source> source;
  std::optional<Operation> operation;  ///< -t
  std::optional<uint32_t> latency_threshold;
  std::optional<uint64_t> period;
  std::optional<uint64_t> frequency_hz;
  std::vector<std::string> events;  ///< -e
  std::optional<uint32_t> ring_pages;
  bool callers = false;
  std::optional<uint32_t> stack_bytes;  ///< To copy with each sample, for finding its callers.
  bool skid = false;
  bool phys_addresses = false;
  /// The agent's events must be on the samples' clock, which rules out large PEBS.
  bool with_agent = true;
};

/// Whom to sample.
struct Target {
  std::vector<pid_t> threads;  ///< With what they start later. Empty means the whole system.
  std::vector<uint32_t> cpus;  ///< Empty means all that are online.
  /// The threads are held before an exec, at which tracking of mappings begins.
  bool held = false;
  /// Sampling waits for Sampler::start() even so.
  bool delayed = false;
};

}  // namespace memprof::perf
