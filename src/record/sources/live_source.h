#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/observation.h"
#include "model/recording.h"
#include "perf/plan/kernel.h"
#include "record/heap/heaps.h"

namespace memprof::record {

/// What the sources have for the stream.
struct Delivery {
  std::vector<Observation> observations;  ///< In any order.
  HeapNews heap;
  /// With the earlier deliveries, this one has everything that happened up to this moment.
  uint64_t horizon_ns = 0;
  /// The run as the sources now describe it. The stream writes to its sink when it gets one.
  std::optional<Run> run;
};

/// What the sources of a recording can do besides delivering observations.
struct Capabilities {
  /// Where to arm breakpoints, if samples are of a kind that gains by them. The run then has an
  /// evidence event for the hits of watchpoints.
  perf::Kernel* breakpoints = nullptr;
  /// Probes of latency arrive.
  bool probes = false;
  /// A fork or exec is reported ahead of the first heap event of the new address space.
  bool reports_tasks_first = false;
  /// Tells an origin's process that the frames beyond this one of its stack are not needed.
  /// It is called on the stream's thread.
  std::function<void(const BlockOrigin&, size_t)> mark_last_frame = [](const BlockOrigin&, size_t) {
  };
  /// Tells the agent that a sample has touched a small block from this origin, so that it follows
  /// more of them. Also on the stream's thread.
  std::function<void(const BlockOrigin&)> reward = [](const BlockOrigin&) {};
};

/// Something that is open and reports on the recorded processes: perf events, the agent, or /proc.
/// The `Source` that a user chooses, such as `timer`, is a combination of these. One thread calls
/// it, and no call takes long.
class LiveSource {
 public:
  virtual ~LiveSource() = default;

  /// Adds what it can do.
  virtual void offer(Capabilities& /*capabilities*/) {}
  /// Adds its events, losses so far and notes.
  virtual void describe(Run& run) = 0;
  /// What it has opened in order to sample, as lines for --dry-run.
  virtual std::string plan() const { return {}; }

  /// Descriptors that become readable when it needs draining. They may hang up.
  virtual std::vector<int> wakeup_fds() const { return {}; }
  /// How long it can go without being drained, whatever its descriptors say.
  virtual uint64_t patience_ns() const { return UINT64_MAX; }

  /// Samples are taken between these two calls. Mappings and tasks are followed from the outset.
  virtual void start() = 0;
  virtual void stop() {}
  /// Appends what is new. Returns the moment up to which it has now delivered everything.
  virtual uint64_t drain(Delivery& out) = 0;
};

/// A record has its time a little before it appears in its ring.
inline constexpr uint64_t kPublishingDelayNs = 1'000'000;

}  // namespace memprof::record
