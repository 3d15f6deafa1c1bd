#pragma once

#include <string>
#include <vector>

#include "formats/memprof/file.h"
#include "record/options.h"
#include "record/timer/probe_latencies.h"
#include "record/timer/sample_decoder.h"
#include "record/timer/sharer_search.h"

namespace memprof::record {

/// Takes observations from all sources, puts them in time order, and writes the recording.
class Pipeline {
 public:
  /// `run` has the events, and is written anew at each flush. `agent` and `kernel` may be null.
  Pipeline(Run& run, formats::MemprofWriter& writer, AgentLink* agent, perf::Kernel* kernel,
           const Options& options);

  /// Where sources append.
  std::vector<Observation>& inbox() { return inbox_; }
  /// Tends the agents, and the breakpoints, whose hits go to the inbox.
  void poll(uint64_t now_ns);
  /// Starts looking for the threads that share hot lines. Their accesses become that event's
  /// samples.
  void search_for_sharers(perf::Kernel& kernel, size_t event) { sharers_.emplace(kernel, event); }
  /// Samples outside [from_ns, until_ns) are dropped.
  void set_window(uint64_t from_ns, uint64_t until_ns);

  /// Handles the observations up to a moment. Nothing earlier is expected any more, but it is
  /// still taken if it comes.
  void advance(uint64_t horizon_ns);
  /// Writes all that has been handled, so that the file can be read as it is.
  void flush();
  /// Handles the rest, and writes source lines, types and the end of the file.
  void finish();

  /// Those that have a cost.
  uint64_t samples() const;
  const std::vector<uint64_t>& samples_by_event() const { return samples_by_event_; }

 private:
  void handle(RawSample& raw);
  void handle(Mapping& mapping);
  void handle(TaskEvent& task);
  void handle(const Probe& probe);
  void keep(const RawSample& raw);
  void assign_latencies();
  void write_batch();

  Run& run_;
  formats::MemprofWriter& writer_;
  AgentLink* agent_;
  LiveProcesses processes_;
  Attribution attribution_;
  SampleDecoder decoder_;
  std::optional<SharerSearch> sharers_;
  ProbeLatencies latencies_;
  HashMap<uint64_t, uint64_t> probed_until_ns_;  ///< By tid. Until then it runs the agent's code.

  std::vector<Observation> inbox_;
  std::vector<Observation> later_;
  std::vector<std::pair<uint64_t, size_t>> order_;
  std::vector<Sample> latest_;  ///< They join the batch a few at a time; their callers are in it.
  Batch batch_;
  std::vector<uint64_t> objects_;  ///< Of the samples in the batch.
  uint64_t reached_ns_ = 0;
  uint64_t window_from_ns_ = 0;
  uint64_t window_until_ns_ = UINT64_MAX;

  std::vector<uint64_t> samples_by_event_;
  std::optional<Operation> only_;
  bool probes_;
};

}  // namespace memprof::record
