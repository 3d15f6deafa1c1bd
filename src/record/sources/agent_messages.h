#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "agent/wire/messages.h"
#include "base/clock.h"
#include "model/observation.h"
#include "model/recording.h"
#include "record/sources/region_log.h"

namespace memprof::record {

/// What a thread of the program sent. None of it is trusted.
struct AgentMessage {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t kind = 0;
  std::string_view bytes;  ///< A private copy, valid during the call.
};

/// Turns the agent's messages into observations: mappings, probes, and under `signal` samples and
/// tasks. A thread's messages come in the order sent.
class AgentMessages {
 public:
  /// `sampling` is whether the agent takes the samples, and `callers` whether they have callers.
  explicit AgentMessages(bool sampling, bool callers = false)
      : sampling_(sampling), callers_(callers) {}

  /// The agent samples from the program's start to its end. Only the samples in between are kept.
  void keep_samples_from(uint64_t time_ns) { from_ns_ = time_ns; }
  void keep_samples_until(uint64_t time_ns) { until_ns_ = time_ns; }

  void on_message(const AgentMessage& message, std::vector<Observation>& out);
  /// A thread that had sent messages ended without saying so, as by exit() or a signal.
  void on_thread_gone(uint32_t pid, uint32_t tid, std::vector<Observation>& out) const;
  /// Adds the agent's event, if it is sampling. `lost_messages` found no room.
  void describe(Run& run, uint64_t lost_messages) const;
  RegionLog& regions() { return regions_; }

 private:
  bool is_plausible(uint64_t time_ns) const;
  void on_sample(const AgentMessage& message, std::vector<Observation>& out);
  void on_task(TaskEvent::Kind kind, const AgentMessage& message,
               std::vector<Observation>& out) const;
  void on_traces(const AgentMessage& message, std::vector<Observation>& out) const;
  void on_probe(const AgentMessage& message, std::vector<Observation>& out) const;

  bool sampling_;
  bool callers_;
  uint64_t created_ns_ = monotonic_ns();
  uint64_t from_ns_ = UINT64_MAX;
  uint64_t until_ns_ = UINT64_MAX;
  uint64_t lost_samples_ = 0;
  RegionLog regions_;
};

}  // namespace memprof::record
