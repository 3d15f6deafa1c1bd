#pragma once

// The stream puts what the sources deliver into time order and replays it. Mappings, tasks and heap
// events change its picture of the processes, and each sample is named by the picture of its own
// moment. A sample then goes one way:
//
//     unwind, decode, place -+--------------------+-+--------------------+-> batch -> sink
//                            +-> wait for a hit --+ +-> wait for probes -+
//                                (AddressRecovery)      (ProbeLatencies)

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "record/attribution/huge_page_survey.h"
#include "record/paths/call_paths.h"
#include "record/sources/live_source.h"
#include "record/stream/sink.h"
#include "record/timer/access_traces.h"
#include "record/timer/address_recovery.h"
#include "record/timer/fault_costs.h"
#include "record/timer/probe_latencies.h"
#include "record/timer/sample_decoder.h"
#include "record/timer/sharer_search.h"

namespace memprof::record {

struct StreamOptions {
  std::vector<std::string> alloc_wrappers;
  /// Of a timer's samples, which no event can choose by operation, only these are kept.
  std::optional<Operation> operation;
};

class Stream {
 public:
  /// `run` is the sources' first description. Throws UsageError if a wrapper is malformed.
  Stream(const StreamOptions& options, Capabilities capabilities, Run run, Sink& sink);

  /// Empties the delivery, and handles everything up to its horizon. An observation that comes
  /// after a later one has been handled is still taken. `now_ns` is the present.
  void take(Delivery& delivery, uint64_t now_ns);
  /// Handles the rest, and gives the sink the source lines and types. `suspected` is stored if
  /// the sources have delivered no sample.
  void finish(EmptyCause suspected = EmptyCause::kNone);

  /// The sources' last description, with what the stream has learnt.
  Run describe() const;
  const std::vector<uint64_t>& samples_by_event() const { return samples_by_event_; }
  /// Those that have a cost.
  uint64_t samples() const;

 private:
  /// A sample that lacks only its latency.
  struct Unprobed {
    RawSample raw;
    uint64_t object = 0;
  };

  void replay(std::vector<Observation>& fresh, uint64_t horizon_ns);
  void reach(uint64_t time_ns);
  void handle(RawSample& raw);
  void handle_fault(RawSample& raw, const Event& event);
  void handle(Mapping& mapping);
  void handle(TaskEvent& task);
  void handle(const Probe& probe);
  void handle(ProbeTraces& probe);
  void handle(const BreakpointHit& hit) { recovery_->take(hit); }

  void on_placed(const RawSample& raw);
  /// Gives the samples up to that moment their latencies, and passes them on.
  void release_unprobed(uint64_t until_ns);
  void on_complete(const RawSample& raw);
  void write_instalment();
  void write_details();

  Capabilities capabilities_;
  std::optional<Operation> only_operation_;
  Run sources_run_;
  Sink& sink_;
  std::optional<arch::Landing> landing_;  ///< Without it, samples of time tell only their code.

  std::vector<Observation> early_;  ///< Delivered, but beyond the horizon.
  std::vector<std::pair<uint64_t, Observation*>> order_;
  uint64_t reached_ns_ = 0;
  LiveProcesses processes_;
  Heaps heaps_;
  Attribution attribution_;
  HashMap<uint64_t, uint64_t> probed_until_ns_;  ///< By tid. Until then it runs the agent's code.

  CallPaths paths_;
  SampleDecoder decoder_;
  FaultCosts fault_costs_;
  HugePageSurvey huge_pages_;
  std::optional<AddressRecovery> recovery_;
  std::optional<SharerSearch> sharers_;
  ProbeLatencies latencies_;
  AccessTraces traces_;
  std::deque<Unprobed> unprobed_;

  std::vector<Sample> latest_;  ///< They join the batch a few at a time; their callers are in it.
  Batch batch_;
  std::vector<uint64_t> samples_by_event_;
  uint64_t first_ns_ = UINT64_MAX;
  uint64_t last_ns_ = 0;
  EmptyCause dropped_ = EmptyCause::kNone;  ///< Why a sample was last left out.
  EmptyCause why_empty_ = EmptyCause::kNone;
};

}  // namespace memprof::record
