#pragma once

#include <span>
#include <string>
#include <vector>

#include "record/sources/agent_link.h"
#include "record/stream/live_processes.h"

namespace memprof::record {

/// Ties samples to the blocks that they touch, and gathers the names that the file will need.
/// Everything is as of the moment that the processes and the agent's heaps have reached.
class Attribution {
 public:
  /// `agent` may be null.
  Attribution(LiveProcesses& processes, AgentLink* agent, const std::vector<std::string>& wrappers);

  /// Gives the sample an address, and the block that lies there.
  void place(Sample& sample, uint64_t address);
  /// The same for an offset from the thread pointer. Either may be unknown; the pointer is then 0.
  void place_thread_local(Sample& sample, std::optional<uint64_t> offset, uint64_t thread_pointer);
  /// A number, not 0, that is equal for the addresses of one object. It counts as no touch.
  uint64_t object_at(uint32_t pid, uint64_t address);
  /// Notes the code that a sample refers to.
  void touch_code(const Sample& sample, std::span<const uint64_t> callers, uint64_t cost);

  /// Call before any mapping or task changes, while the new origins' code is still mapped.
  void resolve_new_origins();

  /// Tells the agents which frames of the new origins they need not walk again.
  void shorten_stacks();

  Names take_symbols() { return namer_.take_symbols(); }
  Names finish();

 private:
  struct KnownOrigin {
    std::vector<naming::ModuleAddress> stack;
    SiteId site = 0;  ///< Made when a sample first touches one of its blocks.
  };

  void place_in_block(Sample& sample, const Block& block);
  void place_in_tls(Sample& sample, naming::ModuleAddress offset);

  LiveProcesses& processes_;
  AgentLink* agent_;
  naming::Namer namer_;
  std::vector<KnownOrigin> origins_;
  size_t shortened_ = 0;
};

}  // namespace memprof::record
