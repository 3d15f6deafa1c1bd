#pragma once

// Samples of time show who waits for a line, but not a writer whose stores cost it little. So, in a
// process with several busy threads, data watchpoints sweep the words of a hot line now and then.
// Their hits are stored as samples of an event that has no cost.

#include <memory>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "perf/live/breakpoint.h"

namespace memprof::record {

class SharerSearch {
 public:
  /// `event` is the index in the run of the hits' event.
  SharerSearch(perf::Kernel& kernel, uint64_t event) : kernel_(kernel), event_(event) {}

  /// Takes note of a decoded sample of time.
  void notice(const Sample& sample);
  /// Moves the sweep on. A hit has the watched word as its `addr`, and an IP by the access.
  void poll(uint64_t now_ns, std::vector<Observation>& hits);

 private:
  struct Watch {
    std::unique_ptr<perf::Breakpoint> breakpoint;
    uint64_t word = 0;
  };

  void choose_line();

  perf::Kernel& kernel_;
  uint64_t event_;
  // Since the last choice:
  HashMap<std::pair<uint64_t, uint64_t>, uint32_t> line_samples_;  ///< By pid and line.
  HashMap<uint64_t, HashSet<uint64_t>> busy_threads_;              ///< By pid.
  uint32_t samples_ = 0;

  std::vector<uint64_t> threads_;
  std::vector<uint64_t> words_;  ///< Of this sweep, still to be watched.
  std::vector<Watch> watches_;
  size_t sweeps_ = 0;
  uint64_t next_step_ns_ = 0;
  uint64_t next_sweep_ns_ = 0;
};

}  // namespace memprof::record
