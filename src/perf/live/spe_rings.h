#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "model/observation.h"
#include "model/recording.h"
#include "perf/abi/spe_samples.h"
#include "perf/abi/spe_threads.h"
#include "perf/live/event_set.h"
#include "perf/live/tick_clock.h"

namespace memprof::perf {

/// The SPE events of a recording. Each CPU has an AUX ring for the packets, and an ordinary one in
/// which the kernel says how each stretch of them ended, and which thread ran when.
class SpeRings {
 public:
  /// Opens Plan::spe_counters. The plan outlives this.
  SpeRings(Kernel& kernel, const Plan& plan, const Target& target);

  /// Maps the rings anew, with `pages` for each CPU's packets. Returns the errno value, with
  /// nothing mapped, or 0.
  int map(size_t pages);
  void unmap();
  void connect() { events_.connect(); }
  std::vector<int> wakeup_fds() const;

  /// Begins sampling, unless the target's exec will.
  void start();
  void stop();
  /// Appends the samples that the hardware has given up. Returns the moment up to which they are
  /// now all out.
  uint64_t drain(std::vector<Observation>& out);

  /// Adds the losses and the notes to a run that has the plan's events.
  void describe(Run& run) const;
  /// Samples that were left out because their times were none of this recording's.
  uint64_t mistimed() const { return mistimed_; }

 private:
  struct Cpu {
    Cpu(Kernel& kernel, Ring& ring, size_t pages) : records(ring), packets(kernel, ring, pages) {}

    Ring& records;
    AuxRing packets;
    uint32_t number = 0;
    SpeCore core = SpeCore::kUnknown;
    std::vector<int> fds;  ///< Of its SPE events.
    std::vector<uint64_t> cuts;
    uint64_t stopped_ns =
        0;  ///< When the kernel found the ring full, if it has since the last drain.
  };

  void flush();
  void read_records(Cpu& cpu);
  void read_packets(Cpu& cpu, uint64_t head, std::vector<Observation>& out);
  bool is_wanted(const Sample& sample) const;

  Kernel& kernel_;
  const Plan& plan_;
  const Counter& counter_;  ///< The others differ only in their PMUs.
  EventSet events_;
  std::deque<Cpu> cpus_;
  TickClock clock_;
  SpeThreads threads_;
  SpeTally tally_;
  std::string bytes_;

  bool is_running_ = false;
  uint64_t complete_ns_ = 0;
  uint64_t next_flush_ns_ = 0;
  uint64_t gap_ns_ = 0;
  uint64_t damaged_ = 0;
  uint64_t mistimed_ = 0;
  uint64_t lost_records_ = 0;
};

}  // namespace memprof::perf
