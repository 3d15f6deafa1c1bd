#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/observation.h"
#include "model/recording.h"
#include "perf/plan/kernel.h"
#include "perf/plan/refusal.h"
#include "perf/plan/request.h"

namespace memprof::perf {

/// The open events of one recording, and their rings.
class Sampler {
 public:
  /// Opens the requested source, or the best that works. Throws UsageError for options that the
  /// source cannot honour, Refused, or an Error that names the remedy.
  Sampler(Kernel& kernel, const Request& request, const Target& target);
  ~Sampler();

  Source source() const;
  /// Why this source, in a few words: "this machine has no PEBS or IBS".
  const std::string& reason() const;
  /// The attributes as they were opened, for --dry-run.
  std::string describe() const;
  /// Whether times are CLOCK_MONOTONIC. If not, samples may arrive arbitrarily late.
  bool monotonic() const;
  /// Whether the timer runs, alone or beside the hardware.
  bool has_timer() const;
  /// Whether samples come with the registers from which their addresses are computed.
  bool has_registers() const;

  /// Descriptors that become readable as the rings fill. They may hang up.
  std::vector<int> wakeup_fds() const;

  /// Begins sampling, unless the target's exec will. Tracking has begun already.
  void start();
  /// Ends sampling and tracking, and flushes what the hardware holds into the rings.
  void stop();
  /// Appends all that the rings hold, ring by ring: first samples, then mappings and tasks.
  void drain(std::vector<Observation>& out);
  /// The hardware may still hold samples from after this moment, which no drain has given yet.
  uint64_t complete_ns() const;

  /// Sets the events with their losses so far, the lost side band and the notes.
  void describe_run(Run& run) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memprof::perf
