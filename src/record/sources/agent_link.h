#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/names.h"
#include "model/observation.h"
#include "model/recording.h"

namespace memprof::record {

/// Index of a call stack that allocated blocks, over all the processes of a recording.
using OriginId = uint32_t;

struct Origin {
  Site::Kind kind = Site::Kind::kHeap;
  uint32_t pid = 0;
  uint32_t wire_id = 0;
  std::vector<uint64_t> stack;  ///< Return addresses, innermost first. For kThreadLocal, one
                                ///< address in the module that owns the block.
  std::string name;             ///< For kAnnotated.
  uint64_t blocks = 0;          ///< So far.
  uint64_t bytes = 0;
};

struct Block {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t serial = 0;  ///< Differs between blocks that had one address. Small and rising.
  OriginId origin = 0;
};

struct AgentOptions {
  bool heap = true;
  /// Whether the stacks of allocations must reach past more than the usual wrappers.
  bool deep_stacks = false;
  /// For the `signal` source: the CPU time between samples. The agent then reports tasks and
  /// mappings too, since no kernel event does.
  std::optional<uint64_t> sample_period_ns;
  bool callers = false;
  /// The CPU time between latency probes.
  std::optional<uint64_t> probe_period_ns;
  /// The room that all threads' rings share. Only as much is touched as a backlog needs.
  size_t buffer_bytes = size_t{256} << 20;
  std::string library;  ///< The agent, if it is not to be found from memprof's own path.
};

/// The recorder's end of the agent: the shared rings, and the heaps that they describe.
/// Nothing that the program writes there is trusted.
class AgentLink {
 public:
  /// Throws if the agent library is not installed beside memprof.
  explicit AgentLink(const AgentOptions& options);
  ~AgentLink();

  /// Why the agent cannot go into this executable ("it is statically linked"), if it cannot.
  static std::optional<std::string> obstacle(const std::string& executable);

  /// `environment` (NAME=VALUE) with what makes a program load the agent.
  std::vector<std::string> preload_into(std::vector<std::string> environment) const;

  /// Withdraws AgentOptions::probe_period_ns, before the program starts.
  void cancel_probes();
  bool probes() const;

  /// How long the recorder may sleep before the rings need draining again.
  uint64_t patience_ns() const;

  /// Takes what is new from the rings. Samples, tasks and changes of mappings go to `out`; heap
  /// events wait for `advance`.
  void drain(std::vector<Observation>& out);

  /// Brings the heaps to a moment, but no further than the start of the last `drain`. Moments do
  /// not go back. Events take up memory until they are passed, so call it with or without samples.
  void advance(uint64_t time_ns);
  /// Follows a fork, exec or exit, after `advance` to its moment.
  void apply(const TaskEvent& task);

  // As of the last `advance`:
  /// The innermost block at an address, unless it is in doubt.
  std::optional<Block> block_at(uint32_t pid, uint64_t address);
  /// The thread's fs base, or 0.
  uint64_t thread_pointer(uint32_t pid, uint32_t tid) const;
  /// Whether the process has paused recording through annotate.h.
  bool paused(uint32_t pid) const;
  /// Every origin so far, by id. One appears when its first block does, so its addresses can be
  /// resolved against the mappings of that moment.
  std::span<const Origin> origins() const;

  /// Tells the origin's process that the frames beyond this one of its stack are not needed.
  void mark_last_frame(const Origin& origin, size_t frame);

  /// Sets what the agent knows of the run, such as its losses.
  void describe_run(Run& run) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memprof::record
