#pragma once

#include <string>

#include "agent/wire/wire.h"

namespace memprof::record {

/// The memory that the agents write to: a System V segment that is marked for removal at once.
/// Linux lets its owner's processes attach it by number until the last of them has gone, so it
/// needs no descriptor or path in the program, and outlives nobody, however the recorder ends.
class AgentMemory {
 public:
  /// Completes `settings` with how to reach and recognise this recorder. Throws if it cannot.
  AgentMemory(wire::Settings settings, size_t buffer_bytes);
  AgentMemory(const AgentMemory&) = delete;
  AgentMemory& operator=(const AgentMemory&) = delete;
  /// Tells any process that lives on to stop writing.
  ~AgentMemory();

  const wire::SharedMemory& layout() const { return layout_; }
  /// The value for wire::kLinkVariable.
  const std::string& link() const { return link_; }

 private:
  wire::SharedMemory layout_;
  std::string link_;
};

}  // namespace memprof::record
