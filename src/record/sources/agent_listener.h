#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/observation.h"
#include "model/recording.h"

namespace memprof::record {

/// What a thread of the program sent. None of it is trusted.
struct AgentMessage {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t kind = 0;
  std::string_view bytes;  ///< A private copy, valid during the call.
};

/// Turns the messages of agent/sampling into observations. A thread's come in the order sent.
class AgentListener {
 public:
  virtual ~AgentListener() = default;

  virtual void on_message(const AgentMessage& message, std::vector<Observation>& out) = 0;
  /// A thread that had sent messages ended without a word, as by exit() or a signal. It is noticed
  /// within a fraction of a second.
  virtual void on_thread_gone(uint32_t pid, uint32_t tid, std::vector<Observation>& out) = 0;
  /// `lost_messages` found no room, so far.
  virtual void describe_run(Run& run, uint64_t lost_messages) const = 0;
};

}  // namespace memprof::record
