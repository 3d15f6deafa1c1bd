#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "record/sources/agent_clock.h"
#include "record/sources/agent_memory.h"
#include "record/sources/agent_messages.h"
#include "record/sources/agent_reader.h"
#include "record/sources/injection.h"
#include "record/sources/live_source.h"

namespace memprof::record {

struct AgentOptions {
  bool heap = true;
  bool every_block = false;  ///< The agent has no budget.
  /// Whether the stacks of allocations must reach past more than the usual wrappers.
  bool deep_stacks = false;
  /// For the `signal` source: the CPU time between samples. The agent then reports tasks and
  /// mappings too, since no kernel event does.
  std::optional<uint64_t> sample_period_ns;
  bool callers = false;
  /// The CPU time between latency probes.
  std::optional<uint64_t> probe_period_ns;
  bool probes_thriftily = false;
  /// The room that all threads' rings share. Only as much is touched as a backlog needs.
  size_t buffer_bytes = size_t{256} << 20;
  std::vector<std::string> command;  ///< If it runs Google Benchmark, each benchmark is a region.
  std::string library;  ///< The agent, if it is not to be found from memprof's own path.
};

/// The recorder's end of the agent: heap events and probes, and under `signal` everything else too.
/// Nothing that the program writes to the shared memory is trusted.
class AgentSource final : public LiveSource {
 public:
  /// Throws if the agent library is not installed beside memprof, or there is no shared memory.
  explicit AgentSource(const AgentOptions& options);

  /// `environment` (NAME=VALUE) with what makes a program load the agent.
  std::vector<std::string> preload_into(std::vector<std::string> environment) const {
    return injection_.preload_into(
        benchmarks_ ? benchmarks_->added_to(std::move(environment)) : std::move(environment),
        memory_.link());
  }
  /// Withdraws AgentOptions::probe_period_ns, before the program starts.
  void cancel_probes();

  void offer(Capabilities& capabilities) override;
  void describe(Run& run) override;
  std::string plan() const override;
  uint64_t patience_ns() const override;
  void start() override { messages_.keep_samples_from(monotonic_ns()); }
  void stop() override;
  uint64_t drain(Delivery& out) override;

 private:
  void mark_last_frame(const BlockOrigin& origin, size_t frame);
  void describe_regions(Run& run);

  AgentOptions options_;
  std::optional<BenchmarkFile> benchmarks_;
  bool is_stopped_ = false;
  Injection injection_;
  AgentClock clock_;
  AgentMemory memory_;
  AgentMessages messages_;
  AgentReader reader_;
  ClockReading last_reading_ = clock_.read();
  uint64_t reclaimed_ns_ = monotonic_ns();
  uint64_t swept_ns_ = 0;
  uint64_t last_frames_written_ = 0;  ///< Belongs to the stream's thread.
};

}  // namespace memprof::record
