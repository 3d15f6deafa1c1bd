#pragma once

// How much of the time at one access is waiting.
//
// A timer finds a loop at its loads even when they all hit, so time at an access proves nothing by
// itself. Each execution takes some time for the hit, and stalls for some more; the waiting is the
// stall's share of the two. The stall depends on how the accesses follow one another:
//
//   a chase            each waits for the one before: the whole latency beyond a hit
//   independent ones   they overlap, as far as the core can look ahead between mispredictions
//   a sweep            lines are prefetched: only what the loop wants beyond what memory delivers
//
// docs/waiting.md has the method's accuracy, and where it misleads.

#include <optional>

#include "analysis/waiting/footprint.h"
#include "analysis/waiting/memory_model.h"
#include "model/access_trace.h"
#include "model/judgement.h"

namespace memprof::analysis {

/// All that is known about one sample of time at an access. Any of it may be missing.
struct AccessEvidence {
  std::optional<double> footprint;  ///< Bytes; see footprint.h.
  std::optional<Sweep> sweep;
  const AccessTrace* trace = nullptr;
  double probed_ns = 0;  ///< 0 if the probe timed no such load.
  double period_ns = 0;
  bool loads = true;
};

struct WaitingEstimate {
  Judgement judgement;
  /// The share of its whole loop's time that the access holds up, wherever the timer finds that
  /// time. 0 if that is not known.
  double of_loop = 0;
};

WaitingEstimate estimate_waiting(const AccessEvidence& evidence, const MemoryModel& model);

/// How many of a loop's turns a core has under way at once, and so how many of their misses
/// overlap.
double turns_in_flight(const AccessTrace& trace);

}  // namespace memprof::analysis
